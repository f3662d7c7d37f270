//! `docs/reference/coverage.md`: which functions have a body.

use table::bodies::Bodies;

fn is_for_gpus(function: &table::Function) -> bool {
    function.name.ends_with("_enqueue")
}

pub fn page() -> String {
    let (bodies, functions) = (Bodies::find(), table::functions());
    let mut page = String::from(
        "# Coverage of MPI 5.0\n\n\
        `make coverage` writes this page. Each C library exports every function of the standard. One that is\n\
        listed as missing returns `MPI_ERR_UNSUPPORTED_OPERATION` and names itself. A large-count form is\n\
        counted as a function of its own.\n\n\
        | Chapter | Functions | Implemented | Missing |\n|---|---|---|---|\n",
    );
    for chapter in table::chapters() {
        let all = functions.iter().filter(|function| function.chapter == chapter && !is_for_gpus(function));
        let missing: Vec<_> =
            all.clone().filter(|it| bodies.of(it).is_none()).map(|it| format!("`{}`", it.name)).collect();
        let count = all.count();
        page += &format!("| {chapter} | {count} | {} | {} |\n", count - missing.len(), missing.join(", "));
    }
    page += "\nMPICH's extensions for GPU streams are not part of MPI 5.0, and are not built. These are exported so that \
        programs load, and return `MPI_ERR_UNSUPPORTED_OPERATION`:\n\n";
    page.extend(functions.iter().filter(|it| is_for_gpus(it)).map(|it| format!("- `{}`\n", it.name)));
    page
}
