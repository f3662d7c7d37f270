//! The table's functions and callback types.

use crate::{Abi, HANDLES, lines};

macro_rules! chapters {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../functions/", $name, ".txt")))),*] };
}

const CHAPTERS: [(&str, &str); 18] = chapters!(
    "point-to-point" "partitioned" "datatypes" "collectives" "communicators" "topologies" "environment"
    "info" "processes" "one-sided" "external" "io" "tools" "deprecated" "removed" "languages" "extensions"
    "pool"
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// What a parameter holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Int,
    /// An `int` in C and a `LOGICAL` in Fortran.
    Logical,
    /// A position in an array, which Fortran counts from 1.
    Index,
    Aint,
    Count,
    Offset,
    Double,
    /// Three integers: first, last and stride.
    Triple,
    /// The user's data, of any type.
    Buffer,
    /// A pointer that is kept or handed back, and an address-sized integer in Fortran.
    Pointer,
    String,
    /// A command line: strings up to a null pointer.
    Arguments,
    Status,
    F08Status,
    Enum(&'static str),
    Handle(&'static str),
    Callback(&'static str),
}

impl Kind {
    fn parse(word: &'static str) -> Self {
        match word {
            "int" => Self::Int,
            "logical" => Self::Logical,
            "index" => Self::Index,
            "aint" => Self::Aint,
            "count" => Self::Count,
            "offset" => Self::Offset,
            "double" => Self::Double,
            "triple" => Self::Triple,
            "buffer" => Self::Buffer,
            "pointer" => Self::Pointer,
            "string" => Self::String,
            "arguments" => Self::Arguments,
            "Status" => Self::Status,
            "F08_status" => Self::F08Status,
            "T_cb_safety" | "T_source_order" | "X_Pool" => Self::Enum(word),
            _ if HANDLES.contains(&word) => Self::Handle(word),
            _ if word.contains("_function") => Self::Callback(word),
            _ => panic!("the table has an unknown kind of parameter: {word}"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: &'static str,
    pub direction: Direction,
    pub kind: Kind,
    pub is_array: bool,
    /// Its kind in the large-count form, if that differs.
    pub large: Option<Kind>,
}

impl Parameter {
    fn parse(word: &'static str) -> Self {
        let (name, kinds) =
            word.split_once(':').unwrap_or_else(|| panic!("the table lacks a kind in {word}"));
        let direction = match name.as_bytes()[0] {
            b'<' => Direction::InOut,
            b'>' => Direction::Out,
            _ => Direction::In,
        };
        let mut each = kinds.trim_end_matches("[]").split('|').map(Kind::parse);
        Self {
            name: name.trim_start_matches(['<', '>']),
            direction,
            kind: each.next().expect("a split yields one part at least"),
            is_array: kinds.ends_with("[]"),
            large: each.next(),
        }
    }
}

/// One C function. A large-count form is a function of its own.
#[derive(Debug, Clone)]
pub struct Function {
    pub name: String,
    pub chapter: &'static str,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    /// Its result, where that is not an error code. `void` is `None` too, in callbacks.
    pub returns: Option<Kind>,
    pub returns_void: bool,
    /// The function whose body serves this one, unless it has its own.
    pub body: &'static str,
    pub in_fortran: bool,
    abis: Vec<Abi>,
}

impl Function {
    fn parse(chapter: &'static str, line: &'static str) -> Self {
        let (signature, notes) = line.split_once(';').unwrap_or((line, ""));
        let mut words = signature.split_whitespace();
        let name = words.next().expect("empty lines are skipped");
        let mut function = Self {
            name: name.to_owned(),
            chapter,
            parameters: words.filter(|word| *word != "...").map(Parameter::parse).collect(),
            is_variadic: signature.contains("..."),
            returns: None,
            returns_void: false,
            body: name,
            in_fortran: true,
            abis: Abi::ALL.into(),
        };
        for note in notes.split_whitespace() {
            match note.split_once('=') {
                Some(("returns", "void")) => function.returns_void = true,
                Some(("returns", kind)) => function.returns = Some(Kind::parse(kind)),
                Some(("body", body)) => function.body = body,
                Some(("abi", names)) => {
                    let known = |name| Abi::named(name).unwrap_or_else(|| panic!("there is no ABI {name}"));
                    function.abis = names.split(',').map(known).collect();
                }
                Some(("fortran", "no")) => function.in_fortran = false,
                _ => panic!("the table has an unknown note in: {line}"),
            }
        }
        function
    }

    fn with_large_form(self) -> impl Iterator<Item = Self> {
        let large = self.parameters.iter().any(|parameter| parameter.large.is_some()).then(|| {
            let mut large = self.clone();
            large.name += "_c";
            large.parameters.iter_mut().for_each(|it| it.kind = it.large.unwrap_or(it.kind));
            large
        });
        [self].into_iter().chain(large)
    }

    pub fn is_large(&self) -> bool {
        self.name.ends_with("_c")
    }

    pub fn is_in(&self, abi: Abi) -> bool {
        self.abis.contains(&abi)
    }
}

fn parse(chapter: &'static str, text: &'static str) -> impl Iterator<Item = Function> {
    lines(text).flat_map(move |line| Function::parse(chapter, line).with_large_form())
}

/// The chapters' names, in the order of the standard.
pub fn chapters() -> impl Iterator<Item = &'static str> {
    CHAPTERS.into_iter().map(|(name, _)| name)
}

/// Every function, each followed by its large-count form.
pub fn functions() -> Vec<Function> {
    CHAPTERS.into_iter().flat_map(|(chapter, text)| parse(chapter, text)).collect()
}

/// Every type of function that a user can pass.
pub fn callbacks() -> Vec<Function> {
    parse("callbacks", include_str!("../callbacks.txt")).collect()
}
