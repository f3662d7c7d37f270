//! One setting: its declaration, and how its text becomes a value.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

/// The values that a setting takes.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// `1`, `on`, `yes` or `true`, and their opposites.
    Switch,
    /// A whole number, with an optional `K`, `M` or `G` for powers of 1,024.
    Number,
    /// One of a list of words.
    Choice(&'static [&'static str]),
    /// Any text.
    Text,
}

/// An environment variable that Campion reads.
#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub about: &'static str,
}

/// Values that the program has set, which come before the environment's.
static OVERRIDES: Mutex<BTreeMap<&str, String>> = Mutex::new(BTreeMap::new());

impl Setting {
    /// Changes the value for this process alone.
    pub fn set(&self, text: String) {
        OVERRIDES.lock().unwrap().insert(self.name, text);
    }

    /// An empty variable counts as unset.
    fn given(&self) -> Option<String> {
        let inherited = || std::env::var_os(self.name).map(|text| text.to_string_lossy().trim().to_owned());
        OVERRIDES.lock().unwrap().get(self.name).cloned().or_else(inherited).filter(|text| !text.is_empty())
    }

    /// Whether the user has chosen the value.
    pub fn is_given(&self) -> bool {
        self.given().is_some()
    }

    /// The value in force, as text.
    pub fn text(&self) -> String {
        let text = self.given().unwrap_or_else(|| self.default.to_owned());
        if matches!(self.kind, Kind::Text) { text } else { text.to_ascii_lowercase() }
    }

    /// The value of a switch. [`Self::check`] has refused anything else at start-up.
    pub fn is_on(&self) -> bool {
        switch(&self.text()).unwrap_or_default()
    }

    /// The value of a number. [`Self::check`] has refused anything else at start-up.
    pub fn number(&self) -> u64 {
        number(&self.text()).unwrap_or_default()
    }

    /// The value of a time limit: at least a second, and not so long that a clock would overflow.
    pub fn seconds(&self) -> Duration {
        Duration::from_secs(self.number().clamp(1, 1 << 24))
    }

    /// Says what is wrong with the value in force, and what would be right.
    pub fn check(&self) -> Result<(), String> {
        let text = self.text();
        let wanted = match self.kind {
            Kind::Switch if switch(&text).is_none() => "0 or 1".to_owned(),
            Kind::Number if number(&text).is_none() => "a whole number, such as 64 or 16M".to_owned(),
            Kind::Choice(words) if !words.contains(&text.as_str()) => format!("one of {}", words.join(", ")),
            _ => return Ok(()),
        };
        Err(format!("{} is {text:?}; set it to {wanted}", self.name))
    }
}

/// The value of a switch in another environment than this process's.
pub fn is_on(text: &str) -> bool {
    switch(&text.trim().to_ascii_lowercase()).unwrap_or_default()
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "on" | "yes" | "true" => Some(true),
        "0" | "off" | "no" | "false" => Some(false),
        _ => None,
    }
}

fn number(text: &str) -> Option<u64> {
    let scaled = |(suffix, shift)| Some((text.strip_suffix(suffix)?, shift));
    let (digits, shift) = [('k', 10), ('m', 20), ('g', 30)].into_iter().find_map(scaled).unwrap_or((text, 0));
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}
