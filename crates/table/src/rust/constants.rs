//! Constants as Rust: declared in `capi`, and given their values by each ABI's crate.

use crate::{Abi, Constant, Value, constants};
use std::collections::BTreeMap;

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
            pub family: Family,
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

/// The bytes that a program sets aside for its copy of one of Open MPI's objects.
fn object_size(kind: &str) -> usize {
    match kind {
        "Group" | "Info" | "Message" | "Request" => 256,
        "Errhandler" => 1024,
        "File" => 1536,
        "Op" => 2048,
        _ => 512,
    }
}

pub fn definition(abi: Abi) -> String {
    let (mut fields, mut variables) = (String::new(), String::new());
    let mut objects = BTreeMap::new();
    for constant @ Constant { name, kind, .. } in &constants() {
        let number = match constant.value(abi) {
            Value::Object(symbol, integer) => {
                let handle = format!("Handle::of_object(Kind::{kind}, {integer})");
                fields += &format!("{name}: {handle},\n");
                objects.insert(symbol, (handle, object_size(kind) / 8));
                continue;
            }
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
    let mut places = String::new();
    for (symbol, (handle, words)) in &objects {
        variables += &format!(
            "#[unsafe(no_mangle)] pub static {symbol}: [AtomicU64; {words}] = [const {{ AtomicU64::new(0) }}; _];\n"
        );
        places += &format!("all[{handle}.0 as usize] = Some(&{symbol}[0]);\n");
    }
    if abi != Abi::Standard {
        // The Fortran library stores the addresses of its sentinels here when it is loaded.
        for name in ["F_STATUS", "F_STATUSES", "F08_STATUS", "F08_STATUSES"] {
            variables += &format!(
                "#[unsafe(no_mangle)] pub static MPI_{name}_IGNORE: AtomicU64 = AtomicU64::new(0);\n"
            );
        }
    }
    format!(
        "#[unsafe(no_mangle)] pub static CAMPION_LINKED_ABI: capi::abi::Abi = capi::abi::Abi {{
            family: capi::abi::Family::{abi:?}, status_size_word: STATUS_SIZE_WORD, {fields}
        }};
        #[allow(unused_imports)] use std::sync::atomic::AtomicU64;
        #[allow(unused_mut, clippy::let_and_return)] #[unsafe(no_mangle)]
        pub static CAMPION_OBJECTS: capi::abi::Objects = {{ let mut all = [None; _]; {places} all }};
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
