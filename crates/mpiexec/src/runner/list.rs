//! The user's file: a command on each line.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::plan::hostfile::read_text;
use crate::{Error, Result, refuse};

/// Linux takes no longer argument, and the shell gets the command as one.
const MAX_BYTES: usize = (128 << 10) - 1;
const MAX_COMMANDS: usize = 2_000_000;

#[derive(Serialize, Deserialize)]
pub struct Command {
    pub line: u64,
    /// It names the output files.
    pub number: u64,
    pub text: String,
}

pub fn read(path: &Path) -> Result<Vec<Command>> {
    let text = read_text(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })?;
    parse(&text).map_err(|cause| Error(format!("{}: {cause}", path.display())))
}

pub fn parse(text: &str) -> Result<Vec<Command>> {
    let mut commands = Vec::new();
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        if text.is_empty() || text.starts_with('#') {
            continue;
        } else if text.contains(char::REPLACEMENT_CHARACTER) {
            refuse!("line {line} is not UTF-8 text; save the file as UTF-8");
        } else if text.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            refuse!("line {line} ends in a backslash, but each line is a command of its own; join the lines");
        } else if text.len() > MAX_BYTES {
            refuse!("line {line} is over the limit of {MAX_BYTES} bytes; put it in a script");
        } else if commands.len() == MAX_COMMANDS {
            refuse!("it has over {MAX_COMMANDS} commands; split it, or put several on a line");
        }
        commands.push(Command { line, number: line, text: text.to_owned() });
    }
    if commands.is_empty() {
        refuse!("it has no command; write one on each line");
    }
    Ok(commands)
}
