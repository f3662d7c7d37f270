//! What is wrong, and what is slow, each said once for all the hosts that it concerns.

use std::collections::BTreeMap;

use super::host::BUILD;
use super::record::{Host, Link, Measure, Results};

/// An adapter is slow if its best link has less than this share of the typical bandwidth: one that has come up at
/// half its width must count.
const SLOW_ADAPTER: f64 = 0.6;
/// Links share switches and cross more or fewer of them, so a single link, or a latency, must be worse by this factor.
const SLOW_LINK: f64 = 4.0;
const MOST_NAMES: usize = 8;

pub fn name_some(names: &[&str]) -> String {
    match names.split_at_checked(MOST_NAMES) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Each text with the hosts that have it, the commonest first.
pub fn grouped<'a>(pairs: impl Iterator<Item = (String, &'a Host)>) -> Vec<(String, Vec<&'a str>)> {
    let mut groups = BTreeMap::<_, (usize, Vec<_>)>::new();
    for (order, (text, host)) in pairs.enumerate() {
        groups.entry(text).or_insert((order, Vec::new())).1.push(&*host.name);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (order, names))| (std::cmp::Reverse(names.len()), *order));
    groups.into_iter().map(|(text, (_, names))| (text, names)).collect()
}

pub fn values<'a>(hosts: &'a [Host], subject: &str) -> Vec<(String, Vec<&'a str>)> {
    grouped(
        hosts.iter().filter_map(|host| Some((host.facts.iter().find(|it| it.0 == subject)?.1.clone(), host))),
    )
}

/// Hosts of which the same is said share one finding, in the words about the first.
fn absences(hosts: &[Host]) -> Vec<(String, Vec<&str>)> {
    let mut wordings = BTreeMap::new();
    grouped(hosts.iter().filter(|host| !host.has_finished).map(|host| {
        let what = match host.facts.last() {
            None => "not reached, or nothing started there".to_owned(),
            Some((subject, _)) => format!("its checks hung or died after \"{subject}\""),
        };
        let mentions = String::from_iter(host.mentions.iter().take(4).map(|line| format!("\n      {line}")));
        let kind = (what.clone(), mentions.replace(&host.name, ""));
        (
            wordings
                .entry(kind)
                .or_insert(format!("{what}. Mend it, or leave it out of jobs{mentions}"))
                .clone(),
            host,
        )
    }))
}

pub fn problems(Results { hosts, links, .. }: &Results) -> Vec<String> {
    let own = hosts.iter().flat_map(|host| host.problems.iter().map(move |text| (text.clone(), host)));
    let mut groups = absences(hosts);
    groups.extend(grouped(own));
    for (subject, remedy) in [
        (BUILD, "install one build at one path on all hosts"),
        ("transport", "give all hosts the same adapters, libfabric and settings"),
    ] {
        let mut values = values(hosts, subject).into_iter();
        let usual = values.next().unwrap_or_default().0;
        groups.extend(
            values
                .map(|(odd, names)| (format!("{subject} is {odd}, and elsewhere {usual}; {remedy}"), names)),
        );
    }
    let mut all: Vec<_> =
        groups.into_iter().map(|(text, names)| format!("{}: {text}", name_some(&names))).collect();
    all.extend(failed_links(hosts, links));
    all
}

/// A host at which all calls fail, or from which they do, is named in place of its links.
fn failed_links(hosts: &[Host], links: &[Link]) -> Vec<String> {
    let (mut works, mut failed) = (vec![[false; 2]; hosts.len()], Vec::new());
    for Link { hosts: ends, outcome } in links {
        match outcome {
            Ok(_) => (works[ends[0]][0], works[ends[1]][1]) = (true, true),
            // A host that has not finished has been named.
            Err(reason) => {
                failed.extend(ends.iter().all(|&end| hosts[end].has_finished).then_some((*ends, reason)))
            }
        }
    }
    let (firewall, mut found) = ("Ranks listen on ports that the kernel picks, so", BTreeMap::new());
    for ([from, to], reason) in failed {
        let (culprit, verdict) = match (works[from], works[to]) {
            (_, [false, false]) => (Some(to), "none of its links works".to_owned()),
            ([false, false], _) => (Some(from), "none of its links works".to_owned()),
            (_, [_, false]) => (
                Some(to),
                format!(
                    "it takes no calls, though its own get through. {firewall} its firewall must let in all from the other hosts"
                ),
            ),
            ([false, _], _) => (
                Some(from),
                format!(
                    "its calls fail, though it takes others'. {firewall} its firewall must let out all to the other hosts"
                ),
            ),
            _ => (None, "the link fails, though both hosts have others that work".to_owned()),
        };
        let link = format!("{} to {}", hosts[from].name, hosts[to].name);
        let name = culprit.map_or(link.clone(), |it| hosts[it].name.clone());
        let (_, names) = found.entry(verdict).or_insert((format!("{link}: {reason}"), BTreeMap::new()));
        names.insert(culprit.map_or([from, to], |it| [it; 2]), name);
    }
    let describe = |(verdict, (example, names)): (String, (String, BTreeMap<_, String>))| {
        format!("{}: {verdict}\n      {example}", name_some(&Vec::from_iter(names.values().map(|it| &**it))))
    };
    found.into_iter().map(describe).collect()
}

/// One host's adapter, with the links that work on it.
pub struct Port<'a> {
    pub host: &'a str,
    pub adapter: &'a str,
    pub measures: Vec<&'a Measure>,
}

impl<'a> Port<'a> {
    pub fn all(Results { hosts, links, .. }: &'a Results) -> Vec<Self> {
        let mut ports = BTreeMap::<_, Vec<_>>::new();
        for (ends, measure) in links.iter().filter_map(|it| Some((it.hosts, it.outcome.as_ref().ok()?))) {
            ends.iter()
                .zip(&measure.adapters)
                .for_each(|end| ports.entry((*end.0, end.1)).or_default().push(measure));
        }
        let port = |((host, adapter), measures): ((usize, &'a String), _)| Self {
            host: &hosts[host].name,
            adapter,
            measures,
        };
        ports.into_iter().map(port).collect()
    }

    /// The best and the worst.
    pub fn latency(&self) -> [f64; 2] {
        [f64::min, f64::max].map(|pick| self.measures.iter().map(|it| it.latency).fold(f64::NAN, pick))
    }

    pub fn bandwidth(&self) -> [f64; 2] {
        [f64::max, f64::min].map(|pick| self.measures.iter().map(|it| it.bandwidth).fold(f64::NAN, pick))
    }
}

/// The latency and the bandwidth that the median adapter reaches on its best link.
pub fn typical(ports: &[Port<'_>]) -> Option<[f64; 2]> {
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    };
    let (latencies, bandwidths) = ports.iter().map(|it| (it.latency()[0], it.bandwidth()[0])).unzip();
    Some([median(latencies)?, median(bandwidths)?])
}

pub fn outliers(Results { hosts, links, .. }: &Results, ports: &[Port<'_>]) -> Vec<String> {
    let Some([latency, bandwidth]) = typical(ports) else { return Vec::new() };
    let is_slow = |port: &&Port<'_>| {
        port.bandwidth()[0] < SLOW_ADAPTER * bandwidth || port.latency()[0] > SLOW_LINK * latency
    };
    let slow: BTreeMap<_, _> = ports.iter().filter(is_slow).map(|it| ((it.host, it.adapter), it)).collect();
    let adapters = slow.values().map(|port| {
        let (Port { host, adapter, .. }, us, rate) = (port, port.latency()[0], port.bandwidth()[0]);
        format!("{host}, {adapter}: at best {us:.1} us and {rate:.1} MB/s; check its cable, its link's rate and the host's load")
    });
    let link = |link: &Link| {
        let Measure { adapters, latency: us, bandwidth: rate, .. } = link.outcome.as_ref().ok()?;
        let ends @ [(from, _), (to, _)] = [0, 1].map(|end| (&*hosts[link.hosts[end]].name, &*adapters[end]));
        let is_slow = *rate < bandwidth / SLOW_LINK || *us > SLOW_LINK * latency;
        (is_slow && !ends.iter().any(|end| slow.contains_key(end)))
            .then(|| format!("{from} to {to}: {us:.1} us and {rate:.1} MB/s; if that recurs, check the switches between them"))
    };
    adapters.chain(links.iter().filter_map(link)).collect()
}
