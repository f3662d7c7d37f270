//! The flags that set variables.

use std::ffi::OsString;

use super::parser::Parser;
use super::scope::Variables;
use crate::Result;
use crate::plan::is_named;

/// Open MPI's flags hold for all programs before the first, and after a `:` for that one.
fn scope(parser: &mut Parser) -> &mut Variables {
    if parser.is_at_first_program() { &mut parser.all } else { &mut parser.own.variables }
}

/// `NAME=VALUE`, or the two as separate words.
pub fn assignment(parser: &mut Parser) -> Result<(OsString, OsString)> {
    let (name, value) = parser.variable()?;
    Ok((name, value.map_or_else(|| parser.value(), Ok)?))
}

pub fn set_for_all(parser: &mut Parser) -> Result<()> {
    let (name, value) = assignment(parser)?;
    parser.check_agreement(&name, &value)?;
    parser.all.values.push((name, value));
    Ok(())
}

/// Scripts name variables that may be unset; those stay unset.
pub fn pass_on(parser: &mut Parser) -> Result<()> {
    let (name, value) = parser.variable()?;
    let pairs: Vec<_> = match value {
        Some(value) => vec![(name, value)],
        None => {
            std::env::vars_os().filter(|(variable, _)| is_named(variable, &name.to_string_lossy())).collect()
        }
    };
    scope(parser).values.extend(pairs);
    Ok(())
}

/// Adds to the list in `NAME` or `NAME[SEPARATOR]`.
pub fn extend(parser: &mut Parser, name: &str, value: OsString, is_in_front: bool) {
    let (name, separator) =
        name.strip_suffix(']').and_then(|rest| rest.split_once('[')).unwrap_or((name, ":"));
    let given =
        parser.all.values.iter().chain(&parser.own.variables.values).rfind(|(known, _)| known == name);
    let old =
        given.map(|(_, old)| old.clone()).or_else(|| std::env::var_os(name)).filter(|old| !old.is_empty());
    let mut parts = Vec::from_iter(old);
    parts.insert(if is_in_front { 0 } else { parts.len() }, value);
    scope(parser).values.push((name.into(), parts.join(std::ffi::OsStr::new(separator))));
}
