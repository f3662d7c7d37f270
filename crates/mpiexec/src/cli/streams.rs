//! The values of the flags for input, output and what the launcher shows.

use std::ops::RangeInclusive;

use super::parser::{Parser, timeout};
use crate::{Error, Result, refuse};

pub const RANK_LABEL: &str = "[%r] ";

/// `none`, `all`, or a list such as `0,2-4`.
pub fn readers(text: &str) -> Result<Vec<RangeInclusive<u32>>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
    };
    match text {
        "none" => Ok(Vec::new()),
        "all" => Ok(vec![0..=u32::MAX]),
        _ => text
            .split(',')
            .map(range)
            .collect::<Option<_>>()
            .ok_or_else(|| Error(format!("{text:?} is none of a rank, a list of ranks, all and none"))),
    }
}

/// Takes the known qualifiers off the end of `name:nocopy,nojobid`. A file's name may have colons too.
fn qualified(mut text: &str) -> (&str, Vec<String>) {
    let mut qualifiers = Vec::new();
    while let Some((before, word)) = text.rsplit_once([':', ',']) {
        let word = word.to_ascii_lowercase();
        if !["nocopy", "nojobid", "raw", "parseable", "parsable"].contains(&word.as_str()) {
            break;
        }
        qualifiers.push(word);
        text = before;
    }
    (text, qualifiers)
}

/// The directives of a list, each with its name in lower case and its value. Any start of a name will do.
fn directives(list: &str) -> impl Iterator<Item = (String, &str)> {
    let items = list
        .split(',')
        .filter(|item| !item.is_empty())
        .map(|item| item.split_once('=').unwrap_or((item, "")));
    items.map(|(name, value)| (name.to_ascii_lowercase(), value))
}

impl Parser {
    /// As Open MPI 4.1 lays the files out.
    pub(super) fn output_folder(&mut self, value: &str) {
        let (folder, qualifiers) = qualified(value);
        let job = if qualifiers.iter().any(|word| word == "nojobid") { "" } else { "/%J" };
        let folder = folder.replace('%', "%%");
        let streams = &mut self.options.streams;
        streams.files = ["stdout", "stderr"].map(|name| Some(format!("{folder}{job}/rank.%R/{name}")));
        streams.shows_files = qualifiers.iter().all(|word| word != "nocopy");
    }

    pub(super) fn output(&mut self, list: &str) -> Result<()> {
        for (name, value) in directives(list) {
            let (name, streams) = (qualified(&name).0, &mut self.options.streams);
            match () {
                () if "tag".starts_with(name) || "tag-fullname".starts_with(name) => {
                    streams.label = Some(RANK_LABEL.to_owned())
                }
                () if "tag-detailed".starts_with(name) => streams.label = Some("[%r][%h] ".to_owned()),
                () if "timestamp".starts_with(name) => streams.has_dates = true,
                () if "merge-stderr-to-stdout".starts_with(name) => streams.merges_errors = true,
                () if "directory".starts_with(name) && !value.is_empty() => self.output_folder(value),
                () if "filename".starts_with(name) && !value.is_empty() => {
                    let stem = qualified(value).0.replace('%', "%%");
                    streams.files = ["out", "err"].map(|end| Some(format!("{stem}.%J.%R.{end}")));
                }
                () if name == "xml" => self.note(format!("{} xml", self.typed), "output is plain text"),
                () if ["nocopy", "raw"].contains(&name) => {}
                () => refuse!("{name:?} is none of tag, timestamp, merge, dir=FOLDER and file=NAME"),
            }
        }
        let streams = &mut self.options.streams;
        streams.shows_files = !list.split([':', ',']).any(|word| word.eq_ignore_ascii_case("nocopy"));
        Ok(())
    }

    pub(super) fn display(&mut self, list: &str) -> Result<()> {
        for (name, _) in directives(qualified(list).0) {
            let shows = &mut self.options.shows;
            match () {
                () if "allocation".starts_with(&name) => shows.hosts = true,
                () if "bindings".starts_with(&name) => shows.bindings = true,
                () if "map-devel".starts_with(&name) => (shows.map, shows.bindings) = (true, true),
                () if "topology".starts_with(&name) || "cpus".starts_with(&name) => {
                    self.note(format!("{} {name}", self.typed), "`lstopo` shows a host's processors")
                }
                () => refuse!("{name:?} is none of allocation, map and bindings"),
            }
        }
        Ok(())
    }

    pub(super) fn runtime_options(&mut self, list: &str) -> Result<()> {
        for (name, value) in directives(list) {
            let is_on = !value.starts_with(['0', 'f', 'F']);
            match name.as_str() {
                "donotlaunch" => self.options.only_maps = is_on,
                "recoverable" | "continuous" => self.options.survive = is_on,
                "timeout" => self.options.timeout = timeout(value)?,
                _ => self.note(format!("{} {name}", self.typed), "it sets up another launcher"),
            }
        }
        Ok(())
    }
}
