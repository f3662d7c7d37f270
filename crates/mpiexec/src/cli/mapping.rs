//! The values of `-bind-to` and `-map-by`.

use crate::agent::topology;
use crate::plan::{Binding, Spread, Unit, parse_count};
use crate::{Result, refuse};

/// What the two flags have asked for so far.
#[derive(Default)]
pub struct Mapping {
    /// `Some(None)` for `-bind-to none`.
    unit: Option<Option<Unit>>,
    width: Option<u32>,
    /// From `PE=`.
    pub cores: Option<u32>,
    across: Option<Unit>,
    run: Option<u32>,
}

/// Modifiers that allow what Campion does anyway, or that only tune another launcher.
const HARMLESS: [&str; 5] = ["oversubscribe", "overload-allowed", "overload", "if-supported", "span"];

impl Mapping {
    /// Takes `none`, `UNIT` or `UNIT:COUNT`.
    pub fn bind_to(&mut self, value: &str) -> Result<()> {
        let value = value.to_ascii_lowercase();
        let mut words = value.split([':', ',']).filter(|word| !HARMLESS.contains(word));
        self.unit = Some(words.next().filter(|&word| word != "none").map(Unit::parse).transpose()?);
        self.width = words.next().map(parse_count).transpose()?;
        Ok(())
    }

    /// Takes `slot`, `node`, `UNIT` or `ppr:COUNT:WHERE`, each with an optional `:PE=COUNT`.
    pub fn map_by(&mut self, value: &str) -> Result<Option<Spread>> {
        let value = value.to_ascii_lowercase();
        let mut words = Vec::new();
        for word in value.split([':', ',']).filter(|word| !word.is_empty() && !HARMLESS.contains(word)) {
            match word.strip_prefix("pe=") {
                Some(count) => self.cores = Some(parse_count(count)?),
                None => words.push(word),
            }
        }
        let mut deal_across = |word| {
            let unit = Unit::parse(word)?;
            // Units in order is what binding does anyway.
            self.across = Some(unit).filter(|unit| !matches!(unit, Unit::Thread | Unit::Core));
            Ok(unit)
        };
        Ok(match words[..] {
            [] | ["slot"] => None,
            ["node"] => Some(Spread::Cyclic),
            ["ppr", count, "node"] => Some(Spread::PerHost(parse_count(count)?)),
            ["ppr", count, unit] => {
                let (count, units) = (parse_count(count)?, topology::units(deal_across(unit)?)?.len());
                self.run = Some(count);
                Some(Spread::PerHost(count.saturating_mul(units as u32)))
            }
            [unit] => deal_across(unit).map(|_| None)?,
            _ => refuse!(
                "write slot, node, a unit such as socket, or ppr:COUNT:node, with an optional :PE=COUNT"
            ),
        })
    }

    /// Ranks are confined only by `-bind-to`, or by `PE=`, which asks for so many cores.
    pub fn binding(&self) -> Option<Binding> {
        let unit = self.unit.unwrap_or(self.cores.map(|_| Unit::Core))?;
        Some(Binding {
            unit,
            width: self.width.or(self.cores).unwrap_or(1),
            across: self.across,
            run: self.run.unwrap_or(1),
        })
    }
}
