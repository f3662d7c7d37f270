//! Which provider and device to use.

use std::path::{Path, PathBuf};

use super::libfabric::{Endpoint, Library, Offer};
use crate::network::{Choice, Options, socket::interfaces};

/// Best first.
pub const HARDWARE: [&str; 6] = ["cxi", "efa", "opx", "psm2", "verbs;ofi_rxm", "psm3"];
/// Slower than Campion's own TCP, so only used when libfabric is forced.
pub const SOFTWARE: [&str; 2] = ["tcp;ofi_rxm", "tcp"];

/// Whichever utility provider lies on top.
pub fn is_hardware(offer: &Offer) -> bool {
    HARDWARE.iter().any(|name| name.split(';').next() == offer.provider.split(';').next())
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The adapters that are faster than TCP and have a link. Finding them needs no libfabric,
/// which is slow to load.
pub fn adapters() -> Vec<String> {
    let is_active = |port: PathBuf| std::fs::read(port.join("state")).is_ok_and(|it| it.starts_with(b"4:"));
    let rdma = entries("/sys/class/infiniband").filter(|device| entries(device.join("ports")).any(is_active));
    let all = rdma.chain(entries("/sys/class/cxi"));
    all.filter_map(|device| Some(device.file_name()?.to_string_lossy().into_owned())).collect()
}

/// Opens the best endpoint that the options allow, or says what was tried.
pub fn open(options: &Options) -> Result<Endpoint, String> {
    let library = Library::load(&options.library)?;
    let hardware = HARDWARE.into_iter().filter(|_| !adapters().is_empty());
    let best = hardware.chain(SOFTWARE.into_iter().filter(|_| options.choice == Choice::Ofi));
    let providers = if options.provider.is_empty() { best.collect() } else { vec![&*options.provider] };
    let mut failures = Vec::new();
    for provider in &providers {
        let mut offers = library.offers(provider, options.strict && !HARDWARE.contains(provider));
        if !HARDWARE.contains(provider) && !options.interfaces.is_empty() {
            let chosen = interfaces::chosen(&interfaces::all()?, &options.interfaces)?;
            let place = |offer: &Offer| offer.ip.map_or(Some(0), |ip| chosen.iter().position(|&it| it == ip));
            offers.retain(|offer| place(offer).is_some());
            offers.sort_by_key(place);
        }
        for offer in offers {
            match Endpoint::open(offer, options.strict) {
                Ok(endpoint) => return Ok(endpoint),
                Err(failure) => failures.extend((!failures.contains(&failure)).then_some(failure)),
            }
        }
    }
    if failures.is_empty() {
        failures.push(format!("none of {} offers reliable datagrams and RDMA here", providers.join(", ")));
    }
    let remedy = format!("see `fi_info`, and name a provider in {}", settings::OFI_PROVIDER.name);
    Err(format!("in libfabric {}, {}; {remedy}", library.version(), failures.join(", and ")))
}
