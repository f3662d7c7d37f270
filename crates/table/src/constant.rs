//! The table's constants.

use crate::{Abi, HANDLES, lines};

const FILES: [&str; 6] = [
    include_str!("../constants/handles.txt"),
    include_str!("../constants/values.txt"),
    include_str!("../constants/errors.txt"),
    include_str!("../constants/tools.txt"),
    include_str!("../constants/removed.txt"),
    include_str!("../constants/extensions.txt"),
];

/// A constant's value in one ABI.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// `-`: the ABI lacks it.
    Absent,
    Number(i64),
    /// `@N`: a variable that the library exports, which holds `N`.
    Variable(i64),
    /// The address of a function that the library exports.
    Function(&'static str),
    /// `symbol=N`: the address of an object that the library exports, and `N` in Fortran.
    Object(&'static str, i64),
}

impl Value {
    fn parse(word: &'static str) -> Self {
        let number = |text: &str| {
            let parsed =
                text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16));
            parsed.unwrap_or_else(|_| panic!("the table has a bad value: {word}"))
        };
        if let Some((symbol, integer)) = word.split_once('=') {
            return Self::Object(symbol, number(integer));
        }
        match word.as_bytes() {
            b"-" => Self::Absent,
            [b'@', ..] => Self::Variable(number(&word[1..])),
            [b'A'..=b'Z', ..] => Self::Function(word),
            _ => Self::Number(number(word)),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Constant {
    pub name: &'static str,
    /// `int`, `class`, `offset`, a pointer such as `void*`, or one of MPI's types without its `MPI_`.
    pub kind: &'static str,
    /// What an error class means.
    pub meaning: String,
    values: [Value; Abi::ALL.len()],
}

impl Constant {
    fn parse(line: &'static str) -> Self {
        let mut words = line.split_whitespace();
        let mut next = || words.next().unwrap_or_else(|| panic!("the table lacks a column in: {line}"));
        let (name, kind, values) = (next(), next(), Abi::ALL.map(|_| Value::parse(next())));
        Self { name, kind, values, meaning: words.collect::<Vec<_>>().join(" ") }
    }

    pub fn value(&self, abi: Abi) -> Value {
        self.values[abi as usize]
    }

    pub fn is_handle(&self) -> bool {
        HANDLES.contains(&self.kind)
    }

    pub fn is_callback(&self) -> bool {
        self.kind.contains("_function")
    }

    pub fn is_address(&self) -> bool {
        self.kind.ends_with('*') || self.is_callback()
    }
}

pub fn constants() -> Vec<Constant> {
    FILES.into_iter().flat_map(lines).map(Constant::parse).collect()
}
