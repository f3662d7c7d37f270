//! From a list of hosts as it was typed to the one that ranks are placed on.

use std::collections::{HashMap, HashSet};

use super::layout::Slots;
use crate::binding::usable_cores;
use crate::{Result, refuse};

#[derive(Debug, Clone, Copy, Default)]
pub struct Selection {
    pub skips_this_host: bool,
    pub forbids_oversubscription: bool,
    /// Whether hosts go by ascending, or by descending, counts of slots.
    pub is_ascending: Option<bool>,
}

/// `+n2` is the job's third host, and `+e:2` its next two that no list has named.
pub fn is_relative(slots: &Slots) -> bool {
    slots.host.starts_with('+')
}

/// Each host once, with all its slots.
fn merged(list: &[Slots]) -> Vec<Slots> {
    let (mut merged, mut places) = (Vec::<Slots>::new(), HashMap::new());
    for slots in list {
        match places.insert(&slots.host, places.get(&slots.host).copied().unwrap_or(merged.len())) {
            Some(place) => merged[place].count = merged[place].count.saturating_add(slots.count),
            None => merged.push(slots.clone()),
        }
    }
    merged
}

impl Selection {
    /// `base` has the hosts that relative names stand for, and `named` those that earlier lists have taken.
    pub fn apply(&self, list: &[Slots], base: &[Slots], named: &mut HashSet<String>) -> Result<Vec<Slots>> {
        let base = if list.iter().any(is_relative) { merged(base) } else { Vec::new() };
        let mut chosen = Vec::new();
        for slots in list {
            let from = chosen.len();
            if let Some(place) = slots.host.strip_prefix("+n") {
                let Some(found) = place.parse().ok().and_then(|place: usize| base.get(place)) else {
                    refuse!("there is no host {}; the job's {} are counted from 0", slots.host, base.len());
                };
                chosen.push(Slots {
                    count: if slots.count == 0 { found.count } else { slots.count },
                    ..found.clone()
                });
            } else if is_relative(slots) {
                let wanted = if slots.count == 0 { u32::MAX } else { slots.count };
                chosen.extend(
                    base.iter().filter(|it| !named.contains(&it.host)).take(wanted as usize).cloned(),
                );
                if chosen.len() - from < slots.count.max(1) as usize {
                    refuse!("+e asks for more unused hosts than the job has");
                }
            } else {
                chosen.push(slots.clone());
            }
            named.extend(chosen[from..].iter().map(|it| it.host.clone()));
        }
        chosen.retain(|it| !(self.skips_this_host && bootstrap::is_this_host(&it.host)));
        if chosen.is_empty() && !list.is_empty() {
            refuse!("no host is left but this one, which -nolocal leaves out; name others");
        }
        if let Some(is_ascending) = self.is_ascending {
            chosen.sort_by_key(|it| if is_ascending { it.count } else { !it.count });
        }
        if self.forbids_oversubscription {
            let cores = usable_cores() as u32;
            let room =
                |it: Slots| (it.host, if it.count == 1 && !it.is_count_given { cores } else { it.count });
            let rooms: HashMap<_, _> = merged(&chosen).into_iter().map(room).collect();
            chosen.iter_mut().for_each(|it| it.limit = it.limit.into_iter().chain([rooms[&it.host]]).min());
        }
        Ok(chosen)
    }
}
