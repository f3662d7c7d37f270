//! Keeps the lines of different ranks apart.
//!
//! Whole lines go out at once. An unfinished line is held back, unless it may be a prompt or a
//! progress bar, or is huge: then it is shown, and its rank has the *floor* until it ends the line.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use bootstrap::control::{Member, World};

use super::console::Console;
use super::files::Files;
use super::pattern::Facts;
use crate::plan::Streams;
use crate::protocol::Stream;
use crate::source::Source;
use crate::system::Watch;

/// How long an unfinished line waits before a person sees it.
const PROMPT: Duration = Duration::from_millis(50);
/// How long whole lines wait for the floor before its line is broken.
const TURN: Duration = Duration::from_secs(1);
/// The most that is held back for one rank; longer lines can be broken.
const LONGEST: usize = 4 << 20;

type Writer = (Member, Stream);

struct Held {
    bytes: Vec<u8>,
    /// How many of the bytes make whole lines.
    whole: usize,
    since: Instant,
    /// Whether no more is expected.
    released: bool,
}

/// An unfinished line that is on show.
#[derive(Clone, Copy)]
struct Floor {
    writer: Writer,
    /// Whether others should wait for it.
    claimed: bool,
}

pub struct Output {
    pub console: Console,
    streams: Streams,
    files: Files,
    worlds: BTreeMap<u32, Facts>,
    held: BTreeMap<Writer, Held>,
    floors: [Option<Floor>; 2],
    /// For each stream, whether unfinished lines are shown.
    eager: [bool; 2],
}

impl Output {
    pub fn new(mut streams: Streams) -> Self {
        if streams.has_dates {
            streams.label = Some(format!("[%D]{}", streams.label.as_deref().unwrap_or(" ")));
        }
        let (files, worlds, held, floors, eager) = Default::default();
        Self { console: Console::new(), streams, files, worlds, held, floors, eager }
    }

    pub fn add_world(&mut self, number: u32, world: &World, host_names: &[String]) -> io::Result<()> {
        let lone = number == 0 && world.placement.size() == 1;
        self.eager = [Stream::Out, Stream::Err].map(|stream| lone || Console::is_terminal(stream));
        let (placement, host_names) = (world.placement.clone(), host_names.to_vec());
        let facts = Facts { placement, host_names, started: Instant::now() };
        let streams =
            [Stream::Out, Stream::Err].into_iter().take(if self.streams.merges_errors { 1 } else { 2 });
        for (stream, pattern) in
            streams.filter_map(|stream| Some((stream, self.streams.files[stream as usize].as_ref()?)))
        {
            for member in (0..world.placement.size()).map(|rank| Member { world: number, rank }) {
                self.files.create((member, stream), facts.expand(pattern, member).into())?;
            }
        }
        self.worlds.extend(self.streams.label.is_some().then_some((number, facts)));
        Ok(())
    }

    pub fn add(&mut self, member: Member, stream: Stream, bytes: &[u8]) {
        if self.streams.only_from.is_some_and(|rank| rank != member.rank) {
            return;
        }
        let stream = if self.streams.merges_errors { Stream::Out } else { stream };
        let label = || self.streams.label.as_ref().map(|it| self.worlds[&member.world].expand(it, member));
        if self.files.add((member, stream), || label().unwrap_or_default(), bytes)
            && !self.streams.shows_files
        {
            return;
        }
        let fresh = || Held { bytes: Vec::new(), whole: 0, since: Instant::now(), released: false };
        let held = self.held.entry((member, stream)).or_insert_with(fresh);
        if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
            held.whole = held.bytes.len() + last + 1;
        }
        held.bytes.extend_from_slice(bytes);
        self.advance((member, stream));
    }

    /// Shows all that a rank has written, since it will write no more.
    pub fn release(&mut self, member: Member) {
        for writer in [(member, Stream::Out), (member, Stream::Err)] {
            if let Some(floor) = self.floor(writer.1).as_mut().filter(|floor| floor.writer == writer) {
                floor.claimed = false;
            }
            self.files.release(writer);
            self.held.entry(writer).and_modify(|held| held.released = true);
            self.advance(writer);
        }
    }

    pub fn finish(&mut self) {
        self.files.finish();
        self.floors.iter_mut().flatten().for_each(|floor| floor.claimed = false);
        self.held.values_mut().for_each(|held| held.released = true);
        self.advance_all();
    }

    /// A line from the launcher itself.
    pub fn say(&mut self, message: &str) {
        self.clear_floor(Stream::Err);
        self.console.push(Stream::Err, format!("mpiexec: {message}\n").as_bytes());
    }

    pub fn watch(&self, watch: &mut Watch<'_, Source>) {
        self.console.watch(watch);
        if self.held.keys().any(|&(_, stream)| self.eager[stream as usize])
            || self.floors.iter().flatten().any(|_| !self.held.is_empty())
        {
            watch.until(Some(Instant::now() + PROMPT));
        }
    }

    pub fn tick(&mut self) -> io::Result<()> {
        self.advance_all();
        self.console.write().and_then(|()| self.files.error.take().map_or(Ok(()), Err))
    }

    fn advance_all(&mut self) {
        self.held.keys().copied().collect::<Vec<_>>().into_iter().for_each(|writer| self.advance(writer));
    }

    fn floor(&mut self, stream: Stream) -> &mut Option<Floor> {
        &mut self.floors[if self.console.merged { 0 } else { stream as usize }]
    }

    fn clear_floor(&mut self, stream: Stream) {
        if let Some(floor) = self.floor(stream).take() {
            self.console.push(floor.writer.1, b"\n");
        }
    }

    /// Shows as much of what a writer has held as is due.
    fn advance(&mut self, writer: Writer) {
        let floor = *self.floor(writer.1);
        let Some(held) = self.held.get_mut(&writer) else { return };
        let (waited, huge) = (held.since.elapsed(), held.bytes.len() > LONGEST);
        let own = floor.is_some_and(|floor| floor.writer == writer);
        let blocked = floor.is_some_and(|floor| floor.claimed && floor.writer.0 != writer.0);
        let prompt = self.eager[writer.1 as usize] && waited >= PROMPT;
        let len = match held.whole {
            whole if blocked && !huge => whole * usize::from(waited >= TURN),
            0 if own || prompt || huge => held.bytes.len(),
            _ if held.released => held.bytes.len(),
            whole => whole,
        };
        if len == 0 {
            return;
        }
        let rest = held.bytes.split_off(len);
        let (bytes, claimed) = (std::mem::replace(&mut held.bytes, rest), !held.released);
        (held.whole, held.since) = (0, Instant::now());
        if held.bytes.is_empty() {
            self.held.remove(&writer);
        }
        if !own {
            self.clear_floor(writer.1);
        }
        self.show(writer, &bytes, own);
        *self.floor(writer.1) = (bytes.last() != Some(&b'\n')).then_some(Floor { writer, claimed });
    }

    fn show(&mut self, (member, stream): Writer, bytes: &[u8], mut in_mid_line: bool) {
        let Some(pattern) = &self.streams.label else { return self.console.push(stream, bytes) };
        let label = self.worlds[&member.world].expand(pattern, member);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !std::mem::take(&mut in_mid_line) {
                self.console.push(stream, label.as_bytes());
            }
            self.console.push(stream, line);
        }
    }
}
