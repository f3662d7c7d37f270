//! What the doctor tells its probes, and what it has from them in the end.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::armour::{decode, encode};

/// Tells a record from whatever else is printed.
const MARK: &str = "campion-doctor-record ";

#[derive(Serialize, Deserialize)]
pub struct Brief {
    /// How long another host may take to start its probe, and how long it may then be silent.
    pub start_limit: Duration,
    pub patience: Duration,
    pub slots: u64,
    /// What the doctor's own host has, and so every host should.
    pub folder: PathBuf,
    pub libraries: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Record {
    /// A subject, and what holds of it here.
    Fact(String, String),
    /// With its remedy. Hosts that have the same problem use the same words.
    Problem(String),
    /// A call to the host in this place.
    Link(usize, Result<Measure, String>),
    Finished,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Measure {
    pub transport: String,
    pub is_encrypted: bool,
    /// The caller's, and the other host's.
    pub adapters: [String; 2],
    /// Of a few bytes one way, in microseconds.
    pub latency: f64,
    /// In MB/s.
    pub bandwidth: f64,
}

impl Record {
    pub fn line(&self, host: usize) -> String {
        format!("{MARK}{}\n", encode(&(host, self)))
    }
}

#[derive(Default)]
pub struct Host {
    pub name: String,
    pub facts: Vec<(String, String)>,
    pub problems: BTreeSet<String>,
    pub has_finished: bool,
    /// If it has not, the lines of the launcher, of ssh and so on that name it.
    pub mentions: Vec<String>,
}

pub struct Link {
    /// The caller's place, and the other host's.
    pub hosts: [usize; 2],
    pub outcome: Result<Measure, String>,
}

pub struct Results {
    pub hosts: Vec<Host>,
    pub links: Vec<Link>,
    /// All other lines.
    pub remarks: Vec<String>,
}

impl Results {
    pub fn read(names: &[String], log: &str) -> Self {
        // Without the user that it is reached as.
        let host = |name: &String| Host { name: name.rsplit('@').take(1).collect(), ..Host::default() };
        let (mut hosts, mut links): (Vec<_>, _) = (names.iter().map(host).collect(), Vec::new());
        let mut remarks = Vec::new();
        for line in log.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let found =
                line.split_once(MARK).and_then(|(_, text)| decode::<(usize, Record)>(text.as_bytes()));
            match found.filter(|&(place, _)| place < names.len()) {
                Some((place, Record::Fact(subject, value))) => hosts[place].facts.push((subject, value)),
                Some((place, Record::Problem(text))) => _ = hosts[place].problems.insert(text),
                Some((place, Record::Link(to, outcome))) if to < names.len() => {
                    links.push(Link { hosts: [place, to], outcome });
                }
                Some((place, Record::Finished)) => hosts[place].has_finished = true,
                _ => remarks.push(line.trim_start_matches("mpiexec: ").to_owned()),
            }
        }
        let unfinished = hosts.iter().enumerate().filter(|(_, host)| !host.has_finished);
        let places: HashMap<_, _> =
            unfinished.map(|(place, host)| (host.name.to_lowercase(), place)).collect();
        remarks.retain(|line| {
            let words = line.split([' ', '@', ',', ';', '(', ')', '\'']);
            let place =
                words.map(|it| it.trim_end_matches([':', '.']).to_lowercase()).find_map(|it| places.get(&it));
            place.map(|&place| hosts[place].mentions.push(line.clone())).is_none()
        });
        links.sort_by_key(|link| link.hosts);
        Self { hosts, links, remarks }
    }
}
