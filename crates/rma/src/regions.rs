//! The regions that a rank has attached to a dynamic window, laid out so that another process can search
//! them with a few reads and no help.
//!
//! They lie in order in leaves of bounded length, and a directory lists the leaves.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use os::Span;
use os::remote_memory::{self, Direction};

/// A start and an end.
type Region = [usize; 2];
/// A leaf's first start, its address and its number of regions.
type Entry = [usize; 3];

/// The most regions in a leaf, and the most items in one read.
const FAN_OUT: usize = 256;

#[derive(Default)]
pub(crate) struct Regions {
    /// None is empty.
    leaves: Vec<Vec<Region>>,
    directory: Vec<Entry>,
    /// How many regions of no bytes each address has.
    empty: BTreeMap<usize, usize>,
}

fn entry(leaf: &[Region]) -> Entry {
    [leaf[0][0], leaf.as_ptr().expose_provenance(), leaf.len()]
}

/// The place of the last item that starts at or before `address`.
fn floor<const N: usize>(items: &[[usize; N]], address: usize) -> Option<usize> {
    items.partition_point(|item| item[0] <= address).checked_sub(1)
}

impl Regions {
    /// The address and the number of entries, for [`find_in`]. They hold until the next change.
    pub fn directory(&self) -> [usize; 2] {
        [self.directory.as_ptr().expose_provenance(), self.directory.len()]
    }

    fn last_from(&self, address: usize) -> Option<Range<usize>> {
        let leaf = &self.leaves[floor(&self.directory, address)?];
        floor(leaf, address).map(|place| leaf[place][0]..leaf[place][1])
    }

    /// The region that holds a byte.
    pub fn find(&self, address: usize) -> Option<Range<usize>> {
        self.last_from(address).filter(|region| region.contains(&address))
    }

    /// Says no if the region overlaps another.
    pub fn insert(&mut self, Range { start, end }: Range<usize>) -> bool {
        if start == end {
            *self.empty.entry(start).or_default() += 1;
            return true;
        }
        if self.last_from(end - 1).is_some_and(|other| other.end > start) {
            return false;
        }
        if self.leaves.is_empty() {
            self.leaves.push(Vec::new());
            self.directory.push(Entry::default());
        }
        let index = floor(&self.directory, start).unwrap_or(0);
        let leaf = &mut self.leaves[index];
        leaf.insert(floor(leaf, start).map_or(0, |place| place + 1), [start, end]);
        if leaf.len() == FAN_OUT {
            let upper = leaf.split_off(FAN_OUT / 2);
            self.directory.insert(index + 1, entry(&upper));
            self.leaves.insert(index + 1, upper);
        }
        self.directory[index] = entry(&self.leaves[index]);
        true
    }

    /// Says no if no region starts there.
    pub fn remove(&mut self, start: usize) -> bool {
        if let Some(count) = self.empty.remove(&start) {
            self.empty.extend((count > 1).then_some((start, count - 1)));
            return true;
        }
        let Some(index) = floor(&self.directory, start) else { return false };
        let leaf = &mut self.leaves[index];
        let Ok(place) = leaf.binary_search_by_key(&start, |region| region[0]) else { return false };
        leaf.remove(place);
        if leaf.is_empty() {
            self.leaves.remove(index);
            self.directory.remove(index);
        } else {
            self.directory[index] = entry(leaf);
        }
        true
    }
}

/// As [`Regions::find`], among those of the process `pid`, which must not change them meanwhile.
pub(crate) fn find_in(pid: u32, directory: [usize; 2], address: usize) -> io::Result<Option<Range<usize>>> {
    let Some([_, leaf, count]) = floor_in(pid, directory, address)? else { return Ok(None) };
    let region = floor_in(pid, [leaf, count], address)?.map(|[start, end]| start..end);
    Ok(region.filter(|region| region.contains(&address)))
}

/// The item that [`floor`] finds, in an array of another process.
fn floor_in<const N: usize>(
    pid: u32,
    [array, count]: [usize; 2],
    address: usize,
) -> io::Result<Option<[usize; N]>> {
    let read = |places: Range<usize>| {
        let (mut items, size) = (vec![[0; N]; places.len()], size_of::<[usize; N]>());
        let into = Span { address: items.as_mut_ptr().expose_provenance(), len: places.len() * size };
        let from = Span { address: array + places.start * size, ..into };
        // SAFETY: only `items` is written.
        unsafe { remote_memory::copy(Direction::Read, pid, &[into], &[from]) }.map(|()| items)
    };
    let mut places = 0..count;
    while places.len() > FAN_OUT {
        let middle = places.start.midpoint(places.end);
        if read(middle..middle + 1)?[0][0] <= address { places.start = middle } else { places.end = middle }
    }
    let items = read(places)?;
    Ok(floor(&items, address).map(|place| items[place]))
}
