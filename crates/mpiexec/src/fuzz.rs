//! Entry points for the fuzz targets.

use bootstrap::control::frame::{Decoder, encode};
use bootstrap::control::{Commission, Reply, Request};
use bootstrap::foreign::steward::Letter;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::plan::allocation::{parse_grid_engine, parse_lsf};
use crate::plan::{Allocation, Layout, Program, Rankfile, Selection, Slots, Spread, hostfile, place};
use crate::slurm::GpuBinding;
use crate::tree::door::Notice;
use crate::tree::link::{FromAbove, FromBelow};

pub fn hosts(text: &str) {
    let (nodes, counts) = text.split_once(' ').map_or((text, None), |(nodes, counts)| (nodes, Some(counts)));
    for variable in ["SLURM_TRES_BIND", "SLURM_GPUS_PER_TASK"] {
        let binding = GpuBinding::find(|name| (name == variable).then(|| text.to_owned()));
        assert!(binding.is_none_or(|binding| !binding.share("0,1,x", 4095).is_empty()));
    }
    crate::cli::parameters::tuning(text);
    crate::runner::fuzz(text);
    let listed = [Rankfile::parse(text), Rankfile::parse_map(text)].map(|rankfile| {
        let mut programs = [Program::new("x").ranks(1)];
        rankfile?.apply(&mut programs).map(|()| programs[0].hosts.clone())
    });
    let allocated = Allocation::of_slurm(nodes, counts).map(|found| found.hosts);
    for hosts in [hostfile::parse(text), allocated, parse_lsf(text), parse_grid_engine(text)]
        .into_iter()
        .chain(listed)
        .flatten()
    {
        let base = [Slots::new("a", 2), Slots::new("b", 1)];
        let Ok(hosts) = Selection::default().apply(&hosts, &base, &mut Default::default()) else { continue };
        // No name may mean anything to ssh or to a shell.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:@".contains(&byte);
        assert!(hosts.iter().all(|slots| !slots.host.starts_with('-') && slots.host.bytes().all(is_plain)));
        for spread in [Spread::Slots, Spread::Cyclic, Spread::Span(2), Spread::PerHost(2), Spread::Lines] {
            let layout = Layout { spread, slots_per_rank: 1 };
            let placed = place(&mut [Program::new("x").ranks(9)], &hosts[..hosts.len().min(99)], layout, 0);
            assert!(placed.ok().is_none_or(|placed| placed.len() == 9));
        }
    }
}

pub fn control(bytes: &[u8]) {
    survives::<Request>(bytes);
    survives::<Reply>(bytes);
    survives::<Commission>(bytes);
    survives::<Letter>(bytes);
    survives::<FromAbove>(bytes);
    survives::<FromBelow>(bytes);
    survives::<Notice>(bytes);
    crate::doctor::fuzz(bytes);
}

/// How the bytes are cut up makes no difference to the messages.
fn survives<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    let decode = |piece| {
        let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            decoder.feed(piece);
            loop {
                match decoder.take::<T>() {
                    Ok(Some(message)) => messages.push(encode(&message)),
                    Ok(None) => break,
                    Err(_) => return messages,
                }
            }
        }
        messages
    };
    assert_eq!(decode(7), decode(usize::MAX));
}
