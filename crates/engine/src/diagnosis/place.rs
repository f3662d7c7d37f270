//! Where in the program this thread has called the library.

/// The starts of the names of functions that are not the program's own.
const LIBRARY: [&str; 9] =
    ["campion", "std::", "core::", "alloc::", "MPI_", "PMPI_", "MPIX_", "PMPIX_", "unknown>"];

/// " at ring.c:12" where there is debug information, else " in main", else nothing. It takes a while.
pub fn place() -> String {
    let is_programs = !std::thread::current().name().is_some_and(|name| name.starts_with("campion"));
    is_programs
        .then(|| innermost_caller(&std::backtrace::Backtrace::force_capture().to_string()))
        .flatten()
        .unwrap_or_default()
}

fn innermost_caller(backtrace: &str) -> Option<String> {
    let mut lines = backtrace.lines().map(str::trim).peekable();
    while let Some(line) = lines.next() {
        let function = line.split_once(": ").map_or(line, |(_, function)| function);
        let source = lines.next_if(|line| line.starts_with("at ")).map(|line| &line["at ".len()..]);
        let name = function.trim_start_matches(['<', '&']);
        let is_binding = source.is_none() && ["mpi_", "pmpi_", "__mpi"].iter().any(|it| name.starts_with(it));
        let is_ours = LIBRARY.iter().any(|it| name.starts_with(it)) || name.contains(" as campion");
        if is_binding || is_ours || source.is_some_and(|source| source.starts_with("/rustc/")) {
            continue;
        }
        return Some(source.map_or_else(
            || format!(" in {function}"),
            |source| {
                let file = source.rsplit('/').next().unwrap_or(source);
                format!(" at {}", file.splitn(3, ':').take(2).collect::<Vec<_>>().join(":"))
            },
        ));
    }
    None
}
