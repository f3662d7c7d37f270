//! Open MPI's parameters, and other launchers' variables, that say what one of the flags says.

use std::ffi::OsString;
use std::path::Path;

use super::parser::Parser;
use crate::plan::hostfile::read_text;
use crate::{Result, refuse};

/// Parameters whose value is that of a flag.
const VALUES: [(&str, &str); 11] = [
    ("rmaps_base_mapping_policy", "--map-by"),
    ("rmaps_default_mapping_policy", "--map-by"),
    ("rmaps_base_ranking_policy", "--rank-by"),
    ("rmaps_default_ranking_policy", "--rank-by"),
    ("hwloc_base_binding_policy", "--bind-to"),
    ("hwloc_default_binding_policy", "--bind-to"),
    ("hwloc_base_cpu_list", "--cpu-set"),
    ("rmaps_rank_file_path", "--rankfile"),
    ("orte_default_hostfile", "--default-hostfile"),
    ("prte_default_hostfile", "--default-hostfile"),
    ("btl_tcp_if_include", "-iface"),
];

/// Parameters that are a flag when they are true.
const SWITCHES: [(&str, &str); 6] = [
    ("hwloc_base_report_bindings", "--report-bindings"),
    ("hwloc_base_use_hwthreads_as_cpus", "--use-hwthread-cpus"),
    ("rmaps_base_oversubscribe", "--oversubscribe"),
    ("rmaps_base_no_schedule_local", "--nolocal"),
    ("orte_tag_output", "--tag-output"),
    ("mpi_ft_enable", "--survive"),
];

const HYDRA: [(&str, &str); 6] = [
    ("HYDRA_HOST_FILE", "--default-hostfile"),
    ("I_MPI_HYDRA_HOST_FILE", "--default-hostfile"),
    ("HYDRA_MAPPING", "--map-by"),
    ("HYDRA_BINDING", "--bind-to"),
    ("HYDRA_IFACE", "-iface"),
    ("MPIEXEC_TIMEOUT", "--timeout"),
];

fn is_true(value: &str) -> bool {
    !["", "0", "f", "false", "no", "disabled"].contains(&value.to_ascii_lowercase().as_str())
}

fn as_flag(name: &str, value: &str) -> Option<Vec<OsString>> {
    let find = |table: &[(&str, &'static str)]| {
        table.iter().find(|row| row.0 == name).map(|row| OsString::from(row.1))
    };
    let switch = || find(&SWITCHES).map(|flag| Vec::from_iter(is_true(value).then_some(flag)));
    find(&VALUES).map(|flag| vec![flag, value.into()]).or_else(switch)
}

/// The variables that stand for flags, each with its words.
pub fn from_environment() -> Vec<(String, Vec<OsString>)> {
    let words = |(name, value): (OsString, OsString)| {
        let (name, value) = (name.into_string().ok()?, value.into_string().ok().filter(|it| !it.is_empty())?);
        let words = match name.strip_prefix("OMPI_MCA_").or(name.strip_prefix("PRTE_MCA_")) {
            Some(parameter) => as_flag(parameter, &value)?,
            None => vec![HYDRA.iter().find(|row| row.0 == name)?.1.into(), value.into()],
        };
        Some((name, words))
    };
    std::env::vars_os().filter_map(words).collect()
}

impl Parser {
    pub(super) fn parameter(&mut self, name: &str, value: &str) -> Result<()> {
        if let Some(words) = as_flag(name, value) {
            self.insert(words);
            return Ok(());
        }
        match name {
            // Others to try may follow.
            "plm_rsh_agent" | "plm_ssh_agent" => {
                self.starter.command = value.split(" : ").next().map(str::to_owned)
            }
            "plm_rsh_args" | "plm_ssh_args" => self.starter.options = value.to_owned(),
            "plm_rsh_no_tree_spawn" | "plm_ssh_no_tree_spawn" => {
                self.options.starts_all_hosts = is_true(value)
            }
            "plm" if ["rsh", "ssh", "slurm"].contains(&value) => {
                self.starter.kind = Some(value.replace("rsh", "ssh"))
            }
            "rmaps" if value == "seq" => self.map_by(value)?,
            "rmaps_rank_file_physical" => self.own.mapping.counts_as_kernel = is_true(value),
            "mca_base_env_list" => self.insert(
                value
                    .split(';')
                    .filter(|it| !it.is_empty())
                    .flat_map(|it| ["-x".into(), it.into()])
                    .collect(),
            ),
            _ => self.note(
                format!("{} {name}", self.typed),
                "that tunes Open MPI; `campion info` lists Campion's settings",
            ),
        }
        Ok(())
    }

    /// Files with `-x` and `-mca` flags, or with lines of `name = value`.
    pub(super) fn tune(&mut self, files: &str) -> Result<()> {
        let mut words: Vec<OsString> = Vec::new();
        for file in files.split(',') {
            for (number, line) in (1..).zip(read_text(Path::new(file))?.lines()) {
                let Some(found) = tuning(line) else {
                    refuse!("{file}: line {number}: write -x NAME=VALUE, -mca NAME VALUE or NAME = VALUE");
                };
                words.extend(found.into_iter().map(Into::into));
            }
        }
        self.insert(words);
        Ok(())
    }
}

pub fn tuning(line: &str) -> Option<Vec<String>> {
    if let Some((name, value)) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['-', '#'])) {
        return Some(vec!["--mca".to_owned(), name.trim().to_owned(), shlex::split(value)?.join(" ")]);
    }
    let words = shlex::split(line)?;
    let mut rest = &words[..];
    while let Some(flag) = rest.first() {
        rest = rest
            .get([("-x", 2), ("--x", 2), ("-mca", 3), ("--mca", 3)].iter().find(|row| row.0 == flag)?.1..)?;
    }
    Some(words)
}
