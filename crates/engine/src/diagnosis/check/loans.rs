//! Buffers that one-sided operations have read from, which must stay as they are until those complete.

use std::ops::Range;
use std::sync::Mutex;

use datatype::Buffer;

use super::buffers::digest;
use super::findings::Findings;
use super::kinds::Mistake;

struct Loan {
    call: &'static str,
    target: u32,
    buffer: Buffer,
    digest: u64,
}

#[derive(Default)]
pub struct Loans(Mutex<Vec<Loan>>);

impl Loans {
    #[cold]
    pub fn note(&self, call: &'static str, target: u32, buffer: &Buffer) {
        let loan = Loan { call, target, buffer: buffer.clone(), digest: digest(buffer) };
        self.0.lock().unwrap().push(loan);
    }

    /// For `completion`, a call that completes the operations on `targets`.
    #[cold]
    pub(crate) fn settle(&self, findings: &Findings, completion: &str, targets: &Range<u32>) {
        // Once another thread's flush has had the lock, its buffers may be gone.
        let mut loans = self.0.lock().unwrap();
        for loan @ Loan { call, target, .. } in loans.extract_if(.., |it| targets.contains(&it.target)) {
            if digest(&loan.buffer) != loan.digest {
                let buffer = format!("the buffer of {call} to rank {target}");
                let text = format!("{buffer} was changed before {completion} completed it");
                findings.report(Mistake::BufferChanged, text);
            }
        }
    }
}
