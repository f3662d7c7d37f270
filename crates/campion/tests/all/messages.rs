use campion::{ANY_SOURCE, ANY_TAG, Comm, Data, Error, MAX_TAG, Result};

use crate::{LARGE, Padded, padded};

#[campion::test]
fn a_struct_travels_as_its_fields_in_declared_order(world: &Comm) -> Result<()> {
    let value = padded(3);
    if world.rank() == 0 {
        return world.send(value, 1, MAX_TAG);
    }
    let fields = [&[3][..], &1.5f64.to_ne_bytes(), &3u16.to_ne_bytes(), &(!3u16).to_ne_bytes()];
    assert_eq!(world.recv_vec::<u8>(0, MAX_TAG)?.0, fields.concat());
    Ok(())
}

#[campion::test]
fn nested_and_generic_structs_arrive_at_every_length(world: &Comm) -> Result<()> {
    #[derive(Debug, Clone, Copy, PartialEq, Data)]
    struct Nothing;
    #[derive(Debug, Clone, Copy, PartialEq, Data)]
    struct Pair<T, const N: usize>(u16, [T; N], Nothing);

    for len in [0, 1, 7, 300, 20_000] {
        let pairs: Vec<_> = (0..len).map(|seed| Pair(1, [padded(seed), padded(seed + 1)], Nothing)).collect();
        let plain: Vec<_> = (0..len).map(|seed| Pair(2, [seed as u16], Nothing)).collect();
        if world.rank() == 0 {
            world.send(&pairs, 1, 0)?;
            world.send(&plain, 1, 0)?;
        } else {
            assert!(world.recv_vec::<Pair<Padded, 2>>(0, 0)?.0 == pairs);
            assert!(world.recv_vec::<Pair<u16, 1>>(0, 0)?.0 == plain);
        }
    }
    Ok(())
}

#[campion::test]
fn a_tuple_is_one_message_that_the_receiver_may_cut_differently(world: &Comm) -> Result<()> {
    let bytes: Vec<u8> = (0..LARGE).map(|index| (index % 251) as u8).collect();
    if world.rank() == 0 {
        return world.send((padded(5), &bytes[..10], "", &bytes[10..]), 1, 0);
    }
    let (mut head, mut front, mut back) = (padded(0), vec![0u8; 5000], vec![0u8; LARGE - 5000]);
    world.recv_into(&mut (&mut head, &mut front, &mut back), 0, 0)?;
    assert!(head == padded(5) && [front, back].concat() == bytes);
    Ok(())
}

#[campion::test(ranks = 1)]
fn wrong_arguments_and_lengths_are_named(world: &Comm) -> Result<()> {
    let invalid = |error: Error, text| {
        assert!(matches!(&error, Error::Invalid { .. }) && error.to_string().contains(text), "{error:?}")
    };
    invalid(world.send(0, 1, 0).unwrap_err(), "dest is 1");
    invalid(world.send(0, ANY_SOURCE, 0).unwrap_err(), "dest");
    invalid(world.send(0, 0, ANY_TAG).unwrap_err(), "tag");
    invalid(world.recv::<u8>(usize::MAX, 0).unwrap_err(), "no rank -1");
    invalid(world.irecv(0, 1 << 32, 0).unwrap_err(), "no rank 4294967296");

    (0..4).try_for_each(|_| world.send([1u8; 6], 0, 0))?;
    let errors = [
        world.recv::<u32>(0, 0).unwrap_err(),
        world.recv::<u64>(0, 0).unwrap_err(),
        world.recv_vec::<u32>(0, 0).unwrap_err(),
        world.recv_with(0, 0, |_: u64, _| -> &mut [u8] { unreachable!() }).unwrap_err(),
    ];
    for error in errors {
        assert!(
            matches!(error, Error::Mismatch { .. }) && error.to_string().contains("6 bytes"),
            "{error:?}"
        );
    }
    world.send_serde(&(1u8, 2u8), 0, 0)?;
    assert!(matches!(world.recv_serde::<u8>(0, 0), Err(Error::Mismatch { rank: Some(0), .. })));
    Ok(())
}

#[campion::test(ranks = 3)]
fn a_flooding_client_starves_nobody(world: &Comm) -> Result<()> {
    // The flood goes on until the server has heard the other client.
    if world.rank() == 1 {
        while world.try_probe(0, 0)?.is_none() {
            world.send(padded(1), 0, 0)?;
        }
    } else if world.rank() == 2 {
        world.recv_into(&mut (), 0, 0)?;
        world.send(padded(2), 0, 0)?;
    } else {
        (0..100).try_for_each(|_| world.recv::<Padded>(ANY_SOURCE, 0).map(drop))?;
        world.send((), 2, 0)?;
        while world.recv::<Padded>(ANY_SOURCE, 0)?.1.source != 2 {}
        world.send((), 1, 0)?;
    }
    Ok(())
}

#[campion::test]
fn threads_that_send_an_id_and_an_array_make_no_copies(world: &Comm) -> Result<()> {
    const THREADS: usize = 8;
    // One copy must outweigh the program's own code, which counts as it is paged in.
    const BYTES: usize = 16 << 20;
    fn peak_memory() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        1024 * line.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    }

    let mut rows: Vec<_> = (1..=THREADS).map(|id| vec![(id + 100 * world.rank()) as u8; BYTES]).collect();
    let before = peak_memory();
    if world.rank() == 0 {
        std::thread::scope(|scope| {
            for (id, row) in rows.iter().enumerate() {
                scope.spawn(move || world.send((id, row), 1, 0).unwrap());
            }
        });
    } else {
        for _ in 0..THREADS {
            world.recv_with(0, 0, |id: usize, len| &mut rows[id][..len])?;
        }
    }
    let growth = peak_memory().saturating_sub(before);
    assert!(growth < BYTES, "memory grew by {growth} bytes");
    assert!(rows.iter().zip(1..).all(|(row, id)| *row == vec![id; BYTES]));
    Ok(())
}

#[campion::test]
fn a_long_array_keeps_its_turn_among_short_ones(world: &Comm) -> Result<()> {
    let mut room = vec![0u8; LARGE];
    if world.rank() == 1 {
        return world.send((1u32, &room), 0, 0);
    }
    world.probe(1, 0)?;
    (0..3).try_for_each(|_| world.send((0u32, &room[..1]), 0, 0))?;
    let mut ids = Vec::new();
    for _ in 0..4 {
        let place = &mut room[..];
        ids.push(world.recv_with(ANY_SOURCE, 0, |_: u32, _| place)?.0);
    }
    assert!(ids[..2].contains(&1), "{ids:?}");
    Ok(())
}
