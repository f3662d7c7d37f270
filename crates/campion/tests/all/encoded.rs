//! Serde values arrive as they were sent, whatever their attributes.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;

use campion::{Comm, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Metres(f32);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Plain {
    Unit,
    One(Option<()>),
    Two(i8, Metres),
    Named { letter: char },
    Empty {},
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<u16>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    kinds: Vec<Plain>,
    host: IpAddr,
    patch: Option<Option<i64>>,
    cells: BTreeMap<(u8, i16), bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Stop,
    Start(Settings),
    Move { by: Metres },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Nothing,
    Pair(u8, String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Nothing,
    Count(u64),
    Real(f64),
    Text(String),
    Nested(Tagged),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Flat {
    id: u8,
    #[serde(flatten)]
    settings: Settings,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

fn arrives<T: Serialize + DeserializeOwned + PartialEq + Debug>(world: &Comm, value: T) -> Result<()> {
    world.send_serde(&value, 0, 0)?;
    assert_eq!(world.recv_serde::<T>(0, 0)?.0, value);
    Ok(())
}

#[campion::test(ranks = 1)]
fn every_representation_arrives_whole(world: &Comm) -> Result<()> {
    use Plain::*;
    let kinds = vec![Unit, One(Some(())), One(None), Two(-1, Metres(0.1)), Named { letter: 'é' }, Empty {}];
    let bare =
        Settings { limit: None, kinds: vec![], host: [10, 0, 0, 1].into(), patch: None, cells: [].into() };
    let full =
        Settings { limit: Some(300), kinds, patch: Some(None), cells: [((255, -2), true)].into(), ..bare };
    let document = json!({"a": [1, -2, 0.5, null, {"b": u64::MAX}], "": "x".repeat(200), "c": {}});
    for settings in [bare.clone(), full] {
        let start = Tagged::Start(settings.clone());
        arrives(world, settings.clone())?;
        arrives(world, [Tagged::Stop, start.clone(), Tagged::Move { by: Metres(2.0) }])?;
        arrives(
            world,
            [Untagged::Nothing, Untagged::Count(1), Untagged::Real(1.0), Untagged::Nested(start)],
        )?;
        arrives(world, Flat { id: 224, settings, rest: [("more".into(), document.clone())].into() })?;
    }
    arrives(world, (Adjacent::Nothing, Adjacent::Pair(1, "b".into()), Untagged::Text("1".into())))?;
    arrives(world, (document, Some(Value::Null), None::<Value>))?;
    arrives(world, (u128::MAX, i128::MIN, f64::INFINITY, Vec::from_iter(0..=255u8), c"bytes".to_owned(), ()))
}

#[campion::test(ranks = 1)]
fn a_damaged_value_is_an_error(world: &Comm) -> Result<()> {
    world.send_serde(&(json!({"key": [0.5, "text"]}), Plain::Named { letter: 'x' }), 0, 0)?;
    let whole = world.recv_vec::<u8>(0, 0)?.0;
    let longer = [&whole[..], &[0]].concat();
    for bytes in (0..whole.len()).map(|len| &whole[..len]).chain([&longer[..], b"plain text"]) {
        world.send(bytes, 0, 0)?;
        assert!(matches!(
            world.recv_serde::<(Value, Plain)>(0, 0),
            Err(Error::Mismatch { rank: Some(0), .. })
        ));
    }
    Ok(())
}

#[derive(Debug, Serialize, Deserialize)]
enum Job {
    Remote,
    #[serde(skip)]
    Local,
}

#[campion::test(ranks = 3)]
fn nobody_waits_for_a_value_that_cannot_be_encoded(world: &Comm) -> Result<()> {
    let rank = world.rank();
    let job = |rank| if rank == 1 { Job::Local } else { Job::Remote };
    let errors = [
        world.broadcast_serde(&mut job(rank), 1).err(),
        world.allgather_serde(&job(rank)).err(),
        world.alltoall_serde(&[rank; 3].map(job)).err(),
        world.allreduce_serde(&job(rank), |left, _| left).err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert_eq!(matches!(error, Error::Invalid { .. }), rank == 1, "{error}");
    }
    assert_eq!(world.scatter_serde(&[0, 1, 2].map(job), 0).is_ok(), rank == 2);
    assert_eq!(world.allreduce_serde(&vec![rank], |left, right| [left, right].concat())?, [0, 1, 2]);
    Ok(())
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Chain(Option<Box<Chain>>);

#[campion::test(ranks = 1)]
fn nesting_is_limited_at_both_ends(world: &Comm) -> Result<()> {
    let chain = |links: usize| (0..links).fold(Chain(None), |rest, _| Chain(Some(Box::new(rest))));
    arrives(world, (0..3).map(|_| chain(499)).collect::<Vec<_>>())?;
    arrives(world, chain(500))?;
    assert!(matches!(world.send_serde(&chain(501), 0, 0), Err(Error::Invalid { .. })));
    // Each link would take the number for its bare contents.
    world.send_serde(&7u8, 0, 0)?;
    assert!(matches!(world.recv_serde::<Chain>(0, 0), Err(Error::Mismatch { .. })));
    Ok(())
}
