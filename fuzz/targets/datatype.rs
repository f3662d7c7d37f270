//! Serialised datatypes, as one-sided operations send them.
#![no_main]

use datatype::Datatype;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(datatype) = Datatype::decode(&mut &bytes[..]) else { return };
    let mut again = Vec::new();
    datatype.encode(&mut again);
    let copy = Datatype::decode(&mut &again[..]).expect("what was encoded decodes");
    let (middle, len) = (datatype.size() / 2, datatype.size().min(200));
    assert!(copy.runs(0, middle, len).eq(datatype.runs(0, middle, len)));
    assert_eq!(datatype.runs(0, middle, len).map(|run| run.len).sum::<usize>(), len);
    assert_eq!(copy.signature_of_prefix(middle), datatype.signature_of_prefix(middle));
});
