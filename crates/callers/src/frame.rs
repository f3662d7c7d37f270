//! One function of a stack, by name.

use std::fmt;

/// Whose code a frame is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The executable's, or that of a Python file that is not installed.
    Program,
    Library,
}

#[derive(Debug, Clone)]
pub struct Frame {
    /// Demangled, without parameters. It is empty if the file has been stripped.
    pub function: String,
    /// The path of the source, and the line, if there is debug information.
    pub source: Option<(String, u32)>,
    /// The path of the executable, shared library or Python file.
    pub module: String,
    pub owner: Owner,
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Frame {
    /// Such as "ring.c:12".
    pub fn line(&self) -> Option<String> {
        let (path, line) = self.source.as_ref()?;
        let name = file_name(path);
        // These names say nothing without their folder.
        let folder = path.rsplit('/').nth(1).filter(|_| ["__init__.py", "mod.rs"].contains(&name));
        Some(folder.map_or_else(|| format!("{name}:{line}"), |folder| format!("{folder}/{name}:{line}")))
    }

    /// The function, or else its module.
    pub(crate) fn name(&self) -> &str {
        if self.function.is_empty() { file_name(&self.module) } else { &self.function }
    }
}

/// Such as "main at ring.c:12" or "VecNorm in libpetsc.so".
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line() {
            Some(line) => write!(out, "{} at {line}", self.name()),
            None if self.function.is_empty() => write!(out, "a function in {}", self.name()),
            None if self.owner == Owner::Program => out.write_str(&self.function),
            None => write!(out, "{} in {}", self.function, file_name(&self.module)),
        }
    }
}
