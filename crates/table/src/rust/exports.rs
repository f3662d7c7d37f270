//! The exported functions: each converts its arguments, calls its body and raises its error.
//!
//! Only the `PMPI_` name is defined here; the link step adds the `MPI_` name as an alias. The
//! exports are `extern "C"`, so a panic ends the process and never unwinds into the caller.

use super::traced::{converses, is_traced};
use crate::bodies::Bodies;
use crate::{Abi, Direction, Function, Kind, Parameter, functions};

const PRELUDE: &str = "
use capi::Handle;
use capi::abi::Kind;
use capi::args::{self, Argument};
use capi::handlers::Blame;
use capi::{attention, route, tracing};
use std::ffi::c_int;
";

pub fn all(abi: Abi, bodies: &Bodies) -> String {
    let exports = functions()
        .into_iter()
        .filter(|it| it.is_in(abi))
        .map(|it| export(abi, &it, bodies.of(&it), bodies.express(&it)));
    format!(
        "{PRELUDE}
        #[allow(unused_variables, clippy::all, clippy::undocumented_unsafe_blocks)]
        mod exports {{ use super::*;\n{}}}\n",
        exports.collect::<String>()
    )
}

fn is_wide(abi: Abi, kind: Kind) -> bool {
    match kind {
        Kind::Int | Kind::Logical | Kind::Index | Kind::Enum(_) | Kind::Triple => false,
        Kind::Handle(handle) => abi.has_wide(handle),
        _ => true,
    }
}

/// The type in the C signature, and the expression that makes it the same in every form and ABI.
fn raw(abi: Abi, parameter: &Parameter) -> (&'static str, String) {
    let &Parameter { name, direction, kind, is_array, large } = parameter;
    let wide = is_wide(abi, kind);
    let pointer = |wrapper: &str| ("usize", format!("args::{wrapper}({name})"));
    match kind {
        Kind::Buffer => pointer("Address"),
        Kind::Pointer if direction == Direction::In => pointer("Address"),
        Kind::Callback(callback) => {
            ("usize", format!("args::Callback::new({name}, {})", callback.ends_with("_c")))
        }
        Kind::String if is_array => pointer("RawStrings"),
        Kind::Arguments => pointer("RawStrings"),
        Kind::String => pointer("RawText"),
        Kind::Status if is_array => pointer("RawStatuses"),
        Kind::Status => pointer("RawStatus"),
        Kind::F08Status => ("usize", format!("args::RawArray({name}, false)")),
        _ if is_array => ("usize", format!("args::RawArray({name}, {wide})")),
        _ if direction != Direction::In => ("usize", format!("args::RawOut({name}, {wide})")),
        Kind::Handle(_) if wide => ("usize", format!("Handle::from_wide({name})")),
        Kind::Handle(_) => ("u32", format!("Handle({name})")),
        _ if wide => ("i64", name.to_owned()),
        _ if large.is_some() => ("c_int", format!("{name} as i64")),
        _ => ("c_int", name.to_owned()),
    }
}

/// The count that goes with a parameter, if that is the datatype of a message's buffer.
fn count_of(function: &Function, datatype: &str) -> Option<&'static str> {
    let is_message = |three: &&[Parameter]| {
        (three[0].kind, three[2].kind, three[2].name) == (Kind::Buffer, Kind::Handle("Datatype"), datatype)
            && three[1].name.ends_with("count")
    };
    function.parameters.windows(3).find(is_message).map(|three| three[1].name)
}

/// The object whose error handler hears of a failure: the first that has one.
fn blame(abi: Abi, function: &Function) -> String {
    let find = |kinds: &[&str], direction| {
        function.parameters.iter().find_map(|it| match it.kind {
            Kind::Handle(kind) if kinds.contains(&kind) && it.direction == direction => Some((kind, it)),
            _ => None,
        })
    };
    if let (Some((kind, _)), Some((_, given))) =
        (find(&["Comm", "Session"], Direction::Out), find(&["Errhandler"], Direction::In))
    {
        return format!("Blame::given(Kind::{kind}, {})", raw(abi, given).1);
    }
    let of = |parameter: &Parameter| match (parameter.kind, parameter.direction) {
        (
            Kind::Handle(kind @ ("Comm" | "Win" | "File" | "Session" | "Group" | "Request" | "Message")),
            direction,
        ) if direction != Direction::Out && !parameter.is_array => {
            let read = if direction == Direction::InOut { ".handle()" } else { "" };
            Some(format!("Blame::Object(Kind::{kind}, {}{read})", raw(abi, parameter).1))
        }
        _ => None,
    };
    // A group stands in for its session only when there is nothing else.
    let mut parameters = function.parameters.clone();
    parameters.sort_by_key(|parameter| parameter.kind == Kind::Handle("Group"));
    match parameters.iter().find_map(of) {
        _ if function.chapter == "tools" => "Blame::Nobody".into(),
        Some(blame) => blame,
        None if function.chapter == "io" => "Blame::Object(Kind::File, capi::ABI.MPI_FILE_NULL)".into(),
        None => "Blame::Process".into(),
    }
}

/// `express` is a quick try that goes before the body; see `capi::p2p::express`.
fn export(abi: Abi, function: &Function, body: Option<String>, express: Option<String>) -> String {
    let name = &function.name;
    let each = |text: &dyn Fn(&str, &str, String) -> String| -> String {
        let one = |parameter: &Parameter| {
            let (c_type, value) = raw(abi, parameter);
            text(parameter.name, c_type, value)
        };
        function.parameters.iter().map(one).collect()
    };
    let signature = each(&|name, c_type, _| format!("{name}: {c_type}, "));
    let blame = blame(abi, function);
    let is_comm = |it: &&Parameter| it.kind == Kind::Handle("Comm") && it.direction == Direction::In;
    let comm = function.parameters.iter().find(is_comm);
    let comm = comm.map_or("capi::ABI.MPI_COMM_NULL".to_owned(), |comm| raw(abi, comm).1);
    let (result, code) = match (function.returns, body) {
        (Some(kind), body) => {
            let arguments = each(&|_, _, value| value + ", ");
            let first = if let Kind::Handle(kind) = kind { format!("Kind::{kind}, ") } else { String::new() };
            let call =
                format!("{}({first}{arguments})", body.unwrap_or_else(|| panic!("{name} needs a body")));
            match kind {
                Kind::Handle(_) if is_wide(abi, kind) => ("usize", call + ".to_wide()"),
                Kind::Handle(_) => ("u32", call + ".0"),
                Kind::Double => ("f64", call),
                Kind::Aint => ("i64", call),
                _ => ("c_int", call),
            }
        }
        (None, None) => ("c_int", format!("route::raise(capi::errors::unsupported(), {name:?}, {blame})")),
        (None, Some(body)) => {
            let arguments = each(&|name, _, value| {
                let value = match count_of(function, name) {
                    Some(count) => format!("args::type_of_items({value}, {count} == 0)"),
                    None => value,
                };
                format!(
                    "\n    match Argument::take({value}, {name:?}) {{ Ok(it) => it, Err(it) => break 'call it }},"
                )
            });
            let is_new_comm = |it: &&Parameter| {
                (it.kind, it.direction, it.is_array) == (Kind::Handle("Comm"), Direction::Out, false)
            };
            let clear = function.parameters.iter().find(is_new_comm);
            let clear = clear.map(|it| format!("{}.clear_comm({comm});", raw(abi, it).1)).unwrap_or_default();
            let label = if function.parameters.is_empty() { "" } else { "'call: " };
            let call = format!("match {body}({arguments}) {{ Ok(()) => return 0, Err(it) => it }}");
            (
                "c_int",
                format!(
                    "let failure = {label}{{ {call} }};\n  {clear} route::raise(failure, {name:?}, {blame})"
                ),
            )
        }
    };
    let define = |prefix: &str, code: &str| {
        format!(
            "#[allow(unused_unsafe, non_snake_case)] pub unsafe extern \"C\" fn {prefix}{name}({signature}) -> {result} {{ unsafe {{\n  {code}\n}} }}\n"
        )
    };
    let values = each(&|_, _, value| value.replace("from_wide", "guess") + ", ");
    let names = each(&|name, _, _| format!("{name}, "));
    // Each layer ends in a jump to the next, so none saves a register for another's sake.
    let general = format!("{}{name}", if express.is_some() { "general_" } else { "P" });
    let object = function.parameters.iter().find_map(|it| match (it.kind, it.direction) {
        (Kind::Handle(kind @ ("Comm" | "Win" | "File")), Direction::In) => Some((kind, raw(abi, it).1)),
        _ => None,
    });
    let (kind, object) = object.unwrap_or(("Comm", comm));
    let record =
        format!("let _call = tracing::enter({:?}, Kind::{kind}, {object});", name.trim_end_matches("_c"));
    let record = if is_traced(function) { &record } else { "" };
    let converse = if converses(function) { "capi::converse();" } else { "" };
    let attended =
        format!("let _attention = attention::Attention::begin(); {record} {converse} {general}({names})");
    let mut inner = format!("#[cold] #[inline(never)] {}", define("attended_", &attended));
    let mut code = format!("if attention::is_due() {{ return attended_{name}({names}); }}\n  {code}");
    if let Some(express) = express {
        inner += &format!("#[inline(never)] {}", define("general_", &code));
        code = format!("if {express}({values}).is_some() {{ 0 }} else {{ general_{name}({names}) }}");
    }
    format!("{inner}#[unsafe(no_mangle)] {}", define("P", &code))
}
