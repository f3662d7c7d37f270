//! What the Makefile runs: installs Campion, and writes the pages that are made from the table.
#![forbid(unsafe_code)]

mod c;
mod coverage;
mod fortran;
mod install;
mod link;
mod loader;
mod settings_page;

use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> ExitCode {
    perform()
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn perform() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["install", prefix, profile, abis] => install::Install::new(prefix, profile, abis)?.run(),
        ["coverage"] => generated_pages().iter().try_for_each(|(path, text)| write(path, text).map(drop)),
        _ => bail!("usage: xtask install PREFIX PROFILE ABIS, or xtask coverage"),
    }
}

fn generated_pages() -> [(PathBuf, String); 2] {
    [("coverage", coverage::page()), ("settings", settings_page::page())]
        .map(|(name, text)| (workspace().join(format!("docs/{name}.md")), text))
}

fn workspace() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).join("../..")
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}; is it installed?"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Writes a file, and says whether it changed. One that did not keeps its time, so that nothing
/// made from it is made again.
fn write(path: &Path, text: &str) -> Result<bool> {
    let is_new = !std::fs::read_to_string(path).is_ok_and(|old| old == text);
    if is_new {
        let failed = || format!("cannot write {}", path.display());
        std::fs::create_dir_all(path.parent().with_context(failed)?).with_context(failed)?;
        std::fs::write(path, text).with_context(failed)?;
    }
    Ok(is_new)
}

/// Whether `product` is missing, or older than one of its `sources`.
fn is_stale(product: &Path, sources: &[&Path]) -> bool {
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    time(product).is_none_or(|made| sources.iter().any(|source| time(source) > Some(made)))
}
