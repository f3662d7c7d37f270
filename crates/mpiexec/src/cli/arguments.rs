//! Turns `mpiexec`'s arguments into a job. No library for command lines knows the mixture of one
//! and two dashes, flags with two values, and `:` between programs that MPI scripts use.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use super::flags::{FLAGS, Flag};
use super::parser::{Command, Parser, split_assignment};
use super::{parameters, scope};
use crate::{Error, Result, refuse};

pub fn parse(arguments: Vec<OsString>) -> Result<Command> {
    let mut parser = Parser::default();
    for (variable, words) in parameters::from_environment() {
        parser.insert(words);
        parser.read_flags().map_err(|cause| Error(format!("{variable}: {cause}")))?;
    }
    parser.keep_as_defaults();
    parser.insert(arguments);
    loop {
        parser.read_flags()?;
        if let Some(command) = parser.instead {
            return Ok(command);
        }
        let end = parser.words.iter().position(|word| word == ":").unwrap_or(parser.words.len());
        if end == 0 {
            refuse!("no program to run; write `mpiexec -n 4 ./program`, or see `mpiexec --help`");
        }
        parser.program.command = parser.words.drain(..end).collect();
        parser.earlier.push((std::mem::take(&mut parser.program), std::mem::take(&mut parser.own)));
        if parser.words.pop_front().is_none() {
            let _ = std::io::stderr().write_all(parser.notes().as_bytes());
            let Parser { earlier, mut options, all, folder, defaults, rankfile, starter, .. } = parser;
            options.reach = starter.reach()?;
            let mut launch = scope::resolve(earlier, options, &all, folder, defaults);
            rankfile.map_or(Ok(()), |rankfile| rankfile.apply(&mut launch.programs))?;
            return Ok(Command::Run(Box::new(launch)));
        }
    }
}

impl Parser {
    fn read_flags(&mut self) -> Result<()> {
        while self.words.front().is_some_and(|word| word.as_bytes().starts_with(b"-")) {
            let word = self.words.pop_front().unwrap_or_default();
            if word == "--" {
                break;
            }
            let (typed, attached) =
                split_assignment(&word).map_or((&*word, None), |(flag, value)| (flag, Some(value)));
            let typed = typed.to_string_lossy();
            let (flag, attached) = match typed.strip_prefix("-n").filter(|count| count.parse::<u64>().is_ok())
            {
                Some(count) => (find("-n")?, Some(OsStr::new(count))),
                None => (find(&typed)?, attached),
            };
            if let Some(value) = attached {
                if flag.values.is_empty() {
                    refuse!("{typed} takes no value");
                }
                self.words.push_front(value.to_owned());
            }
            (self.flag, self.typed, self.has_attached) =
                (flag.names[0], typed.to_string(), attached.is_some());
            (flag.apply)(self).map_err(|cause| Error(format!("{typed}: {cause}")))?;
        }
        Ok(())
    }
}

/// One or two dashes make no difference.
fn find(typed: &str) -> Result<&'static Flag> {
    let same = |name: &&str| name.trim_start_matches('-') == typed.trim_start_matches('-');
    FLAGS.iter().find(|flag| flag.names.iter().any(same)).ok_or_else(|| {
        let nearest = settings::nearest(typed, FLAGS.iter().flat_map(|flag| flag.names.iter().copied()));
        Error(format!("there is no flag {typed}; the nearest is {nearest}, and `mpiexec --help` lists all"))
    })
}
