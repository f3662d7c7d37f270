//! Which programs of a command line each flag holds for.

use std::ffi::OsString;
use std::path::PathBuf;

use super::mapping::Mapping;
use crate::binding::Target;
use crate::plan::{Launch, Options, Program, Slots, is_under_scheduler};

/// Variables for one program, or for all.
#[derive(Default)]
pub struct Variables {
    pub values: Vec<(OsString, OsString)>,
    /// Whether other hosts get these alone.
    pub named_only: Option<bool>,
    pub withheld: Vec<String>,
}

impl Variables {
    pub fn pass_only(&mut self, names: &str) {
        self.values
            .extend(std::env::vars_os().filter(|(name, _)| names.split(',').any(|named| name == named)));
        self.named_only = Some(true);
    }
}

/// What one program's flags have said. If it lacks hosts or a mapping, it gets the first that are given.
#[derive(Default)]
pub struct Own {
    pub variables: Variables,
    pub hosts: Option<Vec<Slots>>,
    pub mapping: Mapping,
}

pub fn resolve(
    mut parts: Vec<(Program, Own)>,
    mut options: Options,
    all: &Variables,
    folder: Option<PathBuf>,
    defaults: Own,
) -> Launch {
    let listed = parts.iter_mut().find_map(|(_, own)| own.hosts.take());
    // Failing that, the first program's -host serves the others too.
    options.hosts = listed.unwrap_or_else(|| std::mem::take(&mut parts[0].0.hosts));
    if options.hosts.is_empty() && !is_under_scheduler() {
        options.hosts = defaults.hosts.unwrap_or_default();
    }
    let common =
        parts.iter().fold(Mapping::default(), |first, (_, own)| first.or(&own.mapping)).or(&defaults.mapping);
    options.layout = common.layout();
    options.share_cores &= common.binding().to != Target::Nothing;

    let complete = |(mut program, Own { variables, hosts, mapping }): (Program, Own)| {
        program.environment = all.values.iter().cloned().chain(variables.values).collect();
        program.named_variables_only = variables.named_only.or(all.named_only).unwrap_or(false);
        program.withheld = all.withheld.iter().cloned().chain(variables.withheld).collect();
        program.folder = program.folder.or(folder.clone());
        if program.hosts.is_empty() {
            program.hosts = hosts.unwrap_or_default();
        }
        mapping.or(&common).apply(program)
    };
    Launch { programs: parts.into_iter().map(complete).collect(), options }
}
