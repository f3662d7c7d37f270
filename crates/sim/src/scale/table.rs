//! The costs at three sizes, and the judgement of their growth.

use std::fmt;

use super::job::{Cost, RANKS_PER_HOST};
use super::steps;

/// Trees deepen and tables double in steps, so a cost may grow this much more than the logarithm.
const SLACK: f64 = 1.25;

type Column = (&'static str, fn(&Cost) -> u64);
const COLUMNS: [Column; 3] =
    [("Rounds", |it| it.rounds), ("Bytes", |it| it.bytes), ("Memory", |it| it.memory)];

pub struct Table {
    sizes: [u32; 3],
    rows: Vec<(&'static str, [Cost; 3])>,
}

impl Table {
    /// The sizes rise.
    pub fn measure(sizes: [u32; 3]) -> Self {
        let lives = sizes.map(steps::live);
        let row = |step: usize| (lives[0][step].0, lives.each_ref().map(|life| life[step].1));
        Self { sizes, rows: (0..lives[0].len()).map(row).collect() }
    }

    /// A sentence for each cost that grows faster than the logarithm of the number of hosts.
    pub fn faults(&self) -> Vec<String> {
        let logarithms = self.sizes.map(|size| f64::from(size.div_ceil(RANKS_PER_HOST)).log2());
        let mut faults = Vec::new();
        for ((step, costs), (column, of)) in self.rows.iter().flat_map(|row| COLUMNS.map(|it| (row, it))) {
            for (from, to) in [(0, 1), (1, 2), (0, 2)] {
                let (before, after) = (of(&costs[from]), of(&costs[to]));
                if after as f64 > SLACK * before as f64 * logarithms[to] / logarithms[from] {
                    let sizes = format!("from {} to {} ranks", self.sizes[from], self.sizes[to]);
                    faults.push(format!("{step}: {column} grows from {before} to {after}, {sizes}"));
                }
            }
        }
        faults
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [small, middle, large] = self.sizes;
        let heads = COLUMNS.map(|(name, _)| format!("{name} at {small} | {middle} | {large}"));
        writeln!(out, "| Step | {} |\n|---{}|", heads.join(" | "), "|--:".repeat(9))?;
        for (step, costs) in &self.rows {
            let cells = COLUMNS.map(|(_, of)| costs.each_ref().map(|cost| of(cost).to_string()).join(" | "));
            writeln!(out, "| {step} | {} |", cells.join(" | "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_for_each_rank_is_a_fault() {
        let sizes = [1 << 10, 1 << 13, 1 << 16];
        let faults = |memory: fn(u64) -> u64| {
            let costs = sizes.map(|size| Cost { memory: memory(size.into()), ..Cost::default() });
            Table { sizes, rows: vec![("Step", costs)] }.faults()
        };
        assert!(faults(|size| 20_000 + 1000 * u64::from(size.ilog2())).is_empty());
        assert!(!faults(|size| 20_000 + size).is_empty());
    }
}
