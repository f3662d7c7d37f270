//! The constants, for `mpif.h` and the modules.

use table::{Abi, Constant, Value};

const ATTRIBUTE_KEYS: [&str; 13] = [
    "MPIX_FT",
    "MPI_TAG_UB",
    "MPI_HOST",
    "MPI_IO",
    "MPI_WTIME_IS_GLOBAL",
    "MPI_UNIVERSE_SIZE",
    "MPI_LASTUSEDCODE",
    "MPI_APPNUM",
    "MPI_WIN_BASE",
    "MPI_WIN_SIZE",
    "MPI_WIN_DISP_UNIT",
    "MPI_WIN_CREATE_FLAVOR",
    "MPI_WIN_MODEL",
];

/// The constants for surviving a death, each with its name in the draft standard.
pub const RECOVERY: [(&str, &str); 4] = [
    ("MPIX_FT", "MPI_FT"),
    ("MPIX_ERR_PROC_FAILED", "MPI_ERR_PROC_FAILED"),
    ("MPIX_ERR_PROC_FAILED_PENDING", "MPI_ERR_PROC_FAILED_PENDING"),
    ("MPIX_ERR_REVOKED", "MPI_ERR_REVOKED"),
];

/// A constant as its name, its type in the table, and its value in Fortran.
type Entry = (&'static str, &'static str, i32);

fn entry(constant: &Constant) -> Vec<Entry> {
    let &Constant { name, kind, .. } = constant;
    let Value::Number(number) = constant.value(Abi::Mpich) else { return Vec::new() };
    let number = number as i32;
    match name {
        _ if constant.is_address() || name.starts_with("MPI_T_") => Vec::new(),
        "MPI_F_STATUS_SIZE" => vec![(name, kind, number), ("MPI_STATUS_SIZE", kind, number)],
        "MPI_F_SOURCE" => vec![(name, kind, number), ("MPI_SOURCE", kind, number + 1)],
        "MPI_F_TAG" => vec![(name, kind, number), ("MPI_TAG", kind, number + 1)],
        "MPI_F_ERROR" => vec![(name, kind, number), ("MPI_ERROR", kind, number + 1)],
        // Fortran's strings have no terminator, which the limits of info objects do not count.
        _ if name.starts_with("MPI_MAX_") && !name.contains("INFO") => vec![(name, kind, number - 1)],
        _ if ATTRIBUTE_KEYS.contains(&name) => vec![(name, kind, number + 1)],
        _ => vec![(name, kind, number)],
    }
}

fn entries() -> impl Iterator<Item = Entry> {
    let kinds =
        [("MPI_INTEGER_KIND", 4), ("MPI_ADDRESS_KIND", 8), ("MPI_COUNT_KIND", 8), ("MPI_OFFSET_KIND", 8)];
    let own = Vec::from_iter(table::constants().iter().flat_map(entry));
    let drafted = RECOVERY.map(|(name, draft)| {
        own.iter()
            .find(|it| it.0 == name)
            .map(|&(_, kind, value)| (draft, kind, value))
            .expect("it is in the table")
    });
    let pool = crate::c::POOL_TEMPLATE.lines().filter_map(of_pool);
    kinds.map(|(name, bytes)| (name, "int", bytes)).into_iter().chain(own).chain(drafted).chain(pool)
}

fn of_pool(line: &'static str) -> Option<Entry> {
    let (name, value) = line.strip_prefix("#define ")?.split_once(' ')?;
    Some((name, "int", value.parse().ok()?))
}

/// Valid in both fixed and free form.
fn parameter(kind: &str, name: &str, value: impl std::fmt::Display) -> String {
    let kind = if kind == "offset" { "INTEGER(8)" } else { kind };
    format!("      {kind} {name}\n      PARAMETER ({name}={value})\n")
}

fn features(value: &str) -> String {
    ["MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"]
        .map(|name| parameter("LOGICAL", name, value))
        .concat()
}

fn integer((name, kind, value): Entry) -> String {
    parameter(if kind == "offset" { kind } else { "INTEGER" }, name, value)
}

/// What `mpif.h` and the `mpi` module share.
pub fn classic() -> String {
    let callbacks = table::constants().into_iter().filter(|it| it.is_callback() && !it.name.ends_with("_C"));
    entries()
        .map(integer)
        .chain(callbacks.map(|it| format!("      EXTERNAL {}\n", it.name)))
        .collect::<String>()
        + &features(".FALSE.")
        + include_str!("../../fortran/sentinels.h")
}

/// Nothing checks the arguments under `mpif.h`, so wider integers have to be refused here. They make this
/// interface ambiguous, and the compiler then shows its name.
const HEAD: &str = "! Campion's MPI 5.0 constants for Fortran, in fixed and in free form.
      INTERFACE MPIX_DROP_FDEFAULT_INTEGER_8
      SUBROUTINE MPIX_DEFAULT_INTEGER(X)
      INTEGER X
      END SUBROUTINE
      SUBROUTINE MPIX_INTEGER_8(X)
      INTEGER(8) X
      END SUBROUTINE
      END INTERFACE
";

pub fn include_file() -> String {
    let mut text = HEAD.to_owned() + &classic();
    for function in table::functions().iter().filter(|it| it.in_fortran && it.returns.is_some()) {
        let kind = if function.returns == Some(table::Kind::Double) { "REAL(8)" } else { "INTEGER(8)" };
        let name = function.name.to_uppercase();
        text += &format!("      {kind} {name}, P{name}\n      EXTERNAL {name}, P{name}\n");
    }
    text + &super::types::sizer_interface()
}

fn handle((name, kind, value): Entry) -> String {
    format!("      type(MPI_{kind}), parameter :: {name} = MPI_{kind}({value})\n")
}

/// The handles of Open MPI's `mpi_f08`, whose programs pass the library's copies by reference.
pub fn of_open_mpi() -> impl Iterator<Item = Entry> {
    let object = |constant: Constant| match constant.value(Abi::OpenMpi) {
        Value::Object(_, integer) => Some((constant.name, constant.kind, integer as i32)),
        _ => None,
    };
    table::constants().into_iter().filter_map(object)
}

pub fn for_open_mpi() -> String {
    of_open_mpi().map(handle).collect()
}

pub fn for_f08() -> String {
    let one = |entry: Entry| if table::HANDLES.contains(&entry.1) { handle(entry) } else { integer(entry) };
    entries().map(one).collect::<String>() + &features(".TRUE.")
}
