//! `campion info`.

use std::path::PathBuf;

use bootstrap::control::RELEASE;
use transport::ways::{Way, Ways};

use crate::Result;
use crate::binding::usable_cores;
use crate::plan::Allocation;

pub fn report() -> Result<String> {
    let mut lines = vec![format!("Campion {RELEASE}, MPI 5.0"), String::new()];
    let mut fact = |name: &str, value: String| lines.push(format!("{name:<18}{value}"));
    fact("host", format!("{}, {} usable cores", bootstrap::host_name(), usable_cores()));
    fact(
        "libraries",
        libraries().map_or("none beside this command".into(), |path| path.display().to_string()),
    );
    let describe = |Allocation { system, hosts, .. }| {
        let slots: u64 = hosts.iter().map(|host| u64::from(host.count)).sum();
        format!("{system}, {slots} slots on {} hosts", hosts.len())
    };
    fact("allocation", Allocation::find()?.map_or("none".into(), describe));
    for (subject, finding) in transport::network::survey() {
        fact(subject, finding);
    }

    lines.push("\nWays of a message".to_owned());
    let tables = [("one host", false), ("oversubscribed", true)].map(|(name, oversubscribed)| {
        (name, Ways::of_shared_memory(oversubscribed, settings::SINGLE_COPY.is_on()))
    });
    for (route, ways) in tables.into_iter().chain(transport::network::ways()) {
        lines.push(format!("  {route:<16}{}", ways.pinned(Way::from_settings())));
    }

    lines.push("\nSettings".to_owned());
    for setting in settings::ALL {
        let value = setting.text();
        let note =
            if value == setting.default { String::new() } else { format!(" (default: {})", setting.default) };
        lines.push(format!("  {}={value}{note}\n      {}", setting.name, setting.about));
    }
    let wrong = settings::ALL.iter().filter_map(|setting| setting.check().err());
    let misspelt = settings::misspellings(std::env::vars_os().map(|(name, _)| name));
    lines.extend(wrong.chain(misspelt).map(|warning| format!("warning: {warning}")));
    Ok(lines.join("\n") + "\n")
}

/// The folder of the libraries that were installed with this command.
pub(super) fn libraries() -> Option<PathBuf> {
    let folder = std::env::current_exe().ok()?.parent()?.parent()?.join("lib");
    let names = ["libmpi.so.12", "libmpi.so.40", "libmpi_abi.so.1"];
    names.iter().any(|name| folder.join(name).exists()).then_some(folder)
}
