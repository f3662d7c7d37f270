//! The explicit interfaces of the `mpi` and `mpi_f08` modules.

use super::procedure::{PREFIXES, Procedure, Style, symbol};
use crate::c::mpi_type;
use table::{Abi, Direction, Kind, Parameter};

/// Callbacks that only the functions of MPI-1 take.
const OLD_CALLBACKS: [&str; 3] = ["Copy_function", "Delete_function", "Handler_function"];

fn type_of(procedure: &Procedure, kind: Kind) -> String {
    let is_f08 = procedure.style == Style::F08;
    match kind {
        Kind::Aint | Kind::Pointer if procedure.has_narrow_addresses() => "integer".into(),
        Kind::Aint | Kind::Pointer | Kind::Count | Kind::Offset => "integer(8)".into(),
        Kind::Logical => "logical".into(),
        Kind::Double => "real(8)".into(),
        Kind::String | Kind::Arguments => "character(*)".into(),
        Kind::F08Status => "type(MPI_Status)".into(),
        Kind::Status if is_f08 => "type(MPI_Status)".into(),
        Kind::Handle(handle) if is_f08 => format!("type(MPI_{handle})"),
        _ => "integer".into(),
    }
}

fn shape(style: Style, parameter: &Parameter) -> &'static str {
    match (parameter.kind, parameter.is_array) {
        (Kind::Status, true) if style == Style::Classic => "(MPI_STATUS_SIZE, *)",
        (Kind::Status, false) if style == Style::Classic => "(MPI_STATUS_SIZE)",
        (Kind::Triple, _) => "(3, *)",
        (Kind::Arguments, true) => "(count, *)",
        (Kind::Arguments, false) | (_, true) => "(*)",
        _ => "",
    }
}

/// `as_pointer` chooses `TYPE(C_PTR)` for an address that is returned.
fn declaration(procedure: &Procedure, parameter: &Parameter, as_pointer: bool) -> String {
    let &Parameter { name, kind, direction, .. } = parameter;
    let (style, is_callback) = (procedure.style, procedure.function.chapter == "callbacks");
    let any_type = || format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\ntype(*), dimension(*) :: {name}\n");
    let shape = shape(style, parameter);
    let intent = match direction {
        _ if is_callback => "",
        Direction::In => ", intent(in)",
        // A sentinel may be passed for these, or they may be left as they were.
        _ if !shape.is_empty() || matches!(kind, Kind::Status | Kind::String | Kind::Buffer) => "",
        Direction::Out => ", intent(out)",
        Direction::InOut => ", intent(inout)",
    };
    match kind {
        Kind::Buffer if is_callback => format!("type(c_ptr), value :: {name}\n"),
        Kind::Buffer if style == Style::Classic => any_type(),
        Kind::Buffer if procedure.keeps_array() => {
            format!("type(*), dimension(..), asynchronous{intent} :: {name}\n")
        }
        Kind::Buffer => format!("type(*), dimension(..){intent} :: {name}\n"),
        Kind::Callback("X_Place_function") if style == Style::Classic => {
            format!("integer(8), external :: {name}\n")
        }
        Kind::Callback(_) if style == Style::Classic => format!("external :: {name}\n"),
        Kind::Callback(callback) => format!("procedure({}) :: {name}\n", mpi_type(callback)),
        _ if name == "buffer_addr" && style == Style::Classic => any_type(),
        _ if name.ends_with("_ptr") || (as_pointer && ["baseptr", "buffer_addr"].contains(&name)) => {
            format!("type(c_ptr){intent} :: {name}\n")
        }
        _ => format!("{}{intent} :: {name}{shape}\n", type_of(procedure, kind)),
    }
}

fn declarations(procedure: &Procedure, as_pointer: bool) -> String {
    procedure.parameters().map(|parameter| declaration(procedure, parameter, as_pointer)).collect()
}

fn body(procedure: &Procedure, name: &str, as_pointer: bool) -> String {
    body_with(procedure, name, as_pointer, "")
}

fn body_with(procedure: &Procedure, name: &str, as_pointer: bool, binding: &str) -> String {
    let mut names: Vec<_> = procedure.parameters().map(|parameter| parameter.name).collect();
    let mut declarations = declarations(procedure, as_pointer);
    if procedure.has_ierror() {
        names.push("ierror");
        declarations += match procedure.style {
            _ if procedure.function.chapter == "callbacks" => "integer :: ierror\n",
            Style::Classic => "integer, intent(out) :: ierror\n",
            Style::F08 => "integer, optional, intent(out) :: ierror\n",
        };
    }
    let head = match procedure.function.returns {
        Some(Kind::Pointer) => "type(c_ptr) function".into(),
        Some(kind) => type_of(procedure, kind) + " function",
        None => "subroutine".into(),
    };
    format!("{head} {name}({}){binding}\nimport\nimplicit none\n{declarations}end\n", names.join(", "))
}

fn f08_callbacks() -> String {
    let is_wanted = |kind: &str| !OLD_CALLBACKS.contains(&kind);
    let mut text = String::new();
    for function in table::callbacks().into_iter().filter(|it| it.in_fortran && is_wanted(&it.name[4..])) {
        let procedure = Procedure { function, style: Style::F08, abi: Abi::Mpich };
        text += &format!(
            "abstract interface\n{}end interface\n",
            body(&procedure, &procedure.function.name, true)
        );
    }
    for constant in table::constants().iter().filter(|it| it.is_callback() && is_wanted(it.kind)) {
        text += &format!("procedure(MPI_{}) :: {}\n", constant.kind, constant.name);
    }
    text
}

/// `is_bound` makes the procedures that keep a buffer `BIND(C)`; `fortran_prelude.sh` says why.
pub fn all(style: Style, is_bound: bool) -> String {
    let mut text = match style {
        Style::Classic => "interface\nsubroutine MPI_F_sync_reg(buf)\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: buf\ntype(*), dimension(*) :: buf\nend\nend interface\n".into(),
        Style::F08 => f08_callbacks() + "interface MPI_F_sync_reg\nsubroutine MPI_F_sync_reg_f08ts(buf)\ntype(*), dimension(..), asynchronous :: buf\nend\nend interface\n",
    };
    let mut previous = String::new();
    for procedure in Procedure::all(Abi::Mpich, style) {
        let name = &procedure.function.name;
        // A large-count form that looks the same in Fortran would make the generic name ambiguous.
        let own = declarations(&procedure, true);
        if std::mem::replace(&mut previous, own.clone()) == own && procedure.function.is_large() {
            continue;
        }
        // Procedures cannot be told apart by their callbacks, so those keep `_c` in their generic name.
        let has_callback =
            procedure.parameters().any(|parameter| matches!(parameter.kind, Kind::Callback(_)));
        let generic = name.strip_suffix("_c").filter(|_| !has_callback).unwrap_or(name);
        for p in PREFIXES {
            let own = format!("{p}{}", procedure.specific());
            let binding = match is_bound && procedure.keeps_array() {
                true => format!(" bind(c, name=\"campion_{}\")", symbol(&own)),
                false => String::new(),
            };
            let specific = body_with(&procedure, &own, style == Style::F08, &binding);
            text += &match style {
                Style::F08 => format!("interface {p}{generic}\n{specific}end interface\n"),
                Style::Classic if procedure.parameters().any(|parameter| parameter.name == "baseptr") => {
                    let other = body(&procedure, &format!("{p}{name}_cptr"), true);
                    format!("interface {p}{name}\n{specific}{other}end interface\n")
                }
                Style::Classic => format!("interface\n{specific}end interface\n"),
            };
        }
    }
    text
}
