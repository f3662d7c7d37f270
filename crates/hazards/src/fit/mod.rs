//! Whether a count and a datatype fit the variable or the block of the heap that a buffer lies in.

mod heap;
mod stack;
mod tenure;
mod variables;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use datatype::{Category, Datatype, Primitive};
use engine::check::Mistake;
use rustc_hash::FxHashSet;

use crate::memory::is_mapped;
use crate::report::report;
pub(crate) use heap::prepare;
pub(crate) use tenure::Tenure;
use variables::{Number, Variable};

const MOST_REMEMBERED: usize = 1 << 16;

/// Finding a variable means unwinding the stack, so only a process's first buffers get that.
static SEARCHES_LEFT: AtomicIsize = AtomicIsize::new(2000);

/// Bytes, and the type that they have been taken for.
type Key = (Range<usize>, Option<Primitive>);

thread_local!(static EXAMINED: RefCell<FxHashSet<Key>> = RefCell::default());

fn is_known(key: &Key) -> bool {
    EXAMINED.try_with(|examined| examined.borrow().contains(key)) == Ok(true)
}

fn remember(key: Key) {
    let _ = EXAMINED.try_with(|examined| {
        let mut examined = examined.borrow_mut();
        (examined.len() >= MOST_REMEMBERED).then(|| examined.clear());
        examined.insert(key)
    });
}

fn pages_of(bytes: &Range<usize>) -> Range<usize> {
    let within = os::memory::page_size() - 1;
    bytes.start & !within..bytes.end.saturating_add(within) & !within
}

/// A buffer as a call gives it.
pub struct Claim<'a> {
    pub call: &'static str,
    pub base: usize,
    pub count: usize,
    pub datatype: &'a Datatype,
    /// The datatype cannot have been built from the addresses of several objects.
    pub is_array: bool,
}

impl Claim<'_> {
    /// From the first byte that so many items touch, to the last.
    fn hull(&self, count: usize) -> Option<Range<usize>> {
        let bytes = self.datatype.footprint(count)?;
        Some(self.base.checked_add_signed(bytes.start)?..self.base.checked_add_signed(bytes.end)?)
    }

    /// Reports what is wrong with a buffer, and says whether it can be touched at all.
    pub fn examine(&self) -> bool {
        let Some(hull) = self.hull(self.count) else { return self.refuse() };
        // A section of a Fortran array has no bounds, and its descriptor vouches for it.
        if hull.is_empty() {
            return true;
        }
        let key = (hull.clone(), self.datatype.primitive());
        if is_known(&key) {
            return true;
        }
        let (misfit, pages) = (self.misfit(&hull), (pages_of(&hull), None));
        let is_whole = is_known(&pages) || is_mapped(&hull);
        let is_usable = is_whole || self.are_runs_mapped();
        match misfit {
            Some((mistake, text)) => report(mistake, text),
            None if !is_usable => _ = self.refuse(),
            None => {}
        }
        // What is not mapped now may be later.
        is_whole.then(|| remember(pages));
        is_usable.then(|| remember(key));
        is_usable
    }

    fn words(&self) -> String {
        match self.datatype.as_predefined() {
            Some(Primitive::Byte) => format!("{} is given {} bytes", self.call, self.count),
            _ => format!("{} is given {} of {}", self.call, self.count, self.datatype),
        }
    }

    fn refuse(&self) -> bool {
        report(Mistake::BufferSize, format!("{}, which reach memory that is not mapped", self.words()));
        false
    }

    /// The gaps of a datatype need not be.
    fn are_runs_mapped(&self) -> bool {
        let mut known = 0..0;
        self.datatype.runs(self.base, 0, self.count * self.datatype.size()).all(|run| {
            let run = run.address..run.address + run.len;
            let is_known = known.start <= run.start && run.end <= known.end;
            known = pages_of(&run);
            is_known || is_mapped(&run)
        })
    }

    /// Whether the items start in `object` and go on past its end.
    fn overruns(&self, hull: &Range<usize>, object: &Range<usize>) -> bool {
        let has_first =
            self.hull(1).is_some_and(|first| object.start <= first.start && first.end <= object.end);
        hull.end > object.end && (self.is_array || has_first)
    }

    fn overrun(&self, hull: &Range<usize>, object: &Range<usize>, name: &str) -> (Mistake, String) {
        let (room, rest) =
            (object.end - hull.start, if object.start == hull.start { "" } else { " from there on" });
        let is_bytes = self.datatype.as_predefined() == Some(Primitive::Byte);
        let span = if is_bytes { String::new() } else { format!(", which span {} bytes", hull.len()) };
        (Mistake::BufferSize, format!("{}{span}, but {name} has {room}{rest}", self.words()))
    }

    fn misfit(&self, hull: &Range<usize>) -> Option<(Mistake, String)> {
        if let Some(block) = heap::block_at(hull) {
            return match block.is_free {
                true => {
                    Some((Mistake::BufferFreed, format!("{} in memory that has been freed", self.words())))
                }
                false => (self.overruns(hull, &block.bytes))
                    .then(|| self.overrun(hull, &block.bytes, "the block from malloc")),
            };
        }
        (SEARCHES_LEFT.fetch_sub(1, Relaxed) > 0).then_some(())?;
        // Variables whose lives do not overlap may share their place, so all must disagree with the call.
        let variables = stack::variables_at(hull.start);
        let misfits = variables.iter().map(|variable| Some((variable, self.misfit_in(hull, variable)?)));
        let misfits: Vec<_> = misfits.collect::<Option<_>>()?;
        misfits.into_iter().find(|(variable, _)| variable.is_in_scope).map(|(_, misfit)| misfit)
    }

    fn misfit_in(&self, hull: &Range<usize>, variable: &Variable) -> Option<(Mistake, String)> {
        let name = format!("`{}`", variable.name);
        let given = self.datatype.primitive().filter(|_| self.is_array).and_then(number_of);
        match (given, &variable.element) {
            (Some(given), Some((held, type_name))) if given != *held => {
                Some((Mistake::BufferType, format!("{}, but {name} holds {type_name}", self.words())))
            }
            _ => self.overruns(hull, &variable.bytes).then(|| self.overrun(hull, &variable.bytes, &name)),
        }
    }
}

/// `None` for a type that may stand for any bytes, or is more than a number.
fn number_of(primitive: Primitive) -> Option<Number> {
    let stored = primitive.representation();
    let is_number = stored.size() > 1 && !matches!(primitive.category(), Category::Pair | Category::Opaque);
    is_number.then_some(Number { is_float: stored.is_float(), size: stored.size() })
}
