//! Numbers and names as people read them.

pub fn time(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let Some((size, unit)) = units.into_iter().find(|(size, _)| nanoseconds as f64 >= *size) else {
        return if nanoseconds == 0 { "0".to_owned() } else { format!("{nanoseconds} ns") };
    };
    let value = nanoseconds as f64 / size;
    format!("{value:.*} {unit}", 2 - (value.log10() as usize).min(2))
}

pub fn bytes(count: u64) -> String {
    if count == 0 { "0".to_owned() } else { bytesize::ByteSize(count).to_string() }
}

pub fn share(part: u64, whole: u64) -> f64 {
    (100.0 * part as f64 / whole.max(1) as f64).min(100.0)
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", share(part, whole))
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out the characters that would move the cursor, or turn the text round.
pub fn visible(text: &str) -> String {
    let is_plain =
        |it: char| !it.is_control() && !matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|it| if is_plain(it) { it.to_string() } else { it.escape_default().to_string() })
        .collect()
}
