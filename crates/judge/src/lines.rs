//! The lines of a report. Ranks in the same state share one, so a subtree's lines take bounded room.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ranks::{Ranks, Span};
use crate::waiting::{Naming, Waiting};

pub const LINES_SHOWN: usize = 40;
/// Ranks whose states differ only in their peers are told apart while that takes no more runs of ranks.
const SPANS_TOLD_APART: usize = 32;
/// Fewer ranks than this are clearer with their peers' own numbers.
const FEWEST_RELATIVE: usize = 3;

/// Each state's runs of ranks, which trimming joins. `None` once they are too many.
type Variants = Option<BTreeMap<String, Vec<Span>>>;

/// The ranks whose states are the same but for their peers.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Family {
    ranks: Ranks,
    absolute: Variants,
    relative: Variants,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lines(BTreeMap<String, Family>);

impl Lines {
    pub fn add(&mut self, waiting: &Waiting) {
        let ranks = Ranks::from_iter([waiting.process.span()]);
        let variant = |naming| Some([(waiting.state(naming), vec![waiting.process.span()])].into());
        let (absolute, relative) = (variant(Naming::Absolute), variant(Naming::Relative));
        self.add_family(waiting.state(Naming::None), Family { ranks, absolute, relative });
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(state, family)| self.add_family(state, family));
    }

    fn add_family(&mut self, state: String, family: Family) {
        let Some(known) = self.0.get_mut(&state) else { return drop(self.0.insert(state, family)) };
        known.ranks.add(&family.ranks);
        for (ours, theirs) in [(&mut known.absolute, family.absolute), (&mut known.relative, family.relative)]
        {
            let merged = ours.take().zip(theirs).map(|(mut ours, theirs)| {
                theirs.into_iter().for_each(|(state, spans)| ours.entry(state).or_default().extend(spans));
                ours
            });
            *ours = merged.filter(|variants| variants.len() <= SPANS_TOLD_APART);
        }
    }

    pub fn trim(&mut self) {
        let families = std::mem::take(&mut self.0).into_iter();
        self.0 = families.k_smallest_by_key(LINES_SHOWN, |(_, family)| family.ranks.first()).collect();
        for Family { ranks, absolute, relative } in self.0.values_mut() {
            for variants in [absolute, relative] {
                let room = SPANS_TOLD_APART + 2 * ranks.span_count();
                for spans in variants.iter_mut().flat_map(BTreeMap::values_mut) {
                    *spans = Ranks::from(std::mem::take(spans)).into();
                }
                variants.take_if(|variants| variants.values().map(Vec::len).sum::<usize>() > room);
            }
        }
    }

    pub fn states(&self) -> Vec<(&str, Ranks)> {
        let mut lines = Vec::new();
        for (state, Family { ranks, absolute, relative }) in &self.0 {
            let mut left = ranks.clone();
            for (variants, fewest) in
                [(absolute, 2), (relative, FEWEST_RELATIVE), (absolute, 1), (relative, 1)]
            {
                for (state, spans) in variants.iter().flatten() {
                    let ranks = Ranks::from(spans.clone()).among(&left);
                    if ranks.count() >= fewest {
                        left = left.without(&ranks);
                        lines.push((state.as_str(), ranks));
                    }
                }
            }
            lines.extend((!left.is_empty()).then_some((state.as_str(), left)));
        }
        lines
    }
}
