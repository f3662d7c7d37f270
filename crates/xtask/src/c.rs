//! The C headers.

use table::{Abi, Constant, Direction, Function, HANDLES, Kind, Parameter, Value};

use crate::attributes;

/// The chapter that has a header of its own.
pub const POOL: &str = "pool";
pub const POOL_TEMPLATE: &str = include_str!("../templates/campion_pool.h");

/// `Comm` gives `MPI_Comm`, and `X_Grequest_poll_function` gives `MPIX_Grequest_poll_function`.
pub fn mpi_type(name: &str) -> String {
    if name.starts_with("X_") { format!("MPI{name}") } else { format!("MPI_{name}") }
}

pub fn type_of(kind: Kind) -> String {
    match kind {
        Kind::Int | Kind::Logical | Kind::Index | Kind::Triple => "int".into(),
        Kind::Double => "double".into(),
        Kind::Buffer | Kind::Pointer => "void".into(),
        Kind::String | Kind::Arguments => "char".into(),
        Kind::Aint | Kind::Count | Kind::Offset | Kind::Status => format!("MPI_{kind:?}"),
        Kind::F08Status => "MPI_F08_status".into(),
        Kind::Enum(name) | Kind::Handle(name) | Kind::Callback(name) => mpi_type(name),
    }
}

fn declaration(parameter: &Parameter) -> String {
    let &Parameter { name, direction, kind, is_array, .. } = parameter;
    let base = type_of(kind);
    let constant = if direction == Direction::In { "const " } else { "" };
    match kind {
        Kind::Arguments if direction == Direction::InOut => format!("char ***{name}"),
        Kind::Arguments if is_array => format!("char **{name}[]"),
        Kind::Arguments => format!("char *{name}[]"),
        Kind::String | Kind::Pointer if is_array => format!("{base} *{name}[]"),
        Kind::Triple => format!("int {name}[][3]"),
        Kind::Pointer | Kind::Callback(_) => format!("{base} *{name}"),
        Kind::Buffer | Kind::String | Kind::Status | Kind::F08Status => format!("{constant}{base} *{name}"),
        // As a pointer, since compilers warn when a sentinel such as MPI_UNWEIGHTED is passed as an array.
        _ if is_array => format!("{constant}{base} *{name}"),
        _ if direction == Direction::In => format!("{base} {name}"),
        _ => format!("{base} *{name}"),
    }
}

fn prototype(function: &Function, name: &str) -> String {
    let mut parameters: Vec<_> = function.parameters.iter().map(declaration).collect();
    parameters.extend(function.is_variadic.then(|| "...".into()));
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let result =
        if function.returns_void { "void".into() } else { type_of(function.returns.unwrap_or(Kind::Int)) };
    let star = if function.returns == Some(Kind::Pointer) { "*" } else { "" };
    format!("{result} {star}{name}({parameters});\n")
}

fn constant(abi: Abi, constant: &Constant) -> String {
    let Constant { name, kind, .. } = constant;
    let cast = match *kind {
        "int" | "class" => None,
        "offset" => Some("MPI_Offset".into()),
        _ if constant.is_callback() => Some(mpi_type(kind) + " *"),
        _ if kind.starts_with(char::is_lowercase) => Some((*kind).to_owned()),
        _ => Some(mpi_type(kind)),
    };
    match (constant.value(abi), cast) {
        (Value::Absent, _) => String::new(),
        (Value::Variable(_), cast) => format!("extern {} const {name};\n", cast.unwrap_or_default()),
        (Value::Object(symbol, _), cast) => {
            format!(
                "extern char {symbol}[];\n#define {name} (({})(void *){symbol})\n",
                cast.unwrap_or_default()
            )
        }
        (Value::Function(function), _) if abi == Abi::OpenMpi => {
            format!("{} {function};\n#define {name} {function}\n", mpi_type(kind))
        }
        (Value::Function(function), cast) => {
            format!("#define {name} (({}){function})\n", cast.unwrap_or_default())
        }
        (Value::Number(number), Some(cast)) if constant.is_handle() => {
            format!("#define {name} (({cast}){number:#x})\n")
        }
        (Value::Number(number), Some(cast)) => format!("#define {name} (({cast}){number})\n"),
        (Value::Number(number @ ..0), None) => format!("#define {name} ({number})\n"),
        (Value::Number(number), None) => format!("#define {name} {number}\n"),
    }
}

fn handle_type(abi: Abi, handle: &str) -> String {
    // C++ mangles the struct's tag into names, so it is part of the ABI.
    let tag = match (abi, handle) {
        _ if !abi.has_wide(handle) => return format!("typedef int MPI_{handle};\n"),
        (Abi::Mpich, "File") => "ADIOI_FileD".into(),
        (Abi::Mpich, _) => format!("MPIR_{handle}_s"),
        (Abi::Standard, _) if handle.starts_with("T_") => format!("MPI_{handle}_t"),
        (Abi::Standard, _) => format!("MPI_ABI_{handle}"),
        (Abi::OpenMpi, "Comm") => "ompi_communicator_t".into(),
        (Abi::OpenMpi, "Session") => "ompi_instance_t".into(),
        (Abi::OpenMpi, _) => format!("ompi_{}_t", handle.to_lowercase()),
    };
    format!("typedef struct {tag} *MPI_{handle};\n")
}

pub fn header(abi: Abi) -> String {
    let mut table: String = HANDLES.iter().map(|handle| handle_type(abi, handle)).collect();
    table += "typedef int MPI_T_cb_safety;\ntypedef int MPI_T_source_order;\n\n";
    for callback in table::callbacks().iter().filter(|callback| callback.is_in(abi)) {
        table += &format!("typedef {}", prototype(callback, &format!("({})", callback.name)));
    }
    for object in ["Comm", "File", "Session", "Win"] {
        table += &format!("typedef MPI_{object}_errhandler_function MPI_{object}_errhandler_fn;\n");
    }
    table += "\n";
    table.extend(table::constants().iter().map(|it| constant(abi, it)));
    table += &attributes::definitions(abi);
    for prefix in ["", "P"] {
        table += "\n";
        let is_public = |it: &Function| it.is_in(abi) && it.chapter != POOL && !it.name.starts_with("MPII_");
        let functions = table::functions().into_iter().filter(is_public);
        table.extend(
            functions.map(|it| attributes::of(&it) + &prototype(&it, &format!("{prefix}{}", it.name))),
        );
    }
    table += attributes::END;
    let template = match abi {
        Abi::Mpich => include_str!("../templates/mpi.h"),
        Abi::Standard => include_str!("../templates/mpi_abi.h"),
        Abi::OpenMpi => include_str!("../templates/mpi_openmpi.h"),
    };
    template.replace("@VERSION@", crate::steps::VERSION).replace("@TABLE@", &table)
}

pub fn pool_header() -> String {
    let functions = table::functions().into_iter().filter(|function| function.chapter == POOL);
    let table: String = functions
        .flat_map(|it| ["", "P"].map(|prefix| prototype(&it, &format!("{prefix}{}", it.name))))
        .collect();
    POOL_TEMPLATE.replace("@TABLE@", &table)
}
