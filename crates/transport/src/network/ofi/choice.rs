//! Which provider and adapter to use.

use std::cmp::Reverse;
use std::net::IpAddr;

use itertools::Itertools;

use super::adapters::{self, Adapter};
use super::libfabric::{Endpoint, Library, Memory, Offer};
use super::providers::{Adapters, KNOWN, Provider, prepare_environment};
use crate::network::{Choice, Options, socket::interfaces};

/// The names of the adapters that are faster than TCP and have a link.
pub fn linked_adapters(options: &Options) -> Vec<String> {
    adapters::all(&options.sysfs).into_iter().filter(|it| it.has_link).map(|it| it.name).collect()
}

pub fn runs_over_sockets(offer: &Offer, options: &Options) -> bool {
    match Provider::named(&offer.provider).adapters {
        Adapters::Offered | Adapters::Picked => false,
        Adapters::PickedOrNone => !adapters::all(&options.sysfs).iter().any(|it| is_on(offer, it)),
        Adapters::None => true,
    }
}

/// Opens the best endpoint that the options allow, or says what was tried.
pub fn open(options: &Options) -> Result<Endpoint, String> {
    let present = adapters::all(&options.sysfs);
    let (usable, providers) = (usable_adapters(options, &present)?, providers(options, &present));
    prepare_environment(options, providers.iter().any(Provider::is_hardware));
    let (library, mut failures) = (Library::load(&options.library)?, Vec::new());
    for provider in &providers {
        for &memory in memory_schemes(provider, options) {
            let atomics = options.atomics.unwrap_or(provider.has_atomics);
            let offers = [true, false].into_iter().filter(|&it| atomics || !it);
            let offers = offers.map(|it| library.offers(provider.name, memory, it)).find(|it| !it.is_empty());
            for mut offer in ordered(offers.unwrap_or_default(), provider, &usable, options)? {
                offer.dialect += &partition(provider).unwrap_or_default();
                match Endpoint::open(offer, options.strict) {
                    Ok(endpoint) => return Ok(endpoint),
                    Err(failure) => failures.push(failure),
                }
            }
        }
    }
    let (setting, mut remedy) = (settings::OFI_PROVIDER.name, "see `fi_info`");
    if failures.is_empty() {
        let place =
            if present.is_empty() { "here".into() } else { format!("on {}", present.iter().join(", ")) };
        let names = providers.iter().map(|it| it.name).join(", ");
        failures.push(format!("none of {names} offers reliable datagrams and RDMA {place}"));
        if usable.iter().any(|it| ["InfiniBand", "Ethernet"].contains(&&*it.layer)) {
            remedy = "verbs needs an IP address on the adapter, and its driver from rdma-core; see `fi_info`";
        }
    }
    let (version, failures) = (library.version(), failures.iter().unique().join(", and "));
    Err(format!("in libfabric {version}, {failures}; {remedy}, and name a provider in {setting}"))
}

/// A host with an adapter never falls to a provider over sockets unless the user names one.
fn providers<'a>(options: &'a Options, present: &[Adapter]) -> Vec<Provider<'a>> {
    if !options.provider.is_empty() {
        return vec![Provider::named(&options.provider)];
    }
    let is_tcp_named = std::env::var("FI_PROVIDER").is_ok_and(|list| list.to_lowercase().contains("tcp"));
    let has_software = options.choice == Choice::Ofi && (present.is_empty() || is_tcp_named);
    let fit = KNOWN.into_iter().filter(|it| !(it.dies_with_peers && options.survive));
    fit.filter(|it| if it.is_hardware() { !present.is_empty() } else { has_software }).collect()
}

fn memory_schemes(provider: &Provider, options: &Options) -> &'static [Memory] {
    match provider {
        _ if options.strict && !provider.is_hardware() => &[Memory::Basic],
        // Where the cache cannot watch the address space, the domain does not open.
        Provider { caches_if_unregistered: true, .. } => &[Memory::RemoteOnly, Memory::Any],
        _ => &[Memory::Any],
    }
}

/// What the provider itself will read, for the peers to compare.
fn partition(provider: &Provider) -> Option<String> {
    let values = std::env::var(provider.partition?).ok()?;
    Some(format!(" with {}={}", provider.partition?, values.split(',').next()?))
}

fn is_listed(list: &str, adapter: &Adapter) -> bool {
    list.split([',', ' ', '\t']).any(|word| word.eq_ignore_ascii_case(&adapter.name))
}

fn usable_adapters<'a>(options: &Options, present: &'a [Adapter]) -> Result<Vec<&'a Adapter>, String> {
    let list = &options.adapters;
    let mut usable =
        present.iter().filter(|it| it.has_link && (list.is_empty() || is_listed(list, it))).collect_vec();
    if usable.is_empty() && !list.is_empty() {
        let (setting, host) = (settings::OFI_ADAPTERS.name, interfaces::host_name());
        let all = if present.is_empty() { "none".to_owned() } else { present.iter().join(", ") };
        return Err(format!("{setting} is {list:?}, which names no adapter with a link; {host} has {all}"));
    }
    // On a Slingshot adapter for which the scheduler has made no service, a rank would get another VNI.
    if let Ok(served) = std::env::var("SLINGSHOT_DEVICES") {
        usable.retain(|it| it.layer != "Slingshot" || is_listed(&served, it));
    }
    Ok(usable)
}

/// A domain's name is made of its adapters' names: `mlx5_0`, `rdmap16s27-rdm`, `autoselect_one:irdma0;irdma1`.
fn is_on(offer: &Offer, adapter: &Adapter) -> bool {
    let is_named = |word: &str| {
        word.strip_prefix(&adapter.name).is_some_and(|it| matches!(it.get(..1), None | Some("-")))
    };
    offer.domain.split([':', ';']).any(is_named)
}

/// The offers to try, best first.
fn ordered(
    mut offers: Vec<Offer>,
    provider: &Provider,
    usable: &[&Adapter],
    options: &Options,
) -> Result<Vec<Offer>, String> {
    match provider.adapters {
        Adapters::Offered if !usable.is_empty() => return Ok(by_adapter(offers, usable, options)),
        Adapters::PickedOrNone if options.provider.is_empty() => {
            offers.retain(|offer| usable.iter().any(|it| is_on(offer, it)));
        }
        Adapters::None if !options.interfaces.is_empty() => {
            let chosen = interfaces::chosen(&interfaces::all()?, &options.interfaces)?;
            let place = |offer: &Offer| offer.ip.map_or(Some(0), |ip| chosen.iter().position(|&it| it == ip));
            offers.retain(|offer| place(offer).is_some());
            offers.sort_by_key(place);
        }
        _ => {}
    }
    Ok(offers)
}

/// A host's adapters may be on networks that do not meet, such as InfiniBand and an Ethernet for storage. So all
/// ranks take the same best network, and only among the adapters on that one the nearest.
fn by_adapter(offers: Vec<Offer>, usable: &[&Adapter], options: &Options) -> Vec<Offer> {
    let placed = |offer| usable.iter().find(|it| is_on(&offer, it)).map(|&adapter| (adapter, offer));
    let mut offers = offers.into_iter().filter_map(placed).collect_vec();
    let is_link_local =
        |offer: &Offer| matches!(offer.ip, Some(IpAddr::V6(ip)) if ip.is_unicast_link_local());
    offers.sort_by_key(|&(it, ref offer)| {
        (is_link_local(offer), Reverse(it.rate), it.layer == "Ethernet", &it.name)
    });

    let interfaces = interfaces::all().unwrap_or_default();
    let network = |(adapter, offer): &(&Adapter, Offer)| {
        let subnet = |ip: IpAddr| {
            interfaces.iter().map(|it| it.subnet.trunc()).find(|it| it.contains(&ip)).unwrap_or(ip.into())
        };
        (adapter.layer.clone(), adapter.rate, offer.ip.map(subnet))
    };
    let best = offers.first().map(network);
    // The user vouches for the adapters that the setting names.
    offers.retain(|it| !options.adapters.is_empty() || Some(network(it)) == best);

    let candidates = offers.iter().map(|it| it.0).unique_by(|it| &it.name).collect_vec();
    let nearest = adapters::nearest(&candidates, &options.sysfs, options.turn).map(|it| &it.name);
    offers.sort_by_key(|(adapter, _)| Some(&adapter.name) != nearest);
    offers.into_iter().map(|(_, offer)| offer).collect()
}
