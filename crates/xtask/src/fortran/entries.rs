//! The C function behind each Fortran procedure.

use super::aliases::Alias;
use super::procedure::{PREFIXES, Procedure, Style, symbol};
use super::types;
use crate::c::{POOL, type_of};
use std::collections::HashMap;
use table::{Abi, Direction, Kind, Parameter};

/// One entry point, gathered argument by argument.
struct Entry<'a> {
    procedure: &'a Procedure,
    /// The C function that it calls.
    callee: String,
    before: String,
    after: String,
    /// The hidden lengths of strings, which follow the other parameters.
    lengths: Vec<String>,
}

impl Entry<'_> {
    fn name(&self) -> &str {
        &self.procedure.function.name
    }

    fn has(&self, name: &str) -> bool {
        self.procedure.parameters().any(|parameter| parameter.name == name)
    }

    /// A local that is made before the call and dealt with after it.
    fn local(&mut self, name: &str, before: String, after: String) -> String {
        self.before += &format!("    {before};\n");
        self.after += &format!("    {after};\n");
        format!("{name}_")
    }

    fn argument(&mut self, parameter: &Parameter) -> String {
        let &Parameter { name, direction, kind, is_array, .. } = parameter;
        let (is_input, is_narrow) = (direction == Direction::In, self.procedure.has_narrow_addresses());
        match kind {
            _ if self.procedure.omits(parameter) => "0".into(),
            Kind::Buffer if self.procedure.has_descriptor() => self.array(name),
            Kind::Buffer => format!("as_buffer({name})"),
            Kind::Callback("X_Place_function") => "place_array".into(),
            Kind::Pointer if self.has("place_fn") => format!("&(struct placer){{place_fn, {name}}}"),
            Kind::String | Kind::Arguments => self.text(parameter),
            Kind::Status => format!("as_status({name})"),
            Kind::Int if name.ends_with("weights") => format!("as_weights({name})"),
            Kind::Int if name.ends_with("errcodes") => format!("as_errcodes({name})"),
            // Fortran's lengths leave out the terminator.
            Kind::Int if ["buflen", "pset_len"].contains(&name) => {
                let was_set = if self.has("flag") { " && *(int *)flag" } else { "" };
                let before = format!("int {name}_ = with_terminator(*(int *){name})");
                format!(
                    "&{}",
                    self.local(name, before, format!("if (!code{was_set}) *(int *){name} = {name}_ - 1"))
                )
            }
            Kind::Index => {
                let count =
                    if is_array { "*(int *)outcount".into() } else { format!("(*(int *){name} >= 0)") };
                let is_set = "(!code || code == MPI_ERR_IN_STATUS)";
                let is_set = if is_array { is_set } else { "1" };
                self.after += &format!(
                    "    for (int i = {is_set} ? {count} : 0; i > 0; i--) ((int *){name})[i - 1]++;\n"
                );
                name.into()
            }
            Kind::Handle(handle) if self.procedure.abi.has_wide(handle) => self.handle(parameter, handle),
            Kind::Pointer if name == "buffer_addr" && self.procedure.style == Style::Classic => {
                "&(void *){0}".into()
            }
            Kind::Pointer if is_input => {
                format!("(void *)(MPI_Aint)*({} *){name}", if is_narrow { "int" } else { "MPI_Aint" })
            }
            Kind::Aint if is_narrow && is_array => self.local(
                name,
                format!("MPI_Aint *{name}_ = widened({name}, *(int *)count)"),
                format!("free({name}_)"),
            ),
            Kind::Aint if is_narrow && is_input => format!("*(int *){name}"),
            Kind::Aint | Kind::Pointer if is_narrow => {
                format!(
                    "&{}",
                    self.local(
                        name,
                        format!("MPI_Aint {name}_ = 0"),
                        format!("*(int *){name} = (int){name}_")
                    )
                )
            }
            Kind::Callback(_) | Kind::F08Status => name.into(),
            _ if is_input && !is_array => format!("*({} *){name}", type_of(kind)),
            _ => name.into(),
        }
    }

    /// A handle, or an array of them, that is a pointer in C.
    fn handle(&mut self, parameter: &Parameter, handle: &str) -> String {
        let &Parameter { name, direction, is_array, .. } = parameter;
        let stem = format!("PMPI_{}", handle.replace("Datatype", "Type"));
        if is_array {
            let unless = |other| if direction == other { "NULL" } else { name };
            self.before += &format!("    struct handles {name}_;\n");
            self.after += &format!("    handles_out(&{name}_, {}, {stem}_c2f);\n", unless(Direction::In));
            return format!(
                "handles_in(&{name}_, {}, {}, {stem}_f2c)",
                unless(Direction::Out),
                self.length_of(name)
            );
        }
        let given = format!("{stem}_f2c(*(int *){name})");
        let first = match direction {
            Direction::In => return given,
            Direction::InOut => given,
            Direction::Out => format!("MPI_{}_NULL", handle.to_uppercase()),
        };
        let after = format!("*(int *){name} = {stem}_c2f({name}_)");
        format!("&{}", self.local(name, format!("MPI_{handle} {name}_ = {first}"), after))
    }

    /// How many handles of an array the call uses.
    fn length_of(&self, array: &str) -> String {
        match array {
            "sendtypes" | "recvtypes" if self.name().contains("eighbor") => {
                format!("neighbours(*(int *)comm, {})", array == "recvtypes")
            }
            "sendtypes" => "as_buffer(sendbuf) == MPI_IN_PLACE ? 0 : peers(*(int *)comm)".into(),
            "recvtypes" => "peers(*(int *)comm)".into(),
            "array_of_info" => "is_root(*(int *)comm, *(int *)root) ? *(int *)count : 0".into(),
            _ => {
                let count = ["max_datatypes", "incount", "count"].into_iter().find(|count| self.has(count));
                format!("*(int *){}", count.expect("an array of handles has a count"))
            }
        }
    }

    fn text(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        self.lengths.push(format!("size_t {name}_length"));
        let given = format!("{name}, {name}_length");
        // These arrays need not be valid on any rank but the root.
        let mut at_root = |kind: &str, value: String, free: &str| {
            let before = format!("{kind}{name}_ = is_root(*(int *)comm, *(int *)root) ? {value} : NULL");
            self.local(name, before, format!("{free}({name}_)"))
        };
        match (parameter.kind, parameter.is_array) {
            (Kind::Arguments, true) => {
                at_root("char ***", format!("lines_in({given}, *(int *)count)"), "free_lines")
            }
            (Kind::Arguments, false) => at_root("char **", format!("line_in({given}, 1)"), "free_texts"),
            (_, true) => at_root("char **", format!("texts_in({given}, *(int *)count)"), "free_texts"),
            _ if parameter.direction == Direction::In => {
                let trims_front =
                    !self.name().ends_with("_set_name") && self.name() != "MPI_Add_error_string";
                self.local(
                    name,
                    format!("char *{name}_ = text_in({given}, {trims_front})"),
                    format!("free({name}_)"),
                )
            }
            _ => self.local(
                name,
                format!("char {name}_[TEXT_ROOM]; *{name}_ = UNWRITTEN"),
                format!("text_out({given}, {name}_)"),
            ),
        }
    }

    /// A buffer under `mpi_f08`, which comes as a descriptor. Some calls want only its first address.
    fn array(&self, name: &str) -> String {
        let has_datatype = self.procedure.parameters().any(|it| it.kind == Kind::Handle("Datatype"));
        if has_datatype
            || self.procedure.function.chapter == POOL
            || ["MPI_Win_create", "MPI_Win_attach", "MPI_Get_address"].contains(&self.procedure.function.body)
        {
            format!("as_array({name})")
        } else {
            format!("as_buffer(((struct array *){name})->base)")
        }
    }

    /// The statements that make the call and leave its result in `code`.
    fn call(&self, arguments: &str) -> String {
        let (name, function) = (&self.callee, &self.procedure.function);
        let language = if self.procedure.has_narrow_addresses() { "FORTRAN_77" } else { "FORTRAN" };
        let call = format!("{name}({arguments})");
        match function.body {
            body if body.ends_with("_get_attr") => {
                format!("int code = get_attribute({name}, (MPI_Aint){arguments})")
            }
            body if ["_set_attr", "_create_keyval", "_create_errhandler", "Op_create"]
                .iter()
                .any(|end| body.ends_with(end)) =>
            {
                format!(
                    "campion_attributes_in({language});\n    int code = {call};\n    campion_attributes_in(C)"
                )
            }
            _ => format!("int code = {call}"),
        }
    }
}

/// The parameter list and the body. A `PMPI_` procedure calls the `PMPI_` function, so that a profiler
/// which replaces the names of both languages sees each call once. Open MPI's profilers expect that of all.
fn definition(procedure: &Procedure, prefix: &str) -> String {
    let prefix = if procedure.abi == Abi::OpenMpi { "P" } else { prefix };
    let (before, after, lengths) = Default::default();
    let callee = format!("{prefix}{}", procedure.function.name);
    let mut entry = Entry { procedure, callee, before, after, lengths };
    let arguments = procedure.function.parameters.iter().map(|it| entry.argument(it));
    let arguments = arguments.collect::<Vec<_>>().join(", ");
    let mut parameters: Vec<_> =
        procedure.parameters().map(|parameter| format!("void *{}", parameter.name)).collect();
    if !procedure.has_ierror() {
        let keyword = if procedure.function.returns.is_some() { "return " } else { "" };
        return format!("({}) {{\n    {keyword}{}({arguments});\n}}\n", parameters.join(", "), entry.callee);
    }
    parameters.push("int *ierror".into());
    parameters.append(&mut entry.lengths);
    let names = procedure.parameters().map(|it| it.name).collect::<Vec<_>>().join(", ");
    let body = match procedure.function.body {
        // These need a go-between for their callbacks, which `callbacks.c` has.
        "MPI_Grequest_start" => format!("    start_grequest({prefix}MPI_Grequest_start, {names}, ierror);"),
        "MPI_Register_datarep" => {
            format!("    register_datarep({prefix}MPI_Register_datarep_c, {names}, ierror, datarep_length);")
        }
        _ => format!(
            "{}    {};\n{}    if (ierror) *ierror = code;",
            entry.before,
            entry.call(&arguments),
            entry.after
        ),
    };
    format!("({}) {{\n{body}\n}}\n", parameters.join(", "))
}

/// The `BIND(C)` form of a procedure. It calls the usual one, which a profiler may have replaced.
fn bound(procedure: &Procedure, own: &str) -> String {
    let each = |text: fn(&Parameter) -> String| procedure.parameters().map(text).collect::<String>();
    let parameters = each(|it| format!("void *{}, ", it.name));
    let arguments = each(|&Parameter { name, kind, .. }| match kind {
        Kind::Buffer => format!("from_c({name}, &(struct array){{0}}), "),
        _ => format!("{name}, "),
    });
    format!(
        "\nvoid campion_{own}({parameters}int *ierror) {{
    extern void usual_{own}({parameters}int *ierror) __asm__({own:?});
    usual_{own}({arguments}ierror);\n}}\n"
    )
}

/// The source of all entry points, and aliases for those that would be the same as another.
pub fn all(abi: Abi) -> (String, Vec<Alias>) {
    let (mut source, mut aliases) = ("#include \"arrays.h\"\n".to_owned() + &types::sizers(), Vec::new());
    let mut known = HashMap::new();
    for procedure in Procedure::of_both_styles(abi) {
        for prefix in PREFIXES {
            let own = symbol(&format!("{prefix}{}", procedure.specific()));
            let define = |definition: &String| {
                let result = procedure.function.returns.map_or("void".into(), type_of);
                source += &format!("\n{result} {own}{definition}");
                own.clone()
            };
            let original = known.entry(definition(&procedure, prefix)).or_insert_with_key(define).clone();
            if procedure.keeps_array() {
                source += &bound(&procedure, &own);
            }
            if original != own {
                aliases.push((own, original));
            }
        }
    }
    (source, aliases)
}
