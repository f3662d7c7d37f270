//! The flags that together say how other hosts are reached.

use std::path::Path;

use crate::plan::Allocation;
use crate::reach::Reach;
use crate::{Result, refuse};

#[derive(Default)]
pub struct Starter {
    pub kind: Option<String>,
    pub command: Option<String>,
    /// More words for a command like ssh.
    pub options: String,
}

/// Other launchers' ways that Campion lacks.
pub const ABSENT: [&str; 6] = ["pbs", "pbsdsh", "pdsh", "ll", "manual", "persist"];

impl Starter {
    /// `None` leaves the choice to the allocation.
    pub fn reach(&self) -> Result<Option<Reach>> {
        let shell = |command: &str| Reach::shell(&format!("{command} {}", self.options)).map(Some);
        let named = self.command.as_deref().and_then(|command| Path::new(command).file_name()?.to_str());
        match (named.or(self.kind.as_deref()), &self.command) {
            (Some("slurm" | "srun"), _) => Ok(Some(Reach::Srun)),
            (Some("lsf" | "blaunch"), _) => Ok(Some(Reach::blaunch())),
            (Some("sge" | "qrsh"), _) => Ok(Some(Reach::qrsh())),
            (_, Some(command)) => shell(command),
            (Some("fork"), _) => Ok(Some(Reach::Fork)),
            (Some("rsh"), _) => shell("rsh"),
            (None, _)
                if self.options.is_empty() || Allocation::find()?.is_some_and(|it| it.reach.is_some()) =>
            {
                Ok(None)
            }
            (Some("ssh") | None, _) => shell(&settings::SSH.text()),
            (Some(name), _) => refuse!("-launcher: {name:?} is none of ssh, rsh, slurm, lsf, sge and fork"),
        }
    }
}
