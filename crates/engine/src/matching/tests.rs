//! Holds the matcher against two plain lists.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Debug, Clone)]
enum Step {
    Post(u32, u32),
    Arrive(u32, u32),
    /// Messages that are served together, each with whether it wants its receive.
    Stream(Vec<((u32, u32), bool)>),
    Cancel(usize),
}

struct Stream<'a> {
    messages: &'a [((u32, u32), bool)],
    /// Each receive, and whether it was said to have the message's own key.
    served: Vec<(usize, bool)>,
}

impl Claims<usize> for Stream<'_> {
    type Claim = bool;

    fn next(&self) -> Option<(u64, bool)> {
        self.messages.get(self.served.len()).map(|&((source, tag), wants)| (Key::new(source, tag).0, wants))
    }

    fn settle(&mut self, (_, wants): (u64, bool), &receive: &usize, is_exact: bool) -> bool {
        self.served.extend(wants.then_some((receive, is_exact)));
        wants
    }
}

fn suits((source, tag): (u32, u32), message: (u32, u32)) -> bool {
    (source == ANY || source == message.0) && (tag == ANY || tag == message.1)
}

/// Runs that lean towards posting or arriving, so that both queues grow long enough to be hashed.
fn steps(wildcards: bool) -> impl Strategy<Value = Vec<Step>> {
    let run = (1u32..12, 1u32..5, prop_oneof![Just(1), 1u32..40]).prop_flat_map(move |(posts, sources, tags)| {
        let or_any = |values| prop_oneof![12 => 0..values, 1 => Just(if wildcards { ANY } else { 0 })];
        let message = ((0..sources, 0..tags), prop::bool::weighted(0.9));
        let step = prop_oneof![
            posts => (or_any(sources), or_any(tags)).prop_map(|(source, tag)| Step::Post(source, tag)),
            12 - posts => (0..sources, 0..tags).prop_map(|(source, tag)| Step::Arrive(source, tag)),
            1 => prop::collection::vec(message, 0..6).prop_map(Step::Stream),
1 => any::<usize>().prop_map(Step::Cancel),
        ];
        prop::collection::vec(step, 0..900)
    });
    prop::collection::vec(run, 1..6).prop_map(|runs| runs.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn matching_agrees_with_linear_lists(steps in any::<bool>().prop_flat_map(steps)) {
        let mut matcher = Matcher::<usize, usize>::default();
        let mut posted: Vec<((u32, u32), usize, u64)> = Vec::new();
        let mut unexpected: Vec<((u32, u32), usize)> = Vec::new();
        for (id, step) in steps.into_iter().enumerate() {
            match step {
                Step::Post(source, tag) => {
                    let key = Key::new(source, tag);
                    let oldest = unexpected.iter().position(|message| suits((source, tag), message.0));
                    let is_alone = oldest.is_none() && !posted.iter().any(|&((source, tag), ..)| key.overlaps(Key::new(source, tag)));
                    prop_assert!(is_alone || !matcher.has_no_rival(key));
                    let got = matcher.find_message(key).and_then(|place| matcher.unexpected.take(place));
                    prop_assert_eq!(got, oldest.map(|place| unexpected.remove(place).1));
                    if got.is_none() {
                        posted.push(((source, tag), id, matcher.posted.push(key.0, id)));
                    }
                }
                Step::Arrive(source, tag) => {
                    let key = Key::new(source, tag);
                    let oldest = posted.iter().position(|receive| suits(receive.0, (source, tag)));
                    let got = matcher.take_receive(key);
                    prop_assert_eq!(got, oldest.map(|place| posted.remove(place).1));
                    if got.is_none() {
                        matcher.unexpected.push(key.0, id);
                        unexpected.push(((source, tag), id));
                    }
                }
                Step::Stream(messages) => {
                    let mut stream = Stream { messages: &messages, served: Vec::new() };
                    matcher.serve(&mut stream);
                    let mut served = stream.served.into_iter();
                    for &(message, wants) in &messages {
                        let oldest = posted.iter().position(|receive| suits(receive.0, message));
                        let Some(place) = oldest.filter(|_| wants) else { break };
                        let ((key, id, _), got) = (posted.remove(place), served.next());
                        prop_assert!(got == Some((id, false)) || (got == Some((id, true)) && key == message));
                    }
                    prop_assert_eq!(served.next(), None);
                }
                Step::Cancel(_) if posted.is_empty() => {}
                Step::Cancel(choice) => {
                    let (_, id, ticket) = posted.remove(choice % posted.len());
                    let got = matcher.posted.find_ticket(ticket).and_then(|place| matcher.posted.take(place));
                    prop_assert_eq!(got, Some(id));
                }
            }
            prop_assert_eq!((matcher.posted.len(), matcher.unexpected.len()), (posted.len(), unexpected.len()));
        }
    }
}
