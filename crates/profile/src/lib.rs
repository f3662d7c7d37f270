//! Turns the journals of a job's ranks into a trace, a profile and a report.
//!
//! A [`Collector`] puts journals on disk as they come, and goes through them one at a time when the
//! job has ended. So its memory does not grow with the number of events.
#![forbid(unsafe_code)]

mod causality;
mod clock;
mod page;
mod run;
mod spool;
mod tables;
mod tally;
mod target;
mod terminal;
mod trace;
mod words;

use std::path::PathBuf;

pub use clock::Soundings;
pub use run::{Rank, Run};
use spool::Spool;
use tally::Profile;
use target::Target;
pub use words::visible;

/// What the user has asked to see.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wishes {
    pub trace: Option<PathBuf>,
    pub profile: bool,
    pub report: Option<PathBuf>,
}

pub struct Collector {
    trace: Option<Target>,
    profile: bool,
    report: Option<Target>,
    spool: Spool,
}

/// What there is to tell the user at the end.
#[derive(Default)]
pub struct Results {
    pub profile: Option<String>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl Collector {
    /// Opens the files, so that one that cannot be written is known before the job starts.
    pub fn open(wishes: &Wishes) -> Result<Self, String> {
        let trace = wishes.trace.as_deref().map(|path| Target::open("--trace", path)).transpose()?;
        let report = wishes.report.as_deref().map(|path| Target::open("--report", path)).transpose()?;
        if trace.as_ref().zip(report.as_ref()).is_some_and(|(trace, report)| trace.is_same_file(report)) {
            return Err("--trace and --report name the same file; give each its own".to_owned());
        }
        Ok(Self { trace, profile: wishes.profile, report, spool: Spool::new()? })
    }

    /// Takes the next piece of a rank's journal: first its contents, then its records. `rank` is its
    /// place in [`Run::ranks`].
    pub fn add(&mut self, rank: usize, piece: &[u8]) {
        self.spool.add(rank, piece);
    }

    /// `interrupted` is asked now and then, and ends the trace early.
    pub fn finish(mut self, run: &Run, interrupted: impl FnMut() -> bool) -> Results {
        let mut results = Results { errors: Vec::from_iter(self.spool.failure.take()), ..Results::default() };
        let profile = Profile::of(run, &self.spool);
        results.warnings.extend(profile.gap());
        results.warnings.extend(profile.omissions.iter().map(|&text| text.to_owned()));
        results.profile = self.profile.then(|| terminal::text(&profile, run));
        if let Some(report) = self.report {
            results
                .errors
                .extend(report.write(|out| out.write_all(page::html(&profile, run).as_bytes())).err());
        }
        match self.trace.map(|target| target.write(|out| trace::write(out, run, &self.spool, interrupted))) {
            Some(Ok(warnings)) => results.warnings.extend(warnings),
            Some(Err(error)) => results.errors.push(error),
            None => {}
        }
        results
    }
}
