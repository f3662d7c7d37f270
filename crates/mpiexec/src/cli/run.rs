//! The command line of `campion run`.

use std::collections::VecDeque;
use std::ffi::OsString;

use super::parser::{split_assignment, timeout};
use crate::runner::{MAX_RETRIES, Wishes};
use crate::{Error, Result, refuse};

pub const USAGE: &str = "campion run [-j WORKERS] [--results FOLDER] [--resume] [--retries COUNT] \
                         [--time-limit SECONDS] [mpiexec's flags] FILE";

/// Also gives the flags that are `mpiexec`'s.
pub fn parse(arguments: &[OsString]) -> Result<(Wishes, Vec<OsString>)> {
    let (mut words, mut others) = (VecDeque::from(arguments.to_vec()), Vec::new());
    let wants_help = arguments.iter().any(|word| word == "--help" || word == "-h");
    words.extend(wants_help.then(|| "-".into()));
    let Some(file) = words.pop_back().filter(|it| it == "-" || !it.as_encoded_bytes().starts_with(b"-"))
    else {
        refuse!("name a file of commands last, or - for standard input: `{USAGE}`");
    };
    let folder = "campion-results".into();
    let mut wishes = Wishes { file: file.into(), folder, resumes: false, retries: 0, time_limit: None };
    while let Some(word) = words.pop_front() {
        let (flag, attached) =
            split_assignment(&word).map_or((&*word, None), |(flag, value)| (flag, Some(value)));
        let flag = flag.to_string_lossy();
        let mut value = || {
            let missing = || Error(format!("{flag} needs a value, and the file of commands comes last"));
            attached.map(OsString::from).or_else(|| words.pop_front()).ok_or_else(missing)
        };
        match &*flag {
            "--resume" => wishes.resumes = true,
            "--results" => wishes.folder = value()?.into(),
            "--time-limit" => wishes.time_limit = timeout(&value()?.to_string_lossy())?,
            "--retries" => match value()?.to_string_lossy().parse() {
                Ok(count @ ..=MAX_RETRIES) => wishes.retries = count,
                _ => refuse!("--retries takes a whole number from 0 to {MAX_RETRIES}"),
            },
            "-j" | "--jobs" => others.extend(["-n".into(), value()?]),
            _ => match flag.strip_prefix("-j").filter(|count| count.parse::<u32>().is_ok()) {
                Some(count) => others.extend(["-n".into(), count.into()]),
                None => others.push(word.clone()),
            },
        }
    }
    Ok((wishes, others))
}
