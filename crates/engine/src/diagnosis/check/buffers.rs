//! What check mode works out about a buffer.

use std::hash::{DefaultHasher, Hasher};

use datatype::{Buffer, Datatype, Primitive};
use os::Span;

const TYPES_NAMED: usize = 3;

pub fn digest(buffer: &Buffer) -> u64 {
    let (mut hasher, mut chunk) = (DefaultHasher::new(), [0; 4096]);
    for offset in (0..buffer.len()).step_by(chunk.len()) {
        let chunk = &mut chunk[..(buffer.len() - offset).min(4096)];
        buffer.pack(offset, chunk);
        hasher.write(chunk);
    }
    hasher.finish()
}

/// The signature of the first bytes; `None` for untyped bytes, which match anything.
pub fn signature(datatype: &Datatype, len: usize) -> Option<u64> {
    let untyped = matches!(datatype.primitive(), Some(Primitive::Byte | Primitive::Packed));
    (len > 0 && !untyped).then(|| datatype.signature_of_prefix(len).unwrap_or_default())
}

pub fn name_of(datatype: &Datatype) -> String {
    let mut names = Vec::new();
    datatype.for_each_primitive(1, |primitive, _| {
        names.extend((names.len() <= TYPES_NAMED).then(|| primitive.name()))
    });
    names.get_mut(TYPES_NAMED).into_iter().for_each(|rest| *rest = "...");
    if let [only] = names[..] { only.to_owned() } else { format!("{{{}}}", names.join(", ")) }
}

pub fn hull(buffer: &Buffer) -> (usize, usize) {
    let widen =
        |(low, high): (usize, usize), run: Span| (low.min(run.address), high.max(run.address + run.len));
    buffer.runs(0, buffer.len()).fold((usize::MAX, 0), widen)
}

pub fn overlap(buffers: &[&Buffer]) -> bool {
    let mut runs: Vec<Span> = buffers.iter().flat_map(|buffer| buffer.runs(0, buffer.len())).collect();
    runs.sort_unstable_by_key(|run| run.address);
    runs.windows(2).any(|pair| pair[0].address + pair[0].len > pair[1].address)
}
