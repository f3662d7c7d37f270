//! Constants as Rust: declared in `capi`, and given their values by each ABI's crate.

use crate::{Abi, Constant, Value, constants};

fn rust_type(constant: &Constant) -> &'static str {
    match constant.kind {
        _ if constant.is_handle() => "Handle",
        _ if constant.is_address() => "usize",
        "offset" => "i64",
        _ => "c_int",
    }
}

pub fn declaration() -> String {
    let (mut fields, mut names) = (String::new(), String::new());
    for constant @ Constant { name, kind, .. } in &constants() {
        fields += &format!("pub {name}: {},\n", rust_type(constant));
        if constant.is_handle() && !kind.starts_with("T_") {
            names += &format!("Kind::{kind} if handle == ABI.{name} => Some({name:?}),\n");
        }
    }
    format!(
        "/// All that differs between the ABIs. A constant that one lacks is -1 there.
        pub struct Abi {{
            pub is_standard: bool,
            /// The first of the two words of a status that hold its size and whether it was cancelled.
            pub status_size_word: usize,
            {fields}
        }}
        /// The name of a predefined handle, such as `MPI_INT`.
        pub fn predefined_name(kind: Kind, handle: Handle) -> Option<&'static str> {{
            match kind {{ _ if !handle.is_predefined() => None, {names} _ => None }}
        }}"
    )
}

pub fn definition(abi: Abi) -> String {
    let (mut fields, mut variables) = (String::new(), String::new());
    for constant @ Constant { name, .. } in &constants() {
        let number = match constant.value(abi) {
            Value::Absent | Value::Function(_) => -1,
            Value::Number(number) => number,
            Value::Variable(number) => {
                variables += &format!("#[unsafe(no_mangle)] pub static {name}: usize = {number};\n");
                number
            }
        };
        fields += &match rust_type(constant) {
            "Handle" => format!("{name}: Handle({}),\n", number as u32),
            "usize" => format!("{name}: {},\n", number as usize),
            _ => format!("{name}: {number},\n"),
        };
    }
    let is_standard = abi == Abi::Standard;
    format!(
        "#[unsafe(no_mangle)] pub static CAMPION_LINKED_ABI: capi::abi::Abi = capi::abi::Abi {{
            is_standard: {is_standard}, status_size_word: STATUS_SIZE_WORD, {fields}
        }};
        {variables}"
    )
}

/// `MPI_ERR_INFO_KEY` gives `InfoKey`, and `MPI_T_ERR_MEMORY` gives `ToolMemory`.
fn variant(name: &str) -> String {
    let words = name.split('_').skip(1).filter(|word| *word != "ERR");
    words
        .map(
            |word| if word == "T" { "Tool".into() } else { word[..1].to_owned() + &word[1..].to_lowercase() },
        )
        .collect()
}

pub fn classes() -> String {
    let classes: Vec<_> = constants().into_iter().filter(|constant| constant.kind == "class").collect();
    let each = |text: fn(&Constant, String) -> String| -> String {
        classes.iter().map(|class| text(class, variant(class.name)) + ",\n").collect()
    };
    format!(
        "/// An error class that the standard or an extension defines.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Class {{ {} }}
        impl Class {{
            const ALL: &[Self] = &[{}];
            /// Its number in the ABI.
            pub fn value(self) -> c_int {{ match self {{ {} }} }}
            pub fn name(self) -> &'static str {{ match self {{ {} }} }}
            pub fn meaning(self) -> &'static str {{ match self {{ {} }} }}
        }}",
        each(|_, variant| variant),
        each(|_, variant| format!("Self::{variant}")),
        each(|class, variant| format!("Self::{variant} => ABI.{}", class.name)),
        each(|class, variant| format!("Self::{variant} => {:?}", class.name)),
        each(|class, variant| format!("Self::{variant} => {:?}", class.meaning)),
    )
}
