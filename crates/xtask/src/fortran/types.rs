//! The handle types with their comparisons, and `MPI_Sizeof`.

pub const HANDLES: [&str; 11] =
    ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"];

/// The types that `MPI_Sizeof` takes, with its specifics' names in MPICH's `mpi_f08` and `mpi` modules.
pub const SIZED: [(&str, &str, &str); 10] = [
    ("character(*)", "character", "ch1 ch"),
    ("logical", "logical", "l4 l"),
    ("integer(1)", "xint8", "i1"),
    ("integer(2)", "xint16", "i2"),
    ("integer(4)", "xint32", "i4 i"),
    ("integer(8)", "xint64", "i8"),
    ("real(4)", "xreal32", "r4 r"),
    ("real(8)", "xreal64", "r8 d"),
    ("complex(4)", "xcomplex32", "cx8 cx"),
    ("complex(8)", "xcomplex64", "cx16"),
];

pub const QUADRUPLE: [(&str, &str, &str); 2] = [
    ("real(selected_real_kind(33))", "xreal128", ""),
    ("complex(selected_real_kind(33))", "xcomplex128", ""),
];

/// Each comparison as its name, its operator, and whether each side is a handle or an integer.
fn comparisons(handle: &str) -> Vec<(String, &'static str, [bool; 2])> {
    let forms = |(word, operator)| {
        [
            (format!("MPI_{handle}_{word}"), operator, [true, true]),
            (format!("MPI_{handle}_f08_{word}_f"), operator, [true, false]),
            (format!("MPI_{handle}_f_{word}_f08"), operator, [false, true]),
        ]
    };
    [("eq", "=="), ("neq", "/=")].into_iter().flat_map(forms).collect()
}

pub fn declarations() -> String {
    let generic = |generic: &str, name: &str| {
        format!("  private :: {name}\n  interface {generic}\n    module procedure {name}\n  end interface\n")
    };
    let mut text = String::new();
    for handle in HANDLES {
        text += &format!("  type, bind(c) :: MPI_{handle}\n    integer(c_int) :: MPI_VAL\n  end type\n");
        text.extend(
            comparisons(handle)
                .iter()
                .map(|(name, operator, _)| generic(&format!("operator({operator})"), name)),
        );
    }
    text.extend(
        SIZED
            .iter()
            .chain(&QUADRUPLE)
            .map(|(_, name, _)| generic("MPI_Sizeof", &format!("MPI_Sizeof_{name}"))),
    );
    text
}

pub fn procedures() -> String {
    let mut text = String::new();
    for handle in HANDLES {
        for (name, operator, sides) in comparisons(handle) {
            let [left, right] = sides
                .map(|is_handle| if is_handle { format!("type(MPI_{handle})") } else { "integer".into() });
            let [a, b] = sides.map(|is_handle| if is_handle { "%MPI_VAL" } else { "" });
            text += &format!(
                "  elemental logical function {name}(a, b)
    {left}, intent(in) :: a
    {right}, intent(in) :: b
    {name} = a{a} {operator} b{b}
  end function\n"
            );
        }
    }
    for (kind, name, _) in SIZED.iter().chain(&QUADRUPLE) {
        text += &format!(
            "  subroutine MPI_Sizeof_{name}(x, size, ierror)
    {kind}, dimension(..) :: x
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    size = storage_size(x) / 8
    if (present(ierror)) ierror = 0
  end subroutine\n"
        );
    }
    text
}

/// `MPI_Sizeof`'s specifics in `mpif.h`, as their type, its name, and a rank. They keep to Fortran 95, which
/// has no assumed rank, so that the file suits every `-std`.
fn sizer_forms() -> impl Iterator<Item = (&'static str, &'static str, usize)> {
    SIZED.iter().chain(&QUADRUPLE).flat_map(|&(kind, name, _)| (0..=7).map(move |rank| (kind, name, rank)))
}

/// Valid in both fixed and free form.
pub fn sizer_interface() -> String {
    let specific = |(kind, name, rank): (&str, &str, usize)| {
        let shape = if rank == 0 { String::new() } else { format!("({}*)", "1,".repeat(rank - 1)) };
        format!(
            "      SUBROUTINE MPI_SIZEOF_{name}_{rank}(X,SIZE,IERROR)
      {kind} X{shape}
      INTEGER SIZE,IERROR
      END SUBROUTINE\n"
        )
    };
    let specifics = sizer_forms().map(specific).collect::<String>().to_uppercase();
    format!("      INTERFACE MPI_SIZEOF\n{specifics}      END INTERFACE\n")
}

/// The C function behind those of each type.
pub fn sizers() -> String {
    let define = |&(_, name, _): &(&str, &str, &str)| {
        let bits = name.trim_start_matches(char::is_alphabetic);
        let size = match name {
            "character" => "length".into(),
            "logical" => "sizeof(int)".into(),
            _ if name.contains("complex") => format!("2 * {bits} / 8"),
            _ => format!("{bits} / 8"),
        };
        format!(
            "\nvoid mpi_sizeof_{name}_0_(void *x, int *size, int *ierror, size_t length) {{
    *size = {size};
    if (ierror) *ierror = MPI_SUCCESS;\n}}\n"
        )
    };
    SIZED.iter().chain(&QUADRUPLE).map(define).collect()
}

pub fn sizer_aliases() -> impl Iterator<Item = (String, String)> {
    let of_arrays = sizer_forms().filter(|&(.., rank)| rank > 0);
    of_arrays.map(|(_, name, rank)| (format!("mpi_sizeof_{name}_{rank}_"), format!("mpi_sizeof_{name}_0_")))
}
