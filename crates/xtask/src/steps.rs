//! What the steps of a build share: running a tool, and making a file only when it is out of date.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn workspace() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).join("../..")
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}; is it installed?"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Writes a file, and says whether it changed. One that did not keeps its time, so that nothing
/// made from it is made again.
pub(crate) fn write(path: &Path, text: &str) -> Result<bool> {
    let is_new = !std::fs::read_to_string(path).is_ok_and(|old| old == text);
    if is_new {
        let failed = || format!("cannot write {}", path.display());
        std::fs::create_dir_all(path.parent().with_context(failed)?).with_context(failed)?;
        std::fs::write(path, text).with_context(failed)?;
    }
    Ok(is_new)
}

/// Whether `product` is missing, or older than one of its `sources`.
pub(crate) fn is_stale(product: &Path, sources: &[&Path]) -> bool {
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    time(product).is_none_or(|made| sources.iter().any(|source| time(source) > Some(made)))
}
