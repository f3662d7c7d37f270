//! What this host offers and what would be chosen, for `campion info`.

use super::interface::Config;
use super::ofi::{Library, choice};
use super::stream::interfaces;
use super::{Options, open_with};
use crate::ProcessId;

/// Rows of a subject and a finding. The network is opened as a job would open it, and closed again.
pub fn survey() -> Vec<(&'static str, String)> {
    let options = Options::from_settings(false);
    let list = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let mut rows = vec![
        ("interfaces", interfaces::all().map_or_else(|error| error, |all| interfaces::describe(&all))),
        ("RDMA adapters", list(choice::adapters())),
    ];
    match Library::load(&options.library) {
        Ok(library) => {
            let mut found = Vec::new();
            for provider in choice::HARDWARE.iter().chain(&choice::SOFTWARE) {
                for offer in library.offers(provider, false) {
                    let offer = format!("{} on {}", offer.provider(), offer.domain());
                    found.extend((!found.contains(&offer)).then_some(offer));
                }
            }
            rows.extend([("libfabric", library.version()), ("providers", list(found))]);
        }
        Err(reason) => rows.push(("libfabric", reason)),
    }
    let (warnings, warned) = std::sync::mpsc::channel();
    let config = Config {
        me: ProcessId { job: 0, rank: 0 },
        secret: super::interface::random(),
        host_only: false,
        directory: std::sync::Arc::new(|_| Ok(None)),
        warn: std::sync::Arc::new(move |text| drop(warnings.send(text))),
    };
    let chosen =
        open_with(config, &options).map_or_else(|error| format!("none: {error}"), |it| it.name().to_owned());
    rows.push((
        "inside a host",
        if options.is_forced() { chosen.clone() } else { "shared memory".to_owned() },
    ));
    rows.push(("between hosts", chosen));
    rows.extend(warned.try_iter().map(|text| ("warning", text)));
    rows
}
