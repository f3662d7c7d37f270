//! What a probe finds out about its own host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bootstrap::control::RELEASE;
use rustix::process::{Resource, getrlimit};
use transport::network::{Options, survey};

use super::record::{Brief, Record};
use crate::binding::usable_cores;
use crate::system::glibc_version;

/// The subject on which all hosts must agree.
pub const BUILD: &str = "Campion";

/// Less than this, and a job's buffers soon cannot be registered.
const LOCKED_MEMORY: u64 = 1 << 30;

/// Any variable may hold a secret, so only these are shown with their values.
const SHOWN: &str = "CAMPION_TRANSPORT CAMPION_TRUST CAMPION_TCP_INTERFACES CAMPION_OFI_PROVIDER CAMPION_OFI_LIBRARY \
    CAMPION_OFI_ADAPTERS CAMPION_OFI_STRICT FI_PROVIDER FI_PROVIDER_PATH FI_MR_CACHE_MONITOR FI_UNIVERSE_SIZE \
    FI_VERBS_IFACE UCX_TLS UCX_NET_DEVICES SLINGSHOT_VNIS SLINGSHOT_DEVICES";

pub fn libraries_in(folder: Option<&Path>) -> BTreeSet<PathBuf> {
    let all = folder.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    all.filter(|it| it.file_name().to_string_lossy().starts_with("libmpi")).map(|it| it.path()).collect()
}

fn variables() -> String {
    let own = [settings::REMOTE_PEERS.name, settings::TERMINAL.name, bootstrap::control::TICKET];
    let families = ["CAMPION_", "FI_", "UCX_", "PSM2_", "PSM3_", "SLINGSHOT_"];
    let describe = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name =
            name.into_string().ok().filter(|it| families.iter().any(|family| it.starts_with(family)))?;
        let is_shown = SHOWN.split(' ').any(|it| it == name);
        (!own.contains(&&*name)).then(|| if is_shown { format!("{name}={}", value.display()) } else { name })
    };
    let all = Vec::from_iter(BTreeSet::from_iter(std::env::vars_os().filter_map(describe)));
    if all.is_empty() { "none".to_owned() } else { all.join(" ") }
}

fn amount(limit: Option<u64>, unit: u64, name: &str) -> String {
    limit.map_or("unlimited".to_owned(), |it| format!("{}{name}", it / unit))
}

/// Each record is told at once, so that a host that then hangs has said how far it came.
pub fn examine(brief: &Brief, options: &Options, hosts: usize, tell: impl Fn(Record)) {
    let fact = |subject: &str, value: String| tell(Record::Fact(subject.to_owned(), value));
    let (program, kernel, cores) =
        (std::env::current_exe().unwrap_or_default(), rustix::system::uname(), usable_cores());
    let len = program.metadata().map_or(0, |it| it.len());
    fact(BUILD, format!("{RELEASE}, {} ({len} bytes)", program.display()));
    let [release, machine] = [kernel.release(), kernel.machine()].map(|it| it.to_string_lossy());
    let glibc = glibc_version().map(|(major, minor)| format!(", glibc {major}.{minor}")).unwrap_or_default();
    fact("system", format!("Linux {release} on {machine}{glibc}"));
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    fact("cores", format!("{cores} usable{}", model.map(|it| format!(",{}", it.1)).unwrap_or_default()));

    // A rank raises the first two as far as it may.
    let [locked, files] = [Resource::Memlock, Resource::Nofile].map(|it| getrlimit(it).maximum);
    fact("locked memory", amount(locked, 1024, " KiB"));
    fact("descriptors", amount(files, 1, ""));
    fact("address space", amount(getrlimit(Resource::As).current, 1 << 20, " MiB"));
    fact("variables", variables());
    fact("subnets", survey::subnets());

    let (adapters, mut problems) = (survey::adapters(options), Vec::new());
    let has_link = adapters.iter().any(|it| it.has_link);
    if has_link && locked.is_some_and(|it| it < LOCKED_MEMORY) {
        problems.push(format!(
            "RDMA needs locked memory, and the limit is {}. Make `ulimit -Hl` unlimited: `* - memlock unlimited` in \
             /etc/security/limits.conf, or under Slurm LimitMEMLOCK=infinity for slurmd and \
             PropagateResourceLimitsExcept=MEMLOCK",
            amount(locked, 1024, " KiB")
        ));
    }
    if !has_link && adapters.iter().any(|it| it.layer == "InfiniBand") {
        problems.push(
            "no InfiniBand port has a link; check the cable, and that a subnet manager runs".to_owned(),
        );
    }
    // The agent has seven for each of the host's ranks, and over TCP a rank has one for each peer.
    let peers = if has_link { 0 } else { brief.slots.max((hosts * cores) as u64) };
    let needed = 128 + peers.max(7 * cores as u64);
    problems.extend(files.filter(|&it| it < needed).map(|files| {
        format!(
            "a job on all slots or cores may need {needed} file descriptors, and the limit is {files}. Raise \
             `ulimit -Hn`: `nofile` in /etc/security/limits.conf, or under Slurm LimitNOFILE for slurmd"
        )
    }));
    if let Some(missing) = brief.libraries.iter().find(|it| !it.exists()) {
        problems.push(format!("{} is missing; install Campion alike on every host", missing.display()));
    }
    if !brief.folder.is_dir() {
        let folder = brief.folder.components().as_path().display();
        problems.push(format!(
            "there is no folder {folder}; start jobs from one that all hosts have, or use -wdir"
        ));
    }
    problems.into_iter().for_each(|text| tell(Record::Problem(text)));
    survey::fabrics(options).into_iter().for_each(|(subject, value)| fact(subject, value));
}
