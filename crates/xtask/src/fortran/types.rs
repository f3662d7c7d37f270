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

const QUADRUPLE: [(&str, &str, &str); 2] = [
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
