//! Where the ranks' output goes, and what the launcher shows of its own.

#[derive(Debug, Clone, Default)]
pub struct Streams {
    /// A pattern to put in front of each line.
    pub label: Option<String>,
    pub has_dates: bool,
    /// Patterns for the files that take standard output and standard error.
    pub files: [Option<String>; 2],
    /// Whether what goes to a file is shown too.
    pub shows_files: bool,
    pub merges_errors: bool,
    /// The one rank whose output is kept.
    pub only_from: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Shows {
    pub hosts: bool,
    pub map: bool,
    pub bindings: bool,
    pub exits: bool,
}
