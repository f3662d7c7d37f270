//! What must hold once a simulated pool has ended.

use std::collections::BTreeMap;

use super::program::{Program, ROOTS, children, inputs};
use super::world::World;
use crate::protocol::Ending;
use crate::{Fate, Summary};

pub fn check(world: &World) {
    let story = &world.story;
    let survivors = || world.processes.iter().map(|it| (it.dead, &it.program)).enumerate();
    let survivors = || survivors().filter_map(|(index, (dead, program))| (!dead).then_some((index, program)));
    for (index, Program { agent, .. }) in survivors() {
        if agent.node.ending() == Some(Ending::Retired) {
            assert!(agent.store.is_empty(), "agent {index} has kept something");
        } else {
            assert_eq!(agent.node.ending(), Some(Ending::Orphaned));
            let keepers_gone = world.deaths + story.leavers.min(1) >= 3 || world.deaths as usize >= index;
            assert!(keepers_gone || world.applications.contains_key(&index), "the ledger was lost");
        }
    }
    assert!(world.poisoned <= world.policy.attempts.into());
    assert!(
        world.resumed.iter().all(|id| !story.runs.contains_key(id)),
        "a task that was done has run again"
    );
    let mut summaries = survivors().filter_map(|(_, program)| program.agent.summary.as_deref());
    let Some(summary) = summaries.next() else { return };
    assert!(summaries.all(|other| other == summary));
    let is_undone = !summary.failed.is_empty() || !summary.lost.is_empty();
    assert!(world.complaints == u32::from(is_undone) || (is_undone && world.deaths > 0));
    for (index, program) in survivors().filter(|(_, program)| program.agent.summary.is_some()) {
        if index < world.founders || world.policy.keep_result {
            check_outcomes(world, summary, program);
        }
    }
    if world.deaths == 0 && !story.gave_up && story.leavers == 0 {
        let is_cut_off = summary.stopped || story.was_cancelled;
        let is_right = |(&id, &runs): (&u64, &u32)| match story.failing == Some(id) {
            true => runs == world.policy.attempts.into() || is_cut_off,
            false => runs == 1,
        };
        assert!(story.runs.iter().all(is_right), "{:?}", story.runs);
    }
    let had_company =
        world.processes.len().saturating_sub(story.leavers as usize + world.applications.len()) > 3;
    let doubled = world.policy.copies == 2 && world.budget == u64::MAX && had_company;
    // A root that its pusher has not had confirmed may die with it.
    let lost = summary.lost.iter().filter(|id| !ROOTS.contains(id) || story.stored_roots.contains(id));
    assert!(lost.count() == 0 || world.deaths > u32::from(doubled), "lost {:?}", summary.lost);
}

/// A listener has heard of each task once, as the summary has it.
fn check_outcomes(world: &World, summary: &Summary, program: &Program) {
    let story = &world.story;
    let fates: BTreeMap<_, _> = program.outcomes.iter().cloned().collect();
    assert_eq!(fates.len(), program.outcomes.len(), "a task has ended twice: {:?}", program.outcomes);
    let is_done = |id: &u64| fates.get(id) == Some(&Fate::Done(()));
    // The result of a task that was done can be lost later.
    let may_be_done = |id: &u64| is_done(id) || summary.lost.contains(id);
    let parents: BTreeMap<_, _> =
        fates.keys().flat_map(|&id| children(id, story.limit).into_iter().map(move |it| (it, id))).collect();
    for (id, fate) in &fates {
        assert!(ROOTS.contains(id) || parents.get(id).is_some_and(may_be_done), "task {id} has no parent");
        let has_its_inputs = inputs(*id).iter().all(may_be_done);
        match fate {
            Fate::Done(()) => assert!(has_its_inputs || world.resumed.contains(id)),
            Fate::Lost => assert!(summary.lost.contains(id)),
            Fate::Cancelled => {
                assert!(story.unwanted.is_some_and(|it| it == *id || inputs(*id).contains(&it)))
            }
            Fate::Failed(reason) => {
                assert_eq!(summary.failed.binary_search(id).map(|place| &summary.reasons[place]), Ok(reason));
                assert!(
                    story.failing == Some(*id) || story.gave_up || world.deaths > 0 || !has_its_inputs,
                    "{reason}"
                );
            }
        }
    }
    assert!(world.resumed.iter().all(is_done) || summary.stopped);
    assert_eq!(
        summary.done as usize,
        fates.keys().filter(|id| is_done(id) && !summary.lost.contains(id)).count()
    );
    assert!(!story.was_cancelled || story.unwanted.is_some_and(|id| fates[&id] == Fate::Cancelled));
    if !summary.stopped {
        let of_done = parents.iter().filter(|(_, parent)| is_done(parent)).map(|(child, _)| child);
        assert!(
            of_done.chain(&story.stored_roots).all(|id| fates.contains_key(id)),
            "a task is missing: {fates:?}"
        );
        let counted = summary.done + summary.cancelled + (summary.failed.len() + summary.lost.len()) as u64;
        assert_eq!(counted, fates.len() as u64);
    }
}
