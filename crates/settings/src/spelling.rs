//! Names that were probably meant to be others.

use std::ffi::OsString;

use crate::ALL;

/// A warning for each variable that looks like a setting and is none.
pub fn misspellings(variables: impl Iterator<Item = OsString>) -> Vec<String> {
    let known = || ALL.iter().map(|setting| setting.name);
    let warning = |name: String| {
        let upper = name.to_ascii_uppercase();
        (upper.starts_with("CAMPION_") && !known().any(|known| known == name)).then(|| {
            format!("{name} is not a setting and has no effect; the nearest is {}", nearest(&upper, known()))
        })
    };
    variables.flat_map(OsString::into_string).filter_map(warning).collect()
}

/// The name that takes the fewest edits to reach.
pub fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    names.min_by_key(|name| strsim::osa_distance(typed, name)).unwrap_or_default()
}
