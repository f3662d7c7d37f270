//! What this host offers and what would be chosen, for `campion info` and `campion doctor`.

use itertools::Itertools;

use super::ofi::{adapters, adapters::Adapter, libfabric::Library, libfabric::Memory, providers};
use super::{Choice, Config, Options, Trust, open_with, socket::interfaces};

fn encryption(trust: Trust, has_fabric: bool) -> String {
    let sockets = match trust {
        Trust::Nothing => "AES-256-GCM on all sockets".to_owned(),
        Trust::Loopback => "AES-256-GCM on TCP between hosts; none is needed on loopback".to_owned(),
        Trust::Network => format!("none on TCP, since {}=network", settings::TRUST.name),
    };
    if has_fabric { format!("none over libfabric, which carries the messages; {sockets}") } else { sockets }
}

fn list(mut items: impl Iterator<Item = String>) -> String {
    Some(items.join(", ")).filter(|all| !all.is_empty()).unwrap_or_else(|| "none".to_owned())
}

pub fn adapters(options: &Options) -> Vec<Adapter> {
    adapters::all(&options.sysfs)
}

/// The interfaces without their addresses, so that like hosts say the same.
pub fn subnets() -> String {
    let others = interfaces::all().unwrap_or_default().into_iter().filter(|it| !it.ip.is_loopback());
    list(others.map(|it| format!("{} {}", it.name, it.subnet.trunc())))
}

/// Rows of a subject and a finding.
pub fn fabrics(options: &Options) -> Vec<(&'static str, String)> {
    let mut rows = vec![("RDMA adapters", list(adapters(options).iter().map(ToString::to_string)))];
    providers::prepare_environment(options, true);
    match Library::load(&options.library) {
        Ok(library) => {
            let offers = providers::KNOWN.iter().flat_map(|it| library.offers(it.name, Memory::Any, false));
            let found = offers.map(|offer| offer.description.clone()).unique();
            rows.extend([("libfabric", library.version()), ("providers", list(found))]);
        }
        Err(reason) => rows.push(("libfabric", reason)),
    }
    rows
}

/// Those and more. The network is opened as a job would open it, and closed again.
pub fn survey() -> Vec<(&'static str, String)> {
    let options = Options::from_settings(false);
    let mut rows =
        vec![("interfaces", interfaces::all().map_or_else(|error| error, |all| interfaces::describe(&all)))];
    rows.extend(fabrics(&options));
    let (warnings, warned) = std::sync::mpsc::channel();
    let config = Config {
        me: crate::ProcessId::default(),
        secret: super::interface::random(),
        host_only: false,
        directory: std::sync::Arc::new(|_| Ok(None)),
        warn: std::sync::Arc::new(move |text| drop(warnings.send(text))),
    };
    let chosen = open_with(config, &options).map_or_else(|why| format!("none: {why}"), |it| it.name().into());
    let inside = if options.choice == Choice::Auto { "shared memory" } else { &chosen };
    rows.extend([("inside a host", inside.to_owned()), ("between hosts", chosen.clone())]);
    rows.push(("encryption", encryption(options.trust, chosen.starts_with("ofi"))));
    rows.extend(warned.try_iter().map(|text| ("warning", text)));
    rows
}
