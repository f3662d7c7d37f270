//! What the Makefile runs: installs Campion, and writes the pages that are made from the table.
#![forbid(unsafe_code)]

mod attributes;
mod c;
mod coverage;
mod cxx;
mod fortran;
mod install;
mod link;
mod loader;
mod settings_page;
mod steps;
mod target;

use anyhow::{Result, bail};
use std::path::PathBuf;
use std::process::ExitCode;
use steps::{workspace, write};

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
        .map(|(name, text)| (workspace().join(format!("docs/reference/{name}.md")), text))
}
