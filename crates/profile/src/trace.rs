//! The trace, as JSON in the Trace Event format: a process for each rank, a slice for each call, and
//! a flow for each message.

use std::collections::HashMap;
use std::io::{self, Write};

use journal::{Contents, Kind, Record};
use serde::Serialize;
use serde_json::{Value, json};

use crate::clock::Clock;
use crate::run::Names;
use crate::spool::Spool;
use crate::{Run, causality, words};

/// How often it asks whether the user wants it to stop.
const RECORDS_PER_LOOK: usize = 1024;

#[derive(Clone, Default, Serialize)]
struct Event<'a> {
    ph: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    cat: &'a str,
    pid: usize,
    tid: usize,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// "e" binds the end of a flow to the slice around it.
    #[serde(skip_serializing_if = "str::is_empty")]
    bp: &'a str,
    #[serde(skip_serializing_if = "Value::is_null")]
    args: Value,
}

struct Events<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
    /// Threads are numbered across the whole trace, after the processes.
    last_thread: usize,
}

impl Events<'_> {
    fn add(&mut self, event: Event<'_>) -> io::Result<()> {
        serde_json::to_writer(&mut self.line, &event)?;
        self.out.write_all(&self.line)?;
        self.line.clear();
        self.line.extend(b",\n");
        Ok(())
    }

    fn describe(&mut self, name: &str, pid: usize, tid: usize, args: Value) -> io::Result<()> {
        self.add(Event { ph: "M", name, pid, tid, args, ..Event::default() })
    }
}

/// Gives warnings of what the trace lacks.
pub fn write(
    out: &mut dyn Write,
    run: &Run,
    spool: &Spool,
    mut interrupted: impl FnMut() -> bool,
) -> io::Result<Vec<String>> {
    let mut clocks: Vec<Clock> = run.hosts.iter().map(|(_, soundings)| Clock::of(soundings)).collect();
    causality::refine(&mut clocks, run, spool)?;
    let clock_of = |rank: usize| &clocks[run.ranks[rank].host];
    let origin = spool.journals().map(|(rank, it)| clock_of(rank).align(it.head.began)).min().unwrap_or(0);

    out.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n")?;
    let mut events = Events { out, line: Vec::new(), last_thread: run.ranks.len() };
    let (mut warnings, mut dropped, mut most_written) = (Vec::new(), 0, 0);
    let mut lacks_arrows = false;
    for (rank, contents) in spool.journals() {
        let (names, clock, threads) = (Names::of(&contents), clock_of(rank), HashMap::new());
        let mut track = Track {
            events: &mut events,
            run,
            rank,
            contents: &contents,
            names: &names,
            clock,
            origin,
            threads,
        };
        match track.write(spool, &mut interrupted) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                warnings.push(format!("interrupted, so the trace stops within {}", run.ranks[rank].name));
                break;
            }
            lost => dropped += lost?,
        }
        most_written = most_written.max(contents.head.written);
        lacks_arrows |= contents.head.has_passed(journal::Limit::Streams);
    }
    let error = clocks.iter().map(|clock| clock.error + clock.shift).max().unwrap_or(0);
    let about = json!({
        "command": run.command, "failure": run.cause, "dropped events": dropped, "clock error in ns": error,
    });
    writeln!(out, "\n],\"otherData\":{about}}}")?;
    if dropped > 0 {
        let enough = ((most_written + 1) * size_of::<Record>() as u64).div_ceil(1 << 20);
        warnings.push(format!(
            "{} were dropped from the middle of the trace; CAMPION_TRACE_MEMORY={enough}M would keep all",
            words::counted(dropped, "event")
        ));
    }
    if lacks_arrows {
        let text = "a rank used too many pairs of peer and tag, so some arrows are missing or join the wrong messages";
        warnings.push(text.to_owned());
    }
    Ok(warnings)
}

/// One rank's part.
struct Track<'a, 'b> {
    events: &'a mut Events<'b>,
    run: &'a Run,
    rank: usize,
    contents: &'a Contents,
    names: &'a Names,
    clock: &'a Clock,
    origin: i64,
    threads: HashMap<u32, usize>,
}

fn microseconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1000.0
}

impl<'a> Track<'a, '_> {
    /// Says how many events were dropped.
    fn write(&mut self, spool: &Spool, interrupted: &mut dyn FnMut() -> bool) -> io::Result<u64> {
        let (rank, pid) = (&self.run.ranks[self.rank], self.rank + 1);
        let name = format!("{} on {}", rank.name, self.run.host_name(self.rank));
        self.events.describe("process_name", pid, pid, json!({ "name": name }))?;
        self.events.describe("process_sort_index", pid, pid, json!({ "sort_index": self.rank }))?;
        let (gap_at, dropped) = self.contents.gap(spool.record_count(self.rank));
        let mut index = 0;
        spool.each_record(self.rank, |record| {
            if index % RECORDS_PER_LOOK == 0 && interrupted() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if dropped > 0 && index == gap_at {
                self.remark(
                    &format!("{} dropped before this", words::counted(dropped, "event")),
                    record.time,
                )?;
            }
            index += 1;
            if record.is(Kind::Call) { self.call(&record, false) } else { self.message(&record) }
        })?;
        let end = self.contents.head.ended;
        for open in &self.contents.open_calls {
            self.call(&Record { value: end.saturating_sub(open.record.time), ..open.record }, true)?;
        }
        rank.death.iter().try_for_each(|death| self.remark(death, end))?;
        Ok(dropped)
    }

    /// An event at a time, on a thread's track.
    fn at(&mut self, time: u64, thread: u32) -> io::Result<Event<'a>> {
        let pid = self.rank + 1;
        if !self.threads.contains_key(&thread) {
            self.events.last_thread += usize::from(thread != 0);
            let (tid, name) = match thread {
                0 => (pid, "main thread".to_owned()),
                _ => (self.events.last_thread, format!("thread {thread}")),
            };
            self.threads.insert(thread, tid);
            self.events.describe("thread_name", pid, tid, json!({ "name": name }))?;
        }
        let ts = microseconds(self.clock.align(time) - self.origin);
        Ok(Event { pid, tid: self.threads[&thread], ts, ..Event::default() })
    }

    fn remark(&mut self, name: &str, time: u64) -> io::Result<()> {
        let event = self.at(time, 0)?;
        self.events.add(Event { ph: "i", name, cat: "remark", ..event })
    }

    fn name_of(&self, peer: u16) -> &'a str {
        self.run
            .peer(self.contents, peer)
            .map_or("a process of another job", |peer| &self.run.ranks[peer].name)
    }

    fn details(&self, record: &Record) -> Value {
        let mut args = json!({});
        let mut add = |name: &str, applies: bool, value: &dyn Fn() -> Value| {
            if applies {
                args[name] = value();
            }
        };
        let (comm, is_single) =
            (self.names.comms.get(record.comm), record.messages == 1 || !record.is(Kind::Call));
        add("communicator", comm.is_some(), &|| comm.into());
        add("site", record.site != 0, &|| self.names.sites.get(record.site).into());
        add("peer", is_single, &|| self.name_of(record.peer).into());
        add("tag", is_single && record.collective == 0, &|| record.tag.into());
        add("messages", record.messages > 1, &|| record.messages.into());
        add("bytes", !record.is(Kind::Call), &|| record.bytes.into());
        add("bytes sent", record.is(Kind::Call) && record.bytes > 0, &|| record.bytes.into());
        add("one-sided bytes", record.accessed > 0, &|| record.accessed.into());
        add("calls", record.repeats > 1, &|| record.repeats.into());
        add("waited for", record.awaited != 0, &|| self.name_of(record.awaited).into());
        add("waited in us", record.waited != 0, &|| record.waited.into());
        args
    }

    fn call(&mut self, record: &Record, is_unfinished: bool) -> io::Result<()> {
        let (event, mut args) = (self.at(record.time, record.thread)?, self.details(record));
        if is_unfinished {
            args["unfinished"] = true.into();
        }
        let dur = microseconds(self.clock.align(record.time + record.value) - self.clock.align(record.time));
        let name = self.names.calls.get(record.name).unwrap_or_default();
        self.events.add(Event { ph: "X", name, cat: "call", dur: Some(dur), args, ..event })
    }

    /// Each end is a slice of its own, of one nanosecond. Perfetto points an arrow at the slice that
    /// began later, so one that ended on a call that was waiting for it would be turned round.
    fn message(&mut self, record: &Record) -> io::Result<()> {
        let (ph, bp, name) = if record.is(Kind::Sent) { ("s", "", "sent") } else { ("f", "e", "matched") };
        let cat = if record.collective == 0 { "point-to-point" } else { "collective" };
        let (event, args) = (Event { cat, ..self.at(record.time, record.thread)? }, self.details(record));
        self.events.add(Event { ph: "X", name, dur: Some(0.001), args, ..event.clone() })?;
        self.events.add(Event { ph, bp, name: "message", id: Some(format!("{:#x}", record.value)), ..event })
    }
}
