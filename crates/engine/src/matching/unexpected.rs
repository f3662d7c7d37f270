//! Messages that came before their receive. Each key that a receive could have names a list, whose first
//! message is the one that it takes.
//!
//! The list for a source has that source's messages in their order. The list for any source has only the oldest
//! of each, and a sender whose message is taken goes to its end. So senders take turns, and no arrival changes
//! what a probe has found. Only the kinds of list that have been asked for are kept.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::key::{ANY_SOURCE, ANY_TAG, Key, Wildcards};

/// Names a message for as long as it waits.
pub type Place = u32;
const NONE: Place = Place::MAX;
/// An empty queue keeps the memory of so many messages.
const KEPT: usize = 4096;

const FRONT: usize = 0;
const BACK: usize = 1;
/// A message's neighbours, or a list's ends.
type Links = [Place; 2];

struct Node<T> {
    key: Key,
    arrival: u64,
    links: [Links; 4],
    item: Option<T>,
}

pub struct Unexpected<T> {
    nodes: Vec<Node<T>>,
    free: Vec<Place>,
    lists: FxHashMap<Key, Links>,
    is_kept: [bool; 4],
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), free: Vec::new(), lists: FxHashMap::default(), is_kept: [false; 4] }
    }
}

impl<T> Unexpected<T> {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - self.free.len()
    }

    /// `arrival` orders one source's messages. An old one is placed in a time that grows with those before it.
    #[inline]
    pub fn insert(&mut self, key: Key, arrival: u64, item: T) -> Place {
        let node = Node { key, arrival, links: [[NONE; 2]; 4], item: Some(item) };
        let place = self.free.pop().unwrap_or(self.nodes.len() as Place);
        match self.nodes.get_mut(place as usize) {
            Some(free) => *free = node,
            None => self.nodes.push(node),
        }
        [0, ANY_TAG].into_iter().for_each(|kind| _ = self.is_kept[kind].then(|| self.list(place, kind)));
        place
    }

    fn list(&mut self, place: Place, kind: Wildcards) {
        let Node { key, arrival, .. } = self.nodes[place as usize];
        let [first, last] = self.lists.get(&key.with(kind)).copied().unwrap_or([NONE; 2]);
        let is_older = |other: Place| self.nodes.get(other as usize).is_some_and(|it| it.arrival < arrival);
        let mut next = if is_older(last) { NONE } else { first };
        while is_older(next) {
            next = self.nodes[next as usize].links[kind][BACK];
        }
        self.link(place, kind, next);
        if next == first && self.is_kept[kind | ANY_SOURCE] {
            self.link(place, kind | ANY_SOURCE, first);
            (first != NONE).then(|| self.unlink(first, kind | ANY_SOURCE));
        }
    }

    /// The message that a receive takes.
    pub fn find(&mut self, receive: Key) -> Option<Place> {
        match &self.nodes[..] {
            [] => None,
            [only] => receive.accepts(only.key).then_some(0),
            // Most programs take a source's messages in their order, and need no list for each tag.
            _ if receive.wildcards() == 0 && !self.is_kept[0] => {
                let oldest = self.first_of(receive.with(ANY_TAG))?;
                if self.nodes[oldest as usize].key == receive { Some(oldest) } else { self.first_of(receive) }
            }
            _ => self.first_of(receive),
        }
    }

    #[inline]
    fn first_of(&mut self, list: Key) -> Option<Place> {
        self.keep(list.wildcards());
        self.lists.get(&list).map(|ends| ends[FRONT])
    }

    /// As `find`. Programs go on to receive from any source with the tag that they have found.
    pub fn probe(&mut self, receive: Key) -> Option<Place> {
        let place = self.find(receive)?;
        if receive.wildcards() == ANY_SOURCE | ANY_TAG {
            self.keep(ANY_SOURCE);
            self.unlink(place, ANY_SOURCE);
            let list = self.lists.get(&self.nodes[place as usize].key.with(ANY_SOURCE));
            self.link(place, ANY_SOURCE, list.map_or(NONE, |ends| ends[FRONT]));
        }
        Some(place)
    }

    pub fn get(&mut self, place: Place) -> Option<&mut T> {
        self.nodes.get_mut(place as usize)?.item.as_mut()
    }

    #[inline]
    pub fn take(&mut self, place: Place) -> Option<T> {
        let item = self.nodes.get_mut(place as usize)?.item.take()?;
        self.free.push(place);
        if self.free.len() == self.nodes.len() {
            self.clear();
        }
        for kind in [0, ANY_TAG] {
            if self.is_kept[kind]
                && let [NONE, next] = self.unlink(place, kind)
                && self.is_kept[kind | ANY_SOURCE]
            {
                self.unlink(place, kind | ANY_SOURCE);
                (next != NONE).then(|| self.link(next, kind | ANY_SOURCE, NONE));
            }
        }
        Some(item)
    }

    fn clear(&mut self) {
        if self.nodes.len() > KEPT {
            *self = Self::default();
        }
        self.nodes.clear();
        self.free.clear();
        self.lists.clear();
        self.is_kept = [false; 4];
    }

    /// All places, oldest message first.
    pub fn places(&self) -> Vec<Place> {
        let mut places: Vec<_> = self.iter().map(|(place, _)| place).collect();
        places.sort_unstable_by_key(|&place| self.nodes[place as usize].arrival);
        places
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Place, &T)> {
        (0..).zip(&self.nodes).filter_map(|(place, node)| Some((place, node.item.as_ref()?)))
    }

    #[inline]
    fn keep(&mut self, kind: Wildcards) {
        (!self.is_kept[kind]).then(|| self.build(kind));
    }

    #[inline(never)]
    fn build(&mut self, kind: Wildcards) {
        self.is_kept[kind] = true;
        let of_source = kind & !ANY_SOURCE;
        self.keep(of_source);
        for place in self.places() {
            if kind == of_source || self.nodes[place as usize].links[of_source][FRONT] == NONE {
                self.link(place, kind, NONE);
            }
        }
    }

    /// Puts a message into a list before `next`, or else last.
    fn link(&mut self, place: Place, kind: Wildcards, next: Place) {
        let ends = self.lists.entry(self.nodes[place as usize].key.with(kind)).or_insert([NONE; 2]);
        let links = [self.nodes.get(next as usize).map_or(ends[BACK], |it| it.links[kind][FRONT]), next];
        for end in [FRONT, BACK] {
            match self.nodes.get_mut(links[end] as usize) {
                Some(neighbour) => neighbour.links[kind][1 - end] = place,
                None => ends[end] = place,
            }
        }
        self.nodes[place as usize].links[kind] = links;
    }

    /// Gives the neighbours that the message had.
    fn unlink(&mut self, place: Place, kind: Wildcards) -> Links {
        let Node { key, links, .. } = self.nodes[place as usize];
        let Entry::Occupied(mut list) = self.lists.entry(key.with(kind)) else { panic!("it is not listed") };
        for end in [FRONT, BACK] {
            match self.nodes.get_mut(links[kind][end] as usize) {
                Some(neighbour) => neighbour.links[kind][1 - end] = links[kind][1 - end],
                None => list.get_mut()[end] = links[kind][1 - end],
            }
        }
        if links[kind] == [NONE; 2] {
            list.remove();
        }
        links[kind]
    }
}
