//! What each of a world's ranks gets of this host: its processors and its GPUs.

use bootstrap::control::Member;

use crate::binding::{Assignment, Party, Ranking, Topology, describe, seat};
use crate::plan::Program;
use crate::protocol::Start;
use crate::slurm::GPU_LISTS;
use crate::{Error, Result};

pub struct Seats {
    pub topology: Topology,
    pub assignment: Assignment,
    /// For each local rank, which program it runs.
    pub appnums: Vec<usize>,
}

impl Seats {
    /// For `locals`, beside so many `others` of other worlds.
    pub fn find(start: &Start, locals: &[u32], others: usize, host: &str) -> Result<Self> {
        let (mut first, mut appnums, mut parties) = (0, Vec::new(), Vec::new());
        for (appnum, Program { ranks, binding, pinning, .. }) in start.programs.iter().enumerate() {
            let own = first..first + ranks.unwrap_or_default();
            let ranks: Vec<_> =
                locals.iter().filter(|rank| own.contains(rank)).map(|rank| (rank - first) as usize).collect();
            appnums.extend(ranks.iter().map(|_| appnum));
            parties.extend((!ranks.is_empty()).then_some(Party { binding: *binding, pinning, ranks }));
            first = own.end;
        }
        let units = parties.iter().flat_map(|party| {
            let ranked =
                if let Some(Ranking::Across(unit)) = party.pinning.ranking { Some(unit) } else { None };
            party.binding.units().chain(ranked)
        });
        let topology = Topology::read(units)?;
        let is_one_program =
            appnums.windows(2).all(|pair| are_alike(&start.programs[pair[0]], &start.programs[pair[1]]));
        let assignment = seat(&topology, &parties, is_one_program, others)
            .map_err(|cause| Error(format!("cannot bind the ranks on {host}: {cause}")))?;
        Ok(Self { topology, assignment, appnums })
    }

    pub fn describe(&self, member: Member, local_rank: usize, host: &str) -> String {
        match &self.assignment.masks[local_rank] {
            Some(mask) => format!("{member} on {host} is bound to {}", describe(&self.topology, mask)),
            None => format!("{member} on {host} is not bound"),
        }
    }
}

/// Whether two parts of a command line can be expected to keep as many threads busy.
fn are_alike(one: &Program, other: &Program) -> bool {
    let threads = |program: &Program| {
        program
            .environment
            .iter()
            .rfind(|(name, _)| name == "OMP_NUM_THREADS")
            .map(|(_, count)| count.clone())
    };
    std::ptr::eq(one, other) || (one.command == other.command && threads(one) == threads(other))
}

/// Narrows this host's lists of GPUs, but for one that the program has been given.
pub fn gpu_variables(start: &Start, program: &Program, place: usize) -> Vec<String> {
    let Some(binding) = &start.gpus else { return Vec::new() };
    let mut lists = GPU_LISTS.map(|name| std::env::var(name).ok().map(|list| binding.share(&list, place)));
    if lists.iter().all(Option::is_none) {
        lists[..3].fill(binding.share_of_all(place));
    }
    // AMD's HIP takes CUDA's list as places in ROCR's, so narrowing both would leave most ranks no GPU.
    if let [Some(_), rocr, ..] = &mut lists {
        *rocr = None;
    }
    let is_free = |name: &&str| program.environment.iter().all(|(own, _)| own != name);
    GPU_LISTS
        .iter()
        .zip(lists)
        .filter(|(name, _)| is_free(name))
        .filter_map(|(name, list)| Some(format!("{name}={}", list?)))
        .collect()
}
