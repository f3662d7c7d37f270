//! Labels and file names, in which a letter after `%` stands for something of a rank.

use std::time::Instant;

use bootstrap::Placement;
use bootstrap::control::Member;

use crate::system::date;

/// What patterns can say of a world.
pub struct Facts {
    pub placement: Placement,
    pub host_names: Vec<String>,
    pub started: Instant,
}

impl Facts {
    /// `%r`, `%h`, `%g`, `%p` and `%t` are Hydra's, and the capitals make Open MPI's names and dates.
    pub fn expand(&self, pattern: &str, Member { world, rank }: Member) -> String {
        let host = self.placement.host_of(rank);
        let (mut text, mut letters) = (String::new(), pattern.chars());
        while let Some(letter) = letters.next() {
            if letter != '%' {
                text.push(letter);
                continue;
            }
            text += &match letters.next() {
                Some('r') if world == 0 => rank.to_string(),
                Some('r') => format!("{world}.{rank}"),
                Some('h') => self.host_names[host as usize].clone(),
                Some('g') => world.to_string(),
                Some('p') => host.to_string(),
                Some('t') => format!("{:.6}", self.started.elapsed().as_secs_f64()),
                Some('R') => format!("{rank:0width$}", width = self.placement.size().to_string().len()),
                Some('J') => (world + 1).to_string(),
                Some('D') => date(),
                Some('%') | None => "%".to_owned(),
                Some(other) => format!("%{other}"),
            };
        }
        text
    }
}
