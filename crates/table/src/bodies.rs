//! Finds out which functions have a body, by reading the source of the `capi` crate.

use crate::Function;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const EXPRESS: &str = "_express";

/// The module that holds each `fn MPI_…` and `fn MPIX_…`.
pub struct Bodies(BTreeMap<String, String>);

/// The folder that is searched.
pub fn folder() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs the generators");
    Path::new(&package).join("../capi/src")
}

impl Bodies {
    pub fn find() -> Self {
        let mut bodies = Self(BTreeMap::new());
        bodies.search(&folder(), "capi");
        let functions = crate::functions();
        for (name, module) in &bodies.0 {
            let name = name.trim_end_matches(EXPRESS);
            assert!(functions.iter().any(|it| it.name == name), "{module}::{name} is not in the table");
        }
        bodies
    }

    fn search(&mut self, folder: &Path, module: &str) {
        for entry in fs::read_dir(folder).expect("capi's source is readable") {
            let path = entry.expect("capi's source is readable").path();
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let module = if stem == "mod" { module.to_owned() } else { format!("{module}::{stem}") };
            if path.is_dir() {
                self.search(&path, &module);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.read(&fs::read_to_string(&path).expect("capi's source is readable"), &module);
            }
        }
    }

    fn read(&mut self, source: &str, module: &str) {
        for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for (at, _) in line.match_indices("fn MPI") {
                let name: String =
                    line[at + 3..].chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
                if let Some(other) = self.0.insert(name.clone(), module.to_owned()) {
                    panic!("{name} has two bodies, in {other} and in {module}");
                }
            }
        }
    }

    /// The Rust path of the quick try that goes before the body, if there is one.
    pub fn express(&self, function: &Function) -> Option<String> {
        let name = format!("{}{EXPRESS}", function.body);
        Some(format!("{}::{name}", self.0.get(&name)?))
    }

    /// The Rust path of the body that serves `function`.
    pub fn of(&self, function: &Function) -> Option<String> {
        [&function.name, function.body]
            .into_iter()
            .find_map(|name| Some(format!("{}::{name}", self.0.get(name)?)))
    }
}
