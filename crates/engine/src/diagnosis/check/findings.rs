//! The one place through which findings reach the user.

use std::sync::{Arc, Mutex};

use bootstrap::{Launcher, Report};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kinds::{Mistake, Severity};
use crate::diagnosis::place::place;
use crate::protocol::Protocol;

/// A rank says no more than this of one kind, each thing once.
const MOST_OF_A_KIND: usize = 10;

pub struct Findings {
    launcher: Arc<dyn Launcher>,
    said: Mutex<FxHashMap<Mistake, FxHashSet<String>>>,
}

impl Findings {
    pub(crate) fn new(launcher: Arc<dyn Launcher>) -> Arc<Self> {
        Arc::new(Self { launcher, said: Mutex::default() })
    }

    /// Reports a mistake that this thread has noticed. It must hold no lane's lock. A fatal one ends the job.
    #[cold]
    pub fn report(&self, mistake: Mistake, text: String) {
        let mut said = self.said.lock().unwrap();
        let said_before = said.entry(mistake).or_default();
        if said_before.len() >= MOST_OF_A_KIND || !said_before.insert(text.clone()) {
            return;
        }
        drop(said);
        let place = Some(place()).filter(|it| !it.is_empty()).map(|it| format!(" (noticed{it})"));
        let text = format!("{text}{} [{}]", place.unwrap_or_default(), mistake.name());
        match mistake.severity() {
            Severity::Fatal => self.launcher.abort(1, &format!("check: {text}")),
            Severity::Error => self.launcher.report(Report::Finding(text)),
            Severity::Warning => self.launcher.report(Report::Remark(format!("warning: {text}"))),
            Severity::Note => self.launcher.report(Report::Remark(format!("note: {text}"))),
        }
    }

    /// As [`Self::report`], once the lane's lock is released.
    pub(crate) fn defer(self: &Arc<Self>, protocol: &mut Protocol, mistake: Mistake, text: String) {
        let findings = self.clone();
        protocol.requests.defer(move || findings.report(mistake, text));
    }
}
