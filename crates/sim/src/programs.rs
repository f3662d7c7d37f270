//! Generated programs on simulated ranks, one for each of a rank's threads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use engine::Comm;
use fastrand::Rng;

use crate::generated::{Op, Script, interpret};
use crate::turns::{Strand, pass};

pub struct Programs {
    scripts: Vec<Script>,
    /// The step that each thread and rank is taking.
    places: RefCell<BTreeMap<(usize, u32), usize>>,
}

impl Programs {
    pub fn new(scripts: Vec<Script>) -> Self {
        Self { scripts, places: RefCell::default() }
    }

    /// Each of the rank's turns goes to one of its threads.
    pub fn run(self: Rc<Self>, world: &Comm, mut rng: Rng) {
        let start = |thread| {
            let comm = if thread == 0 {
                world.clone()
            } else {
                world.dup("MPI_Comm_dup").expect("no rank has left")
            };
            let (programs, rng) = (self.clone(), rng.fork());
            Strand::new(move || programs.follow(thread, &comm, rng))
        };
        let mut threads: Vec<_> = (0..self.scripts.len()).map(start).collect();
        while !threads.is_empty() {
            let thread = rng.usize(..threads.len());
            threads[thread].turn().map_or_else(pass, |()| _ = threads.remove(thread));
        }
    }

    /// A thread can lose its turn between any two steps. While it computes, it may do a helper thread's work.
    fn follow(&self, thread: usize, comm: &Comm, mut rng: Rng) {
        let (has_helper, haste) = (rng.bool(), 1 << rng.u32(..5));
        interpret(&self.scripts[thread], comm, &mut |number, op| {
            self.places.borrow_mut().insert((thread, comm.rank()), number);
            let turns =
                if matches!(op, Op::Compute) { rng.u32(..100) } else { (rng.u32(..haste) == 0).into() };
            for turn in 0..turns {
                pass();
                (has_helper && turn > 0).then(|| comm.engine().progress());
            }
        });
        self.places.borrow_mut().remove(&(thread, comm.rank()));
    }

    pub fn show_places(&self) {
        for (&(thread, _), &number) in self.places.borrow().iter() {
            let script = &self.scripts[thread];
            eprintln!("program {}, step {number}: {:?}", script.seed, script.steps[number]);
        }
    }
}
