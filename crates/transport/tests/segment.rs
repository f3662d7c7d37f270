//! Where things lie in a host's shared segment.

#![allow(dead_code)]

#[path = "../src/shm/arrivals.rs"]
mod arrivals;
#[path = "../src/shm/claim.rs"]
mod claim;
#[path = "../src/shm/ring.rs"]
mod ring;
#[path = "../src/shm/segment.rs"]
mod segment;

use std::os::fd::AsFd;
use std::sync::atomic;

use segment::*;

#[test]
fn a_region_is_under_two_mebibytes_and_its_parts_do_not_overlap() {
    for ranks in 2..=512 {
        let segment =
            Segment::map(os::SharedMemory::create(c"test", ranks * (8 << 20)).unwrap().as_fd(), ranks, 1, 2)
                .unwrap();
        let start = |rank| segment.region(rank).address as *mut u8;
        let buffer = |size, index| segment.buffer(0, size, index).0;
        let end_of_pool = |size: Size| buffer(size, segment.pool_len(size) - 1).wrapping_add(size.stride());
        let bounds = [
            start(0).wrapping_add(size_of::<Front>() + size_of::<Credit>()),
            segment.ring(1, 0).at(0),
            segment.ring(ranks - 1, 0).at(segment.ring_capacity),
            buffer(Size::Small, 0),
            end_of_pool(Size::Small),
            buffer(Size::Large, 0),
            end_of_pool(Size::Large),
            segment.stage(0),
            segment.stage(0).wrapping_add(STAGE),
            start(1),
        ];
        assert!(bounds.is_sorted() && segment.stage(0) < start(0).wrapping_add(2 << 20), "{ranks} ranks");
        assert_eq!(segment.memory.size(), ranks * segment.region(0).len);
    }
}
