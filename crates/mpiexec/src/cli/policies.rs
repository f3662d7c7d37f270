//! The values of `-map-by`, `-rank-by` and `-bind-to`, in Open MPI's words and in Hydra's.

use std::path::Path;

use super::mapping::{BindTo, MapBy, RankBy};
use super::parser::Parser;
use crate::binding::{CpuList, Map, Pins, Topology, Unit, parse_unit};
use crate::plan::{Rankfile, Spread, hostfile, parse_count};
use crate::{Result, refuse};

const WORDS: &str = "slot node seq ppr rankfile none fill span hwthread core l1cache l2cache l3cache numa socket package \
    board oversubscribe nooversubscribe overload-allowed if-supported nolocal hwtcpus corecpus inherit noinherit ordered";

/// Modifiers that allow what Campion does anyway.
const HARMLESS: [&str; 6] =
    ["oversubscribe", "overload-allowed", "no-overload", "if-supported", "corecpus", "noinherit"];

/// A word in full. Open MPI takes any start that is unique, and Hydra has several spellings.
fn full(word: &str) -> String {
    let word = word.to_ascii_lowercase();
    let mut fitting = WORDS.split(' ').filter(|known| known.starts_with(&word));
    match (word.as_str(), fitting.next(), fitting.next()) {
        ("core" | "cores", ..) => "core".to_owned(),
        ("hw" | "hwt", ..) => "hwthread".to_owned(),
        (_, Some(only), None) => only.to_owned(),
        ("sequential", ..) => "seq".to_owned(),
        ("machine", ..) => "board".to_owned(),
        ("cpu-list" | "cpulist", ..) => "cpu-list".to_owned(),
        ("sockets" | "hwthreads" | "threads" | "numas", ..) => word[..word.len() - 1].to_owned(),
        _ => {
            ["dcache", "icache", "ucache"].iter().fold(word.clone(), |word, kind| word.replace(kind, "cache"))
        }
    }
}

/// Whether a value starts with a device to be near, as `gpu1`, `ib:2` and `dist` do.
fn is_device(value: &str) -> bool {
    let name = value.split([':', ',']).next().unwrap_or_default().to_ascii_lowercase();
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    ["pci", "gpu", "ib", "en", "eth", "hfi", "hsn", "dist", "distance"].contains(&name)
}

const NO_DEVICES: &str = "ranks are not placed by devices; each picks the adapter that is nearest to it";

/// How many of a unit the launcher's host has, which stands for all hosts.
fn count_of(unit: Unit) -> Result<u32> {
    Ok(Topology::read([unit])?.units(unit).len().max(1) as u32)
}

impl Parser {
    pub(super) fn bind_to(&mut self, value: &str) -> Result<()> {
        if is_device(value) {
            return self.ignore(0, NO_DEVICES);
        } else if value.contains('=') {
            return self.ignore(0, "Intel's pinning is not read; use -map-by and -bind-to");
        }
        let mapping = &mut self.own.mapping;
        if let Some(lists) = value.strip_prefix("user:") {
            let lists = lists.split(',').map(CpuList::parse).collect::<Result<_>>()?;
            mapping.kernel_pins = Some(Pins::ByLocalRank(lists));
            return Ok(());
        }
        let words: Vec<_> =
            value.split([':', ',']).map(full).filter(|word| !HARMLESS.contains(&&**word)).collect();
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["rr"] => mapping.kernel_pins = Some(Pins::InOrderOf(CpuList::all())),
            ["cpu-list", "ordered"] => mapping.is_ordered = true,
            [] | ["none" | "board" | "cpu-list"] => {
                mapping.bind_to = Some(BindTo { unit: None, count: None })
            }
            ["slot"] => mapping.bind_to = Some(BindTo { unit: Some(Unit::Core), count: None }),
            [unit] => mapping.bind_to = Some(BindTo { unit: Some(parse_unit(unit)?), count: None }),
            [unit, count] => {
                mapping.bind_to =
                    Some(BindTo { unit: Some(parse_unit(unit)?), count: Some(parse_count(count)?) })
            }
            _ => refuse!("write none, a unit such as core with an optional :COUNT, or user:LIST"),
        }
        Ok(())
    }

    pub(super) fn map_by(&mut self, value: &str) -> Result<()> {
        if is_device(value) {
            return self.ignore(0, NO_DEVICES);
        }
        let (mut words, mut file, mut spans) = (Vec::new(), None, false);
        let mapping = &mut self.own.mapping;
        for part in value.split(':') {
            match part.split_once('=').map(|(key, value)| (key.to_ascii_lowercase(), value)) {
                Some((key, path)) if key == "file" => file = Some(Path::new(path)),
                Some((key, list)) if key == "pe-list" => mapping.within = Some(CpuList::parse(list)?),
                _ => {
                    for word in part.split(',').filter(|word| !word.is_empty()).map(full) {
                        match (word.as_str(), word.strip_prefix("pe=")) {
                            (_, Some(count)) => mapping.cores = Some(parse_count(count)?),
                            ("span", _) => spans = true,
                            ("hwtcpus", _) => mapping.counts_threads = true,
                            ("ordered", _) => mapping.is_ordered = true,
                            ("nolocal", _) => self.options.selection.skips_this_host = true,
                            ("nooversubscribe", _) => self.options.selection.forbids_oversubscription = true,
                            (word, _) if word == "inherit" || HARMLESS.contains(&word) => {}
                            _ => words.push(word),
                        }
                    }
                }
            }
        }
        let by =
            |unit: &str, run, width| Ok::<_, crate::Error>(Map { domain: parse_unit(unit)?, run, width });
        let (spread, map) = match (&Vec::from_iter(words.iter().map(String::as_str))[..], file) {
            (["rankfile"], Some(file)) => return Rankfile::read(file).map(|read| self.rankfile = Some(read)),
            (["seq"], file) => {
                self.own.hosts = file.map(hostfile::read).transpose()?.or(self.own.hosts.take());
                (Some(Spread::Lines), None)
            }
            ([] | ["slot" | "board"], None) => (None, None),
            (["node"], None) => (Some(Spread::Cyclic), None),
            (["ppr", count, "node" | "board"], None) => (Some(Spread::PerHost(parse_count(count)?)), None),
            (["ppr", count, unit], None) => {
                let map = by(unit, parse_count(count)?, 1)?;
                (Some(Spread::PerHost(map.run.saturating_mul(count_of(map.domain)?))), Some(map))
            }
            ([unit], None) if *unit != "rankfile" => {
                let map = by(unit, 1, 1)?;
                (spans.then(|| count_of(map.domain)).transpose()?.map(Spread::Span), Some(map))
            }
            ([unit, width], None) => (None, Some(by(unit, 1, parse_count(width)?)?)),
            _ => refuse!(
                "write slot, node, seq, a unit such as socket, ppr:COUNT:node or rankfile:file=FILE, with an \
                 optional :PE=COUNT"
            ),
        };
        self.own.mapping.map_by(MapBy { spread, map });
        Ok(())
    }

    pub(super) fn rank_by(&mut self, value: &str) -> Result<()> {
        let words: Vec<_> = value.split([':', ',']).map(full).collect();
        let across = |unit, spans: bool| {
            Ok::<_, crate::Error>(RankBy::Unit(unit, if spans { count_of(unit)? } else { u32::MAX }))
        };
        self.own.mapping.rank_by = Some(match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["slot" | "board"] => RankBy::Slot,
            ["node"] | ["node" | "board", "span"] => RankBy::Node,
            ["fill" | "core" | "hwthread"] | [_, "fill"] => RankBy::Fill,
            ["span"] => RankBy::Span,
            [unit] => across(parse_unit(unit)?, false)?,
            [unit, "span"] => across(parse_unit(unit)?, true)?,
            _ => refuse!("write slot, node, fill, span, or a unit such as socket with an optional :span"),
        });
        Ok(())
    }
}
