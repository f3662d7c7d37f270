use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::assign::{Demand, assign};
use super::*;

/// Sockets, NUMA nodes in each, cores in each, and threads in each.
type Shape = [usize; 4];

/// Numbered as many servers are: sockets alternate, and a core's second thread comes after all first ones.
fn machine([sockets, nodes, cores, threads]: Shape, is_usable: impl Fn(usize) -> bool) -> Topology {
    let all_cores = sockets * nodes * cores;
    let leaders = |leader: &dyn Fn(usize) -> usize| {
        (0..all_cores * threads).map(|cpu| (cpu, leader(cpu % all_cores))).collect()
    };
    let leaders = [
        (Unit::Socket, leaders(&|core| core % sockets)),
        (Unit::Numa, leaders(&|core| core % sockets + core / sockets / cores * cores * sockets)),
        (Unit::Core, leaders(&|core| core)),
    ];
    let cpus: Vec<_> = (0..all_cores * threads).filter(|&cpu| is_usable(cpu)).collect();
    Topology::new(cpus.clone(), cpus.len(), leaders.into())
}

fn assigned(topology: &Topology, bindings: &[Binding]) -> (Vec<Vec<usize>>, usize) {
    let found = assign(topology, &Demand { bindings, is_one_program: true, others: 0 });
    (found.masks.into_iter().map(|mask| mask.unwrap_or(topology.cpus.clone())).collect(), found.cores_each)
}

fn shapes() -> impl Strategy<Value = Shape> {
    [1..5usize, 1..4, 1..7, 1..3]
}

/// A machine of which the launcher has been given all, or any part.
fn topologies() -> impl Strategy<Value = Topology> {
    (shapes(), prop::option::of(prop::collection::vec(any::<bool>(), 144))).prop_map(|(shape, mask)| {
        machine(shape, |cpu| cpu == 0 || mask.as_ref().is_none_or(|mask| mask[cpu]))
    })
}

fn bindings() -> impl Strategy<Value = Binding> {
    let unit = || prop::sample::select(vec![Unit::Thread, Unit::Core, Unit::Numa, Unit::Socket]);
    let map = prop::option::of((unit(), 1..4u32).prop_map(|(domain, run)| Map { domain, run, width: 1 }));
    let units = (unit(), 1..4u32).prop_map(|(unit, count)| Target::Units(unit, count));
    (map, prop_oneof![Just(Target::Share), Just(Target::Nothing), units])
        .prop_map(|(map, to)| Binding { map, to })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn shares_divide_the_mask_fairly_and_in_order(topology in topologies(), pick: prop::sample::Index) {
        let ranks = 1 + pick.index(topology.cpus.len());
        let (masks, cores_each) = assigned(&topology, &vec![Binding::default(); ranks]);
        prop_assert_eq!(&masks.concat(), &topology.cpus);
        prop_assert!(masks.len() == ranks && masks.iter().all(|mask| !mask.is_empty()) && cores_each > 0);
        let cores = topology.units(Unit::Core).len();
        let cores_of: Vec<_> = masks.iter().map(|mask| topology.split(mask, Unit::Core).len()).collect();
        if ranks <= cores {
            prop_assert_eq!(cores_of.iter().sum::<usize>(), cores, "two ranks share a core");
            prop_assert!(cores_of.iter().all(|&count| count >= cores / ranks));
        }
    }

    #[test]
    fn sockets_and_nodes_get_even_numbers_of_ranks(shape in shapes(), pick: prop::sample::Index) {
        let topology = machine(shape, |_| true);
        let ranks = 1 + pick.index(topology.cpus.len());
        let (masks, _) = assigned(&topology, &vec![Binding::default(); ranks]);
        for unit in [Unit::Socket, Unit::Numa] {
            let domains = topology.units(unit);
            for domain in &domains {
                let starts = masks.iter().filter(|mask| domain.contains(&mask[0])).count();
                prop_assert!((ranks / domains.len()..=ranks.div_ceil(domains.len())).contains(&starts));
            }
            if ranks % domains.len() == 0 {
                prop_assert!(masks.iter().all(|mask| topology.split(mask, unit).len() == 1));
            }
        }
    }

    #[test]
    fn any_request_stays_in_the_mask_and_oversubscription_is_known(
        topology in topologies(),
        programs in prop::collection::vec((bindings(), 1..12usize), 1..4),
    ) {
        let bindings: Vec<_> = programs.into_iter().flat_map(|(binding, ranks)| vec![binding; ranks]).collect();
        let (masks, cores_each) = assigned(&topology, &bindings);
        for mask in &masks {
            prop_assert!(!mask.is_empty() && mask.iter().all(|cpu| topology.cpus.contains(cpu)));
            prop_assert_eq!(BTreeSet::from_iter(mask).len(), mask.len());
            let inmates = masks.iter().filter(|other| other.iter().all(|cpu| mask.contains(cpu))).count();
            prop_assert!(cores_each <= mask.len() / inmates);
        }
    }
}

#[test]
fn nobody_is_bound_unasked_where_even_shares_would_be_wrong() {
    let topology = machine([2, 1, 2, 1], |_| true);
    let unbound = |topology: &Topology, ranks, is_one_program, others, cores_each| {
        let found =
            assign(topology, &Demand { bindings: &vec![Binding::default(); ranks], is_one_program, others });
        assert_eq!(found, Assignment { masks: vec![None; ranks], cores_each });
    };
    unbound(&topology, 5, true, 0, 0);
    unbound(&topology, 2, true, 3, 0);
    unbound(&topology, 2, false, 0, 2);
    let mut under_quota = topology;
    under_quota.capacity = 1;
    unbound(&under_quota, 2, true, 0, 0);
}

#[test]
fn ranks_are_dealt_over_two_sockets() {
    let topology = machine([2, 1, 2, 2], |_| true);
    let masks = |map, to, ranks| assigned(&topology, &vec![Binding { map, to }; ranks]).0;
    let by = |domain, run| Some(Map { domain, run, width: 1 });
    let cores = |count| Target::Units(Unit::Core, count);
    assert_eq!(masks(None, Target::Share, 3), [&[0, 4][..], &[2, 6], &[1, 5, 3, 7]]);
    assert_eq!(masks(by(Unit::Socket, 1), cores(1), 5), [[0, 4], [1, 5], [2, 6], [3, 7], [0, 4]]);
    assert_eq!(masks(by(Unit::Socket, 2), cores(1), 3), [[0, 4], [2, 6], [1, 5]]);
    assert_eq!(masks(by(Unit::Socket, 1), cores(2), 2), [[0, 4, 2, 6], [1, 5, 3, 7]]);
    assert_eq!(masks(by(Unit::Socket, 1), Target::Share, 4), [[0, 4], [1, 5], [2, 6], [3, 7]]);
    assert_eq!(masks(by(Unit::Core, 1), Target::Share, 2), [[0, 4], [2, 6]]);
}

#[test]
fn a_later_program_takes_the_cores_that_are_left() {
    let cores = |count| Binding { map: None, to: Target::Units(Unit::Core, count) };
    let (masks, cores_each) = assigned(&machine([1, 1, 4, 1], |_| true), &[cores(2), cores(1), cores(1)]);
    assert_eq!((masks, cores_each), (vec![vec![0, 1], vec![2], vec![3]], 1));
}

/// Each rank's cores on two sockets of four cores with two threads, or the error.
fn seated(binding: Binding, pinning: Pinning, ranks: usize) -> String {
    let topology = machine([2, 1, 4, 2], |_| true);
    let party = Party { binding, pinning: &pinning, ranks: (0..ranks).collect() };
    let cores = |mask: &Option<Vec<usize>>| {
        describe(&topology, mask.as_ref().unwrap()).split(' ').nth(3).unwrap().to_owned()
    };
    seat(&topology, &[party], true, 0)
        .map_or_else(|error| error.0, |found| Vec::from_iter(found.masks.iter().map(cores)).join(" "))
}

#[test]
fn lists_name_cores_in_the_order_of_the_machine() {
    let (list, free) = (|text| CpuList::parse(text).unwrap(), Binding::default());
    let pins = |numbering, pins| Pinning { numbering, pins: Some(pins), ..Pinning::default() };
    let rankfile = Pins::ByRank(["1:0-2", "0:0,1", "1-2", "0:3;1:*"].map(list).into());
    assert_eq!(seated(free, pins(Numbering::Cores, rankfile), 4), "4-6 0-1 1-2 3-7");
    assert_eq!(seated(free, pins(Numbering::Cores, Pins::InOrderOf(list("5,1,3"))), 4), "5 1 3 5");
    assert_eq!(seated(free, pins(Numbering::Threads, Pins::InOrderOf(list("0-2"))), 3), "0 0 1");
    assert_eq!(seated(free, pins(Numbering::Kernel, Pins::InOrderOf(CpuList::all())), 3), "0 4 1");
    assert_eq!(
        seated(free, pins(Numbering::Kernel, Pins::ByLocalRank(["0+2", "1"].map(list).into())), 3),
        "0-1 4 0-1"
    );
    assert!(seated(free, pins(Numbering::Cores, Pins::InOrderOf(list("1:4"))), 1).contains("only 0-3"));
    let within = || Pinning { within: Some(list("1,3,5-6")), ..Pinning::default() };
    assert_eq!(seated(free, within(), 2), "1,3 5-6");
    assert_eq!(seated(Binding { map: None, to: Target::Units(Unit::Core, 1) }, within(), 3), "1 3 5");
    assert_eq!(seated(Binding { map: None, to: Target::Nothing }, within(), 1), "1,3,5-6");
}

#[test]
fn ranking_renumbers_the_places_that_mapping_has_chosen() {
    let by = |domain, run, width| Binding {
        map: Some(Map { domain, run, width }),
        to: Target::Units(Unit::Core, 1),
    };
    let ranked = |ranking| Pinning { ranking: Some(ranking), ..Pinning::default() };
    assert_eq!(seated(by(Unit::Socket, 1, 1), ranked(Ranking::Fill), 4), "0 1 4 5");
    assert_eq!(seated(by(Unit::Socket, 2, 1), ranked(Ranking::Across(Unit::Socket)), 4), "0 4 1 5");
    assert_eq!(seated(by(Unit::Core, 1, 2), Pinning::default(), 5), "0 2 4 6 1");
}
