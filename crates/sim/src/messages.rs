//! A phase of point-to-point traffic between all pairs, whose order and bytes are checked.

use std::future::poll_fn;
use std::task::Poll;

use datatype::Scratch;
use engine::{ANY, Comm, Mode, RequestId, Result, Status};
use fastrand::Rng;

use crate::generated::noise;

/// The tag of each pair's last message, which is always received from its source by name.
const LAST: u32 = 3;
const LENGTHS: [usize; 7] = [0, 1, 8, 300, 5000, 20_000, 140_000];

#[derive(Clone, Copy, PartialEq)]
enum Style {
    AnyTag,
    TagsInReverse,
    AnySource,
}

struct Planned {
    tag: u32,
    bytes: &'static [u8],
    mode: Mode,
}

fn plan(seed: u64, style: Style, from: u32, to: u32) -> Vec<Planned> {
    let mut rng = Rng::with_seed(seed ^ u64::from(from) << 32 ^ u64::from(to) << 48);
    let tags: Vec<_> =
        (0..rng.usize(..4)).map(|_| if style == Style::AnySource { 0 } else { rng.u32(..LAST) }).collect();
    let message = |tag| {
        let bytes = noise(rng.u32(..) as usize, LENGTHS[rng.usize(..LENGTHS.len()) / rng.usize(1..3)]);
        Planned { tag, bytes, mode: if rng.u32(..4) == 0 { Mode::Synchronous } else { Mode::Standard } }
    };
    tags.into_iter().chain([LAST]).map(message).collect()
}

/// `revoker` revokes the communicator once it has started its part.
pub async fn exchange(comm: &Comm, mut script: Rng, revoker: Option<u32>) -> Result<()> {
    let (seed, me) = (script.u64(..), comm.rank());
    let style = [Style::AnyTag, Style::TagsInReverse, Style::AnySource][script.usize(..3)];
    let mut expected: Vec<_> = (0..comm.size()).map(|from| plan(seed, style, from, me)).collect();
    let mut requests = Vec::new();
    for (to, Planned { tag, bytes, mode }) in
        (0..comm.size()).flat_map(|to| plan(seed, style, me, to).into_iter().map(move |it| (to, it)))
    {
        let memory = Scratch::bytes(bytes.len());
        memory.buffer().unpack(0, bytes);
        requests.push((comm.isend(&memory.buffer(), to, tag, mode)?, memory));
    }
    // Some messages arrive before their receives.
    for _ in 0..(seed >> me) % 4 {
        pause().await;
    }
    let mut wanted: Vec<_> =
        (0..).zip(&expected).flat_map(|(from, all)| all.iter().map(move |it| (from, it.tag))).collect();
    if style == Style::TagsInReverse {
        wanted.sort_by_key(|&(_, tag)| LAST - tag);
    }
    let sends = requests.len();
    for &(from, tag) in &wanted {
        let (source, tag) = (
            if style == Style::AnySource && tag != LAST { ANY } else { from },
            if style == Style::AnyTag { ANY } else { tag },
        );
        let memory = Scratch::bytes(LENGTHS[LENGTHS.len() - 1]);
        requests.push((comm.irecv(&memory.buffer(), source, tag)?, memory));
    }
    if revoker == Some(me) {
        comm.revoke();
    }
    let results = finish_all(comm, &requests).await;
    let mut failure = None;
    for (place, (result, (_, memory))) in results.into_iter().zip(&requests).enumerate() {
        match result {
            Err(error) => failure = failure.or(Some(error)),
            Ok(Status { source, tag, len, .. }) if place >= sends => {
                let (queue, bytes) =
                    (&mut expected[source as usize], memory.buffer().truncated(len).to_vec());
                let oldest = queue.iter().position(|it| it.tag == tag || style == Style::AnyTag);
                let same = queue.iter().position(|it| it.tag == tag && it.bytes == bytes);
                // After an error some messages are missing, but those that come are still whole.
                assert!(
                    same.is_some() && (same == oldest || failure.is_some() || comm.is_revoked()),
                    "wrong message from {source}"
                );
                same.map(|place| queue.remove(place));
            }
            Ok(_) => {}
        }
    }
    failure.map_or(Ok(()), Err)
}

/// The first error revokes the communicator, since others may wait for what will never be sent.
async fn finish_all(comm: &Comm, requests: &[(RequestId, Scratch)]) -> Vec<Result<Status>> {
    let mut results: Vec<_> = requests.iter().map(|_| None).collect();
    poll_fn(|context| {
        for (result, (id, _)) in results.iter_mut().zip(requests).filter(|(result, _)| result.is_none()) {
            if let Poll::Ready(outcome) = comm.engine().poll_request(*id, context) {
                *result = Some(outcome.into_result().inspect_err(|_| comm.revoke()));
            }
        }
        if results.iter().all(Option::is_some) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    results.into_iter().flatten().collect()
}

async fn pause() {
    let mut paused = false;
    poll_fn(|_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
