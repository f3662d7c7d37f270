//! The state of reading `mpiexec`'s arguments, and what a flag can do with it.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::scope::{Own, Variables};
use super::starter::Starter;
use crate::plan::{Launch, Options, Program, Rankfile, hostfile};
use crate::{Error, Result, refuse};

pub enum Command {
    Run(Box<Launch>),
    Help,
    Version,
}

/// What the flags so far have said.
#[derive(Default)]
pub struct Parser {
    pub(super) words: VecDeque<OsString>,
    /// The program whose flags are being read.
    pub program: Program,
    pub own: Own,
    pub(super) earlier: Vec<(Program, Own)>,
    pub options: Options,
    /// For all programs.
    pub all: Variables,
    pub folder: Option<PathBuf>,
    pub rankfile: Option<Rankfile>,
    pub starter: Starter,
    /// What holds if no flag says otherwise.
    pub defaults: Own,
    /// For each reason, what has been ignored for it.
    notes: Vec<(&'static str, Vec<String>)>,
    pub is_quiet: bool,
    /// What to do in place of running a job.
    pub instead: Option<Command>,
    read_a_file: bool,
    /// The first name of the flag that is being read.
    pub(super) flag: &'static str,
    pub(super) typed: String,
    /// Whether a value came after `=`.
    pub(super) has_attached: bool,
    /// By flag and variable, what holds for the whole job, and at which program it was said.
    said: HashMap<(&'static str, OsString), (usize, OsString)>,
}

impl Parser {
    /// Lets later flags overrule those that have been read.
    pub fn keep_as_defaults(&mut self) {
        self.defaults.mapping = std::mem::take(&mut self.own).mapping;
        // A setting of Campion's own stands above another library's variable.
        self.all.values.retain(|(name, _)| std::env::var_os(name).is_none());
        self.said.clear();
    }

    pub fn is_at_first_program(&self) -> bool {
        self.earlier.is_empty()
    }

    /// Reads these words next.
    pub fn insert(&mut self, words: Vec<OsString>) {
        words.into_iter().rev().for_each(|word| self.words.push_front(word));
    }

    /// Passes over the flag, with so many values or with the one that is attached.
    pub fn ignore(&mut self, values: usize, reason: &'static str) -> Result<()> {
        for _ in 0..values.max(std::mem::take(&mut self.has_attached).into()) {
            self.value()?;
        }
        self.note(self.typed.clone(), reason);
        Ok(())
    }

    pub fn note(&mut self, ignored: String, reason: &'static str) {
        match self.notes.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, all)) if all.contains(&ignored) => {}
            Some((_, all)) => all.push(ignored),
            None => self.notes.push((reason, vec![ignored])),
        }
    }

    /// A line for each reason.
    pub fn notes(&self) -> String {
        let line = |(reason, ignored): &(&str, Vec<String>)| {
            format!("mpiexec: warning: ignoring {}: {reason}\n", ignored.join(", "))
        };
        self.notes.iter().filter(|_| !self.is_quiet).map(line).collect()
    }

    /// The flag's next value.
    pub fn value(&mut self) -> Result<OsString> {
        self.has_attached = false;
        self.words.pop_front().ok_or_else(|| Error("a value is missing; see `mpiexec --help`".to_owned()))
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(self.value()?.to_string_lossy().into_owned())
    }

    /// The next value of a flag that holds for the whole job.
    pub fn job_value(&mut self) -> Result<OsString> {
        let value = self.value()?;
        self.check_agreement(OsStr::new(""), &value).map(|()| value)
    }

    pub fn job_text(&mut self) -> Result<String> {
        Ok(self.job_value()?.to_string_lossy().into_owned())
    }

    /// Refuses a value for the whole job if another program has given a different one.
    pub fn check_agreement(&mut self, variable: &OsStr, value: &OsStr) -> Result<()> {
        let program = self.earlier.len();
        match self.said.insert((self.flag, variable.into()), (program, value.into())) {
            Some((other, earlier)) if other != program && earlier != value => {
                let remedy = if variable.is_empty() { "give it once" } else { "use -env for each" };
                refuse!("it holds for all programs, but one has {earlier:?} and another {value:?}; {remedy}")
            }
            _ => Ok(()),
        }
    }

    /// `NAME=VALUE`, or a bare `NAME`.
    pub fn variable(&mut self) -> Result<(OsString, Option<OsString>)> {
        let word = self.value()?;
        match split_assignment(&word) {
            _ if matches!(word.as_bytes(), [] | [b'=' | b'-', ..]) => {
                refuse!("{word:?} is not a variable's name")
            }
            Some((name, value)) => Ok((name.into(), Some(value.into()))),
            None => Ok((word, None)),
        }
    }

    /// Sets one of Campion's settings for this program, and for those that have no value of their own.
    pub fn set(&mut self, setting: &settings::Setting, value: impl Into<OsString>) {
        let pair = (setting.name.into(), value.into());
        if self.is_at_first_program() || self.all.values.iter().all(|(name, _)| name != setting.name) {
            self.all.values.push(pair.clone());
        }
        self.own.variables.values.push(pair);
    }

    /// Reads on in a file that has a program, with its flags, on each line.
    pub fn include(&mut self, path: &Path) -> Result<()> {
        if std::mem::replace(&mut self.read_a_file, true) || !self.words.is_empty() {
            refuse!("it must come last, and only once");
        }
        for (number, line) in (1..).zip(hostfile::read_text(path)?.replace("\\\n", " ").lines()) {
            let Some(words) = shlex::split(line) else {
                refuse!("{}: line {number}: a quote is not closed", path.display());
            };
            if !words.is_empty() && self.words.back().is_some_and(|last| last != ":") {
                self.words.push_back(":".into());
            }
            self.words.extend(words.into_iter().map(Into::into));
        }
        Ok(())
    }
}

pub(super) fn split_assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let bytes = word.as_bytes();
    let sign = bytes.iter().position(|&byte| byte == b'=')?;
    Some((OsStr::from_bytes(&bytes[..sign]), OsStr::from_bytes(&bytes[sign + 1..])))
}

/// As in other launchers, 0 and -1 mean no limit. Hours and minutes may come first, before colons.
pub fn timeout(text: &str) -> Result<Option<Duration>> {
    let seconds =
        text.split(':').try_fold(0.0, |sum, part| part.trim().parse().map(|part: f64| sum * 60.0 + part));
    match seconds.map(|seconds| (seconds, Duration::try_from_secs_f64(seconds))) {
        Ok((0.0 | -1.0, _)) => Ok(None),
        Ok((_, Ok(limit))) => Ok(Some(limit)),
        _ => refuse!("{text:?} is not a number of seconds"),
    }
}
