//! The C function behind each Fortran procedure.

use super::aliases::Alias;
use super::interfaces::lasts;
use super::{Procedure, Style, symbol};
use crate::c::type_of;
use std::collections::HashMap;
use table::{Direction, Kind, Parameter};

/// These are written by hand, in `callbacks.c`.
const BY_HAND: [&str; 2] = ["MPI_Grequest_start", "MPI_Register_datarep"];

/// One entry point, gathered argument by argument.
struct Entry<'a> {
    procedure: &'a Procedure,
    before: String,
    after: String,
    /// The hidden lengths of strings, which follow the other parameters.
    lengths: Vec<String>,
    /// Counts and datatypes that have been copied to locals, for a section to replace.
    replaced: Vec<&'static str>,
    has_sections: bool,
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

    fn argument(&mut self, at: usize, parameter: &Parameter) -> String {
        let &Parameter { name, direction, kind, is_array, .. } = parameter;
        let (is_input, is_narrow) = (direction == Direction::In, self.procedure.has_narrow_addresses());
        match kind {
            _ if self.procedure.omits(parameter) => "0".into(),
            _ if self.replaced.contains(&name) => format!("{name}_"),
            Kind::Buffer if self.procedure.style == Style::F08 => self.section(at, parameter),
            Kind::Buffer => format!("as_buffer({name})"),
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
            Kind::Handle("File") if is_input => format!("PMPI_File_f2c(*(int *){name})"),
            Kind::Handle("File") => {
                let before = format!("MPI_File {name}_ = PMPI_File_f2c(*(int *){name})");
                format!("&{}", self.local(name, before, format!("*(int *){name} = PMPI_File_c2f({name}_)")))
            }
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

    /// A buffer under `mpi_f08`, which comes as a descriptor.
    fn section(&mut self, at: usize, buffer: &Parameter) -> String {
        let (name, function) = (buffer.name, &self.procedure.function);
        let is_datatype = |parameter: &Parameter| parameter.kind == Kind::Handle("Datatype");
        if !function.parameters.iter().any(is_datatype) {
            return format!("as_buffer(((struct array *){name})->base)");
        }
        self.has_sections = true;
        let given = format!("&sections, {name}, {}", buffer.direction != Direction::In);
        // Elsewhere a count is for each rank, or one datatype serves two buffers.
        let stands_alone = ["point-to-point", "one-sided", "io"].contains(&function.chapter)
            || function.name.contains("cast");
        self.before += &match &function.parameters[at + 1..] {
            [count, datatype, ..]
                if stands_alone && count.name.ends_with("count") && is_datatype(datatype) =>
            {
                self.replaced.extend([count.name, datatype.name]);
                let (kind, count, datatype) = (type_of(count.kind), count.name, datatype.name);
                format!(
                    "    MPI_Count {count}_ = *({kind} *){count};
    MPI_Datatype {datatype}_ = *(int *){datatype};
    void *{name}_ = as_described({given}, &{count}_, &{datatype}_);\n"
                )
            }
            _ => format!("    void *{name}_ = as_copied({given});\n"),
        };
        format!("{name}_")
    }

    /// The statements that make the call and leave its result in `code`.
    fn call(&self, arguments: &str) -> String {
        let (name, function) = (self.name(), &self.procedure.function);
        let language = if self.procedure.has_narrow_addresses() { "FORTRAN_77" } else { "FORTRAN" };
        let call = format!("{name}({arguments})");
        match function.body {
            body if body.ends_with("_get_attr") => format!("int code = get_attribute({name}, {arguments})"),
            body if body.ends_with("_set_attr") || body.ends_with("_create_keyval") => {
                format!(
                    "campion_attributes_in({language});\n    int code = {call};\n    campion_attributes_in(C)"
                )
            }
            _ if !self.has_sections => format!("int code = {call}"),
            _ if self.has("request") && !name.contains("_init") => {
                format!("int code = finish_sections(&sections, {call}, request)")
            }
            _ if lasts(function) => format!(
                "int code = refuse_copies(&sections, {name:?});\n    code = finish_sections(&sections, code ? code : {call}, NULL)"
            ),
            _ => format!("int code = finish_sections(&sections, {call}, NULL)"),
        }
    }
}

/// The parameter list and the body.
fn definition(procedure: &Procedure) -> String {
    let (before, after) = Default::default();
    let mut entry =
        Entry { procedure, before, after, lengths: Vec::new(), replaced: Vec::new(), has_sections: false };
    let arguments = procedure.function.parameters.iter().enumerate().map(|(at, it)| entry.argument(at, it));
    let arguments = arguments.collect::<Vec<_>>().join(", ");
    let mut parameters: Vec<_> =
        procedure.parameters().map(|parameter| format!("void *{}", parameter.name)).collect();
    if !procedure.has_ierror() {
        let keyword = if procedure.function.returns.is_some() { "return " } else { "" };
        return format!("({}) {{\n    {keyword}{}({arguments});\n}}\n", parameters.join(", "), entry.name());
    }
    parameters.push("int *ierror".into());
    parameters.append(&mut entry.lengths);
    format!(
        "({}) {{\n{}{}    {};\n{}    if (ierror) *ierror = code;\n}}\n",
        parameters.join(", "),
        if entry.has_sections { "    struct sections sections = {0};\n" } else { "" },
        entry.before,
        entry.call(&arguments),
        entry.after,
    )
}

/// The source of all entry points, and aliases for those that would be the same as another.
pub fn all() -> (String, Vec<Alias>) {
    let (mut source, mut aliases) = ("#include \"runtime.h\"\n".to_owned(), Vec::new());
    let mut known = HashMap::new();
    for procedure in Procedure::all(Style::Classic).chain(Procedure::all(Style::F08)) {
        let own = symbol(&procedure.specific());
        let original = if BY_HAND.contains(&procedure.function.body) {
            symbol(procedure.function.body)
        } else {
            let define = |definition: &String| {
                source += &format!(
                    "\n{} {own}{definition}",
                    procedure.function.returns.map_or("void".into(), type_of)
                );
                own.clone()
            };
            known.entry(definition(&procedure)).or_insert_with_key(define).clone()
        };
        if original != own {
            aliases.push((own, original));
        }
    }
    (source, aliases)
}
