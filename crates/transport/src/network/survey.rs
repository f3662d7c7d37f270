//! What this host offers and what would be chosen, for `campion info`.

use itertools::Itertools;

use super::ofi::{choice::HARDWARE, choice::SOFTWARE, choice::adapters, libfabric::Library};
use super::{Choice, Config, Options, open_with, socket::interfaces};

/// Rows of a subject and a finding. The network is opened as a job would open it, and closed again.
pub fn survey() -> Vec<(&'static str, String)> {
    let options = Options::from_settings(false);
    let list = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let mut rows = vec![
        ("interfaces", interfaces::all().map_or_else(|error| error, |all| interfaces::describe(&all))),
        ("RDMA adapters", list(adapters())),
    ];
    match Library::load(&options.library) {
        Ok(library) => {
            let offers = HARDWARE.iter().chain(&SOFTWARE).flat_map(|name| library.offers(name, false));
            let found = offers.map(|offer| offer.description.clone()).unique().collect();
            rows.extend([("libfabric", library.version()), ("providers", list(found))]);
        }
        Err(reason) => rows.push(("libfabric", reason)),
    }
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
    rows.extend([("inside a host", inside.to_owned()), ("between hosts", chosen)]);
    rows.extend(warned.try_iter().map(|text| ("warning", text)));
    rows
}
