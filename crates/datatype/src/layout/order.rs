//! Whether a layout's runs ascend, as those of a file view must.

use super::{Layout, Node};

/// How each run lies to the one before it, at worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progression {
    /// It starts at or after the other's end.
    Ascending,
    /// It starts within the other.
    Overlapping,
    /// It starts before the other.
    Unordered,
}

/// The first and last runs of some stretch.
#[derive(Clone, Copy)]
struct Course {
    first: isize,
    last: isize,
    last_len: usize,
    progression: Progression,
}

impl Course {
    fn then(self, next: Self) -> Self {
        let step = match next.first.wrapping_sub(self.last) {
            ..0 => Progression::Unordered,
            gap if (gap as usize) < self.last_len => Progression::Overlapping,
            _ => Progression::Ascending,
        };
        Self { first: self.first, progression: step.max(self.progression).max(next.progression), ..next }
    }

    fn moved(self, by: isize) -> Self {
        Self { first: self.first.wrapping_add(by), last: self.last.wrapping_add(by), ..self }
    }
}

impl Layout {
    /// That of `count` copies, `stride` apart.
    pub fn progression(&self, count: usize, stride: isize) -> Progression {
        if self.size == 0 { Progression::Ascending } else { self.repeated_course(count, stride).progression }
    }

    fn repeated_course(&self, count: usize, stride: isize) -> Course {
        let one = self.course();
        if count < 2 {
            return one;
        }
        let progression = one.then(one.moved(stride)).progression;
        Course { first: one.first, progression, ..one.moved(stride.wrapping_mul(count as isize - 1)) }
    }

    fn course(&self) -> Course {
        let run = Course { first: 0, last: 0, last_len: self.size, progression: Progression::Ascending };
        let course = match self.node.as_deref() {
            None => run,
            Some(Node::Repeat { count, stride, item, .. }) => item.repeated_course(*count, *stride),
            Some(Node::Scatter { places, item, .. }) => {
                let one = item.course();
                places.iter().map(|&place| one.moved(place)).reduce(Course::then).unwrap_or(run)
            }
            Some(Node::List { parts, .. }) => {
                parts.iter().map(|part| part.layout.course()).reduce(Course::then).unwrap_or(run)
            }
        };
        course.moved(self.displacement)
    }
}
