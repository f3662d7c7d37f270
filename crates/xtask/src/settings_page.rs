//! `docs/reference/settings.md`, from the table of settings.

use settings::{Kind, Setting};

fn row(setting: &&Setting) -> String {
    let values = match setting.kind {
        Kind::Switch => "`0`, `1`".to_owned(),
        Kind::Number => "A number".to_owned(),
        Kind::Choice(words) => format!("`{}`", words.join("`, `")),
        Kind::Text => "Text".to_owned(),
    };
    let default =
        if setting.default.is_empty() { "none".to_owned() } else { format!("`{}`", setting.default) };
    format!("| `{}` | {values} | {default} | {} |\n", setting.name, setting.about)
}

pub fn page() -> String {
    let rows: String = settings::ALL.iter().map(row).collect();
    let agreed = settings::AGREED.map(|setting| format!("`{}`", setting.name)).join(", ");
    format!(
        "# Settings and limits

`make coverage` generates this page.

Settings are environment variables, and `mpiexec` passes them to every rank. `campion info` shows the values in force. \
A number may end in `K`, `M` or `G`. A value that makes no sense stops the job at its start, and a misspelt name gets a warning.

All ranks of a job must agree on {agreed}; if they do not, the job ends in `MPI_Init` and names the setting. \
Jobs that spawn or connect must agree on `CAMPION_CHECK`, or that call fails. \
A setting that `mpiexec` itself reads comes from its environment, or from a flag that gives it to all programs.

| Setting | Values | Default | Meaning |
|---|---|---|---|
{rows}
## Limits

| What | Limit |
|---|---|
| Tags | 2^31 − 1 |
| Bytes in a message | 2^63 − 1 |
| Communicators alive in a process | 4 million |
| Handles of one kind | 16 million |
| Ranks on one host | 4,096 |
| Bytes that `MPIX_Mpeek` reads | 256 |

Limits on datatypes, hostfiles and networks are on their own pages.
"
    )
}
