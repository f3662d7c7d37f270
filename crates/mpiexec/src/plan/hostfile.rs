//! Host lists in MPICH's syntax (`name:4`) and Open MPI's (`name slots=4 max_slots=8`).

use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv6Addr};
use std::path::Path;

use super::layout::Slots;
use super::parse_count;
use crate::{Error, Result, refuse};

/// Room for a line for each rank of the largest job.
const MAX_BYTES: u64 = 64 << 20;

pub fn read(path: &Path) -> Result<Vec<Slots>> {
    let text = read_text(path)?;
    parse(&text).map_err(|cause| Error(format!("{}: {cause}", path.display())))
}

/// A file that a person wrote. Bytes that are not text do no harm in a comment.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    if let Err(cause) = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        refuse!("cannot read {}: {cause}", path.display());
    }
    if bytes.len() as u64 > MAX_BYTES {
        refuse!("{} is over the limit of {} MiB", path.display(), MAX_BYTES >> 20);
    }
    if bytes.contains(&0) {
        refuse!("{} has zero bytes, as UTF-16 does; save it as UTF-8 text", path.display());
    }
    Ok(String::from_utf8_lossy(&bytes).replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn parse(text: &str) -> Result<Vec<Slots>> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('#').next().unwrap_or_default();
        if !line.trim().is_empty() {
            entries.extend(parse_list(line).map_err(|cause| Error(format!("line {number}: {cause}")))?);
        }
    }
    if entries.is_empty() {
        refuse!("it names no host; write one on each line, as NAME or NAME:SLOTS");
    }
    Ok(entries)
}

/// Entries with commas between them.
pub fn parse_list(text: &str) -> Result<Vec<Slots>> {
    let entries = text.split(',').filter(|entry| !entry.trim().is_empty());
    let entries: Vec<_> = entries.map(parse_entry).collect::<Result<_>>()?;
    if entries.is_empty() {
        refuse!("it names no host");
    }
    Ok(entries)
}

fn parse_entry(text: &str) -> Result<Slots> {
    let text = join_around(&join_around(text, "="), ":");
    let mut words = text.split_whitespace();
    let (name, mut count) = split_count(words.next().unwrap_or_default())?;
    let (mut user, name) = name.split_once('@').map_or((None, name), |(user, name)| (Some(user), name));
    let mut limit = None;
    for word in words {
        let Some((key, value)) = word.split_once('=') else {
            refuse!(
                "{word:?} follows {name}; write one host on each line, as NAME:SLOTS or NAME slots=SLOTS"
            );
        };
        match key.to_ascii_lowercase().replace('-', "_").as_str() {
            "slots" | "cpu" | "count" => {
                let slots = parse_count(value)?;
                if count.replace(slots).is_some_and(|earlier| earlier != slots) {
                    refuse!("{name} has two different slot counts; keep one");
                }
            }
            "max_slots" | "slots_max" => limit = Some(parse_count(value)?),
            "user" | "username" => user = Some(value),
            // The network finds a working interface by itself.
            "ifhn" => {}
            _ => refuse!("{key:?} is none of slots, max_slots and user"),
        }
    }
    if name == "+e" || name.strip_prefix("+n").is_some_and(|place| place.parse::<u32>().is_ok()) {
        return Ok(Slots::new(name, count.unwrap_or(0)));
    }
    let name = checked_name(name)?.to_ascii_lowercase();
    let host = user.map(checked_name).transpose()?.map_or(name.clone(), |user| format!("{user}@{name}"));
    let count = count.or(limit);
    Ok(Slots { host, count: count.unwrap_or(1), is_count_given: count.is_some(), limit })
}

/// Removes the spaces that people type around a sign.
fn join_around(text: &str, sign: &str) -> String {
    text.split(sign).map(str::trim).collect::<Vec<_>>().join(sign)
}

/// Splits `name:4`. An IPv6 address has brackets if it has a count.
fn split_count(word: &str) -> Result<(&str, Option<u32>)> {
    let (name, count) = match word.rsplit_once(':') {
        Some((name, count)) if word.parse::<Ipv6Addr>().is_err() && !word.ends_with(']') => {
            (name, Some(parse_count(count)?))
        }
        _ => (word, None),
    };
    Ok((name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), count))
}

/// A name goes on ssh's command line, where it must not pass for an option or for shell syntax.
pub fn checked_name(name: &str) -> Result<&str> {
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        refuse!("{name:?} is not a host's name; write slots as NAME:SLOTS");
    }
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if name.len() > 255 || name.starts_with('-') || !(plain || name.parse::<IpAddr>().is_ok()) {
        refuse!("{name:.80?} is not a name or address; names have letters, digits, `.`, `_` and `-`");
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_syntaxes_and_untidy_typing_agree() {
        let clean = [Slots::new("a", 2), Slots::uncounted("b.example"), Slots::new("fd00::1", 3)];
        for text in [
            "a:2\nb.example\n[fd00::1]:3",
            "# nodes\n\n\tA\tSLOTS = 2  # two\r\nB.Example\r\nfd00::1 slots=3\r\n",
            "a : 2 ifhn=a-ib, b.example,\n[fd00::1] cpu=3",
        ] {
            assert_eq!(parse(text).unwrap(), clean, "{text:?}");
        }
        let limited = Slots { limit: Some(4), ..Slots::new("Ann@a", 4) };
        assert_eq!(parse("a user=Ann max-slots=4").unwrap(), [limited]);
    }

    #[test]
    fn doubtful_lines_are_refused_by_number() {
        for line in ["a 4", "a,4", "a:0", "a:2 slots=3", "a slot=2", "-oProxyCommand=x", "a;b", ":2", "@a"] {
            let error = parse(&format!("ok\n{line}")).unwrap_err();
            assert!(error.0.starts_with("line 2: "), "{line}: {error}");
        }
    }
}
