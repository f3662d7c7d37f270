//! `docs/coverage.md`: which functions have a body.

use table::bodies::Bodies;

pub fn page() -> String {
    let (bodies, functions) = (Bodies::find(), table::functions());
    let mut page = String::from(
        "# Coverage of MPI 5.0\n\n\
        `make coverage` writes this page. Both C libraries export every function of the standard. One that is\n\
        listed as missing returns `MPI_ERR_UNSUPPORTED_OPERATION` and names itself. A large-count form is\n\
        counted as a function of its own.\n\n\
        | Chapter | Functions | Implemented | Missing |\n|---|---|---|---|\n",
    );
    for chapter in table::chapters() {
        let all = functions.iter().filter(|function| function.chapter == chapter);
        let missing: Vec<_> =
            all.clone().filter(|it| bodies.of(it).is_none()).map(|it| format!("`{}`", it.name)).collect();
        let count = all.count();
        page += &format!("| {chapter} | {count} | {} | {} |\n", count - missing.len(), missing.join(", "));
    }
    page
}
