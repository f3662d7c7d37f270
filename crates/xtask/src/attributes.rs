//! Attributes in the C headers, by which compilers warn of an argument that does not fit.
//!
//! GCC's `access` is not put on buffers of data: it would warn of `MPI_BOTTOM` and `MPI_IN_PLACE`.

use table::{Abi, Direction, Function, Kind, Value};

/// Types such as `MPI_INT64_T` are left out, since C has two names for them, which Clang tells apart.
const TAGGED: [(&str, &str); 11] = [
    ("MPI_SHORT", "short"),
    ("MPI_UNSIGNED_SHORT", "unsigned short"),
    ("MPI_INT", "int"),
    ("MPI_UNSIGNED", "unsigned"),
    ("MPI_INT32_T", "int32_t"),
    ("MPI_UINT32_T", "uint32_t"),
    ("MPI_LONG", "long"),
    ("MPI_UNSIGNED_LONG", "unsigned long"),
    ("MPI_FLOAT", "float"),
    ("MPI_DOUBLE", "double"),
    ("MPI_LONG_DOUBLE", "long double"),
];

pub const END: &str = "\n#undef CAMPION_SIZED\n#undef CAMPION_TYPED\n";

pub fn definitions(abi: Abi) -> String {
    let constants = table::constants();
    let tag = |(name, c_type): (&str, &str)| {
        let attribute = format!("__attribute__((type_tag_for_datatype(mpi, {c_type})))");
        match constants.iter().find(|it| it.name == name).map(|it| it.value(abi)) {
            Some(Value::Object(symbol, _)) => format!("extern char {symbol}[] {attribute};\n"),
            Some(Value::Number(number)) => {
                format!(
                    "static const int campion_tag_{name} __attribute__((unused)) {attribute} = {number:#x};\n"
                )
            }
            _ => panic!("{name} is not a handle in every ABI"),
        }
    };
    format!(
        "
#ifdef __clang__
#define CAMPION_TYPED(buffer, type) __attribute__((pointer_with_type_tag(mpi, buffer, type)))
{}#else
#define CAMPION_TYPED(buffer, type)
#endif
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__) && !defined(__EDG__)
#define CAMPION_SIZED(array, length) __attribute__((access(none, array, length)))
#else
#define CAMPION_SIZED(array, length)
#endif
",
        TAGGED.map(tag).concat()
    )
}

/// The lines that go before a function's prototype.
pub fn of(function: &Function) -> String {
    let parameters = &function.parameters;
    let attribute = |at: usize| {
        let (this, next) = (&parameters[at], parameters.get(at + 1));
        let is_sized =
            next.is_some_and(|next| next.name.ends_with("size") && next.direction == Direction::In);
        let (name, other) = match (this.kind, this.name) {
            (Kind::Buffer, "base" | "inbuf" | "outbuf") if is_sized => ("SIZED", at + 1),
            (Kind::Handle("Request"), _) if this.is_array && parameters[0].name.ends_with("count") => {
                ("SIZED", 0)
            }
            (Kind::Buffer, _) => {
                let datatype =
                    (at..parameters.len()).find(|&it| parameters[it].kind == Kind::Handle("Datatype"))?;
                ("TYPED", Some(datatype).filter(|&it| !parameters[it].is_array)?)
            }
            _ => return None,
        };
        Some(format!("CAMPION_{name}({}, {})\n", at + 1, other + 1))
    };
    (0..parameters.len()).filter_map(attribute).collect()
}
