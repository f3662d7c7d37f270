//! Takes one rank's steps of a program, and panics at a result that the oracle does not allow.

use std::collections::BTreeMap;

use datatype::Buffer;
use engine::{ANY, Comm, Engine, Mode, Outcome, RequestId, SendBuffer, Status};

use super::memory::{Layout, Memory, noise};
use super::script::{Message, Op, Receiving, Script, Sending, Step, Waiting};
use crate::collectives::{self, Call, Form};

const CALL: &str = "a generated program";

/// What a request uses, and what it must leave there.
enum Pending {
    Send(Message, Memory),
    Receive(Message, Memory),
    Collective(Call),
}

/// The engine drops this when the receive is done, at the latest as the rank finalizes.
struct FreedReceive(Message, Memory);

impl Drop for FreedReceive {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.1.holds(self.0.bytes()),
            "a freed receive missed {:?}",
            self.0
        );
    }
}

struct Interpreter<'a> {
    engine: &'a Engine,
    comms: BTreeMap<usize, Comm>,
    pending: BTreeMap<usize, (RequestId, Pending)>,
    buffered: SendBuffer,
}

/// `before` is told of each step, and spends the time of an [`Op::Compute`].
pub fn interpret(script: &Script, comm: &Comm, before: &mut dyn FnMut(usize, &Op)) {
    let (engine, buffered) = (comm.engine(), SendBuffer::new(usize::MAX));
    let mut rank = Interpreter { engine, comms: [(0, comm.clone())].into(), pending: [].into(), buffered };
    for (number, step) in script.steps.iter().enumerate().filter(|(_, step)| step.rank == comm.rank()) {
        before(number, &step.op);
        rank.take(number, step);
    }
    assert!(rank.pending.is_empty(), "program {} has left requests", script.seed);
    succeed(engine.wait(CALL, rank.buffered.flush(engine)));
}

#[track_caller]
fn succeed(outcome: Outcome) -> Status {
    outcome.into_result().expect("a correct program gets no error")
}

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    std::iter::repeat_with(&mut attempt).flatten().next().expect("there is always another attempt")
}

impl Message {
    fn bytes(&self) -> &'static [u8] {
        noise(self.salt, self.len)
    }

    fn mode(&self) -> Mode {
        if self.is_synchronous { Mode::Synchronous } else { Mode::Standard }
    }

    fn source(&self) -> Memory {
        Memory::new(self.sent_from, self.len, self.bytes())
    }

    fn room(&self) -> Memory {
        Memory::new(self.received_into, self.len + self.slack, &[])
    }

    #[track_caller]
    fn check(&self, status: Status, memory: &Memory) {
        assert_eq!(status, Status { source: self.from, tag: self.tag, len: self.len, cancelled: false });
        assert!(memory.holds(self.bytes()), "wrong bytes for {self:?}");
    }
}

impl Pending {
    fn check(self, status: Status) {
        match self {
            Self::Send(message, memory) => {
                assert!(!status.cancelled && memory.holds(message.bytes()), "a send has changed {message:?}")
            }
            Self::Receive(message, memory) => message.check(status, &memory),
            Self::Collective(call) => call.check(),
        }
    }
}

impl Interpreter<'_> {
    fn take(&mut self, number: usize, step: &Step) {
        let (engine, comm) = (self.engine, self.comms[&step.comm].clone());
        let mut keep = |id, pending| _ = self.pending.insert(number, (id, pending));
        match step.op {
            Op::Send(message @ Message { to, tag, .. }, manner) => {
                let mut memory = message.source();
                let buffer = memory.buffer();
                let start = || comm.isend(&buffer, to, tag, message.mode()).unwrap();
                match manner {
                    Sending::Blocking => comm.send(&buffer, to, tag, message.mode()).unwrap(),
                    Sending::Buffered => self.buffered.send(&comm, &buffer, to, tag).unwrap(),
                    Sending::Freed => engine.detach_with(start(), memory),
                    Sending::Started => keep(start(), Pending::Send(message, memory)),
                }
            }
            Op::Receive(pattern, message, manner) => {
                let message = message.expect("the generator matches every receive");
                let mut memory = message.room();
                let mut start = || comm.irecv(&memory.buffer(), pattern.0, pattern.1).unwrap();
                match manner {
                    Receiving::Started => keep(start(), Pending::Receive(message, memory)),
                    Receiving::Freed => engine.detach_with(start(), FreedReceive(message, memory)),
                    _ => message.check(receive(&comm, pattern, &mut memory, manner), &memory),
                }
            }
            Op::Serve(tag, ref messages, manner) => serve(&comm, tag, messages.clone(), manner),
            Op::SendReceive(sent, received) => {
                let (mut source, mut room) = (sent.source(), received.room());
                let (to, from) = ((sent.to, sent.tag), (received.from, received.tag));
                received.check(succeed(comm.sendrecv(&source.buffer(), to, &room.buffer(), from)), &room);
            }
            Op::Recall { message, tests, is_posted } => recall(&comm, message, tests, is_posted),
            Op::AwaitRecall { message, is_posted } => await_recall(&comm, message, is_posted),
            Op::Wait(ref steps, manner) => self.wait(steps, manner),
            Op::Collective { kind, count, root, is_blocking } => {
                let form = if is_blocking { Form::Blocking } else { Form::Started };
                let call = engine.block_on(CALL, collectives::begin(&comm, kind, count, root, form)).unwrap();
                match call.request {
                    Some(id) => keep(id, Pending::Collective(call)),
                    None => call.check(),
                }
            }
            Op::Dup { new, is_blocking: true } => _ = self.comms.insert(new, comm.dup(CALL).unwrap()),
            Op::Dup { new, is_blocking: false } => {
                let (duplicate, id) = comm.idup().unwrap();
                succeed(engine.wait(CALL, id));
                self.comms.insert(new, duplicate);
            }
            Op::Split { new, colour, key } => {
                self.comms.extend(comm.split(CALL, Some(colour), key).unwrap().map(|part| (new, part)))
            }
            Op::Free => _ = self.comms.remove(&step.comm),
            Op::Compute => {}
        }
    }

    fn wait(&mut self, steps: &[usize], manner: Waiting) {
        let engine = self.engine;
        if matches!(manner, Waiting::Any | Waiting::TestAny) {
            while steps.iter().any(|step| self.pending.contains_key(step)) {
                let (all, ids): (Vec<_>, Vec<_>) =
                    self.pending.iter().map(|(step, it)| (*step, it.0)).unzip();
                let found = match manner {
                    Waiting::Any => engine.await_any(CALL, &&ids[..]),
                    _ => until(|| engine.test_any(&&ids[..])),
                };
                let (id, pending) = self.pending.remove(&all[found.expect("some are active")]).unwrap();
                pending.check(succeed(engine.take(id).expect("the request that was named is done")));
            }
            return;
        }
        let (ids, uses): (Vec<_>, Vec<_>) = steps.iter().filter_map(|step| self.pending.remove(step)).unzip();
        let (set, mut taken) = (&ids[..], Vec::new());
        match manner {
            Waiting::All => engine.await_all(CALL, &set),
            Waiting::TestAll => until(|| engine.test_all(&set).then_some(())),
            Waiting::InOrder => {
                engine.take_in_order(CALL, &set, |place| Some(ids[place]), |_, status| taken.push(status));
            }
            _ => {}
        }
        for (place, (&id, pending)) in ids.iter().zip(uses).enumerate() {
            let finish = || match manner {
                Waiting::All | Waiting::TestAll => engine.take(id).expect("all are done"),
                Waiting::TestEach => until(|| engine.test(id)),
                Waiting::Future => engine.block_on(CALL, engine.completion(id)),
                _ => engine.wait(CALL, id),
            };
            pending.check(taken.get(place).copied().unwrap_or_else(|| succeed(finish())));
        }
    }
}

/// A receive that is over when this returns. It must get the message that its probe has found.
fn receive(comm: &Comm, (source, tag): (u32, u32), memory: &mut Memory, manner: Receiving) -> Status {
    let (engine, buffer) = (comm.engine(), memory.buffer());
    let plain = || comm.recv(&buffer, source, tag);
    let (promised, outcome) = match manner {
        Receiving::Started | Receiving::Freed | Receiving::Blocking => (None, plain()),
        Receiving::Probed => (Some(comm.probe(source, tag).unwrap()), plain()),
        Receiving::PolledProbe => {
            let status = until(|| comm.iprobe(source, tag).unwrap());
            (Some(status), comm.recv(&buffer, status.source, status.tag))
        }
        Receiving::Matched => {
            let matched = comm.mprobe(source, tag).unwrap();
            (Some(matched.status()), matched.recv(&buffer))
        }
        Receiving::PolledMatch => {
            let matched = until(|| comm.improbe(source, tag).unwrap());
            (Some(matched.status()), engine.wait(CALL, matched.irecv(&buffer)))
        }
        Receiving::PutBack => {
            let status = comm.mprobe(source, tag).unwrap().status();
            (Some(status), comm.recv(&buffer, status.source, tag))
        }
        Receiving::GivenBack => {
            let mut first = memory.twin();
            let id = comm.irecv(&first.buffer(), source, tag).unwrap();
            engine.progress();
            engine.detach_with(engine.give_back(id), first);
            (None, plain())
        }
        Receiving::Cancelled => {
            let id = comm.irecv(&buffer, source, tag).unwrap();
            engine.progress();
            engine.cancel(id);
            let outcome = engine.wait(CALL, id);
            assert!(!outcome.status.cancelled || memory.holds(&[]), "a cancelled receive has written");
            (None, if outcome.status.cancelled { plain() } else { outcome })
        }
    };
    let status = succeed(outcome);
    assert_eq!(promised.unwrap_or(status), status, "a probe and its receive disagree");
    status
}

fn serve(comm: &Comm, tag: u32, mut messages: Vec<Message>, manner: Receiving) {
    let longest = messages.iter().map(|it| it.len).max().unwrap_or_default();
    let mut rooms: Vec<_> = messages.iter().map(|it| Memory::new(it.received_into, longest, &[])).collect();
    let start = |room: &mut Memory| {
        (manner == Receiving::Started).then(|| comm.irecv(&room.buffer(), ANY, tag).unwrap())
    };
    let ids: Vec<_> = rooms.iter_mut().map(start).collect();
    for (room, id) in rooms.iter_mut().zip(ids) {
        let status = match id {
            Some(id) => succeed(comm.engine().wait(CALL, id)),
            None => receive(comm, (ANY, tag), room, manner),
        };
        let oldest = messages.iter().position(|it| it.from == status.source);
        messages.remove(oldest.expect("that rank has a message left")).check(status, room);
    }
}

/// The verdict is a message of one byte if the send was cancelled, and else of none.
fn recall(comm: &Comm, message: Message, tests: u32, is_posted: bool) {
    let (engine, mut memory) = (comm.engine(), message.source());
    let id = comm.isend(&memory.buffer(), message.to, message.tag, message.mode()).unwrap();
    let status = succeed((0..tests).find_map(|_| engine.test(id)).unwrap_or_else(|| {
        engine.cancel(id);
        engine.wait(CALL, id)
    }));
    assert!(status.cancelled || is_posted || !message.is_synchronous, "{message:?} ended with no receive");
    drop(memory);
    let mut verdict = Memory::new(Layout(1), status.cancelled.into(), &[]);
    comm.send(&verdict.buffer(), message.to, message.tag + 1, Mode::Standard).unwrap();
}

fn await_recall(comm: &Comm, message: Message, is_posted: bool) {
    let (engine, mut room, mut verdict) = (comm.engine(), message.room(), Memory::new(Layout(1), 1, &[]));
    let post = |buffer: Buffer| comm.irecv(&buffer, message.from, message.tag).unwrap();
    let early = is_posted.then(|| post(room.buffer()));
    let is_cancelled = succeed(comm.recv(&verdict.buffer(), message.from, message.tag + 1)).len == 1;
    let id = early.unwrap_or_else(|| post(room.buffer()));
    if is_cancelled {
        engine.cancel(id);
        assert!(
            succeed(engine.wait(CALL, id)).cancelled && room.holds(&[]),
            "{message:?} came, though cancelled"
        );
    } else {
        message.check(succeed(engine.wait(CALL, id)), &room);
    }
}
