"""Traces the jobs of tests/c/traced.c, and reads the results as a viewer would."""

import json
import os
import re
import subprocess
import time
import unittest
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

ALL = "--trace t.json --profile --report r.html"
NAME = '"a\\" </script><b>&amp;\x1b[2J\n\u00e9\ufffd'
SHOWN = NAME.replace("\x1b", "\\u{1b}").replace("\n", "\\n")

# Plays a host whose clock is as many hours ahead as its name says.
SSH = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
HOURS=${1#ahead}; shift
exec env HOURS=$HOURS LD_PRELOAD="$(dirname "$0")/clock.so" sh -c "$*"
"""
CLOCK = """#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += 3600 * atoi(getenv("HOURS"));
    return status;
}
"""


def shell(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=False)


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.texts = Counter(), []
        self.source = Path("r.html").read_text(encoding="utf-8")
        self.feed(self.source)
        data = json.loads(next(text for text in self.texts if text.startswith('{"cells"')))
        self.bytes, self.messages, self.waited, self.accessed = (
            {(cell[0], cell[1]): cell[place] for cell in data["cells"] if cell[place]} for place in (2, 3, 4, 5)
        )

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.texts.append(data)


def site(text):
    lines = Path(os.environ["ROOT"], "tests/c/traced.c").read_text().splitlines()
    return f"traced.c:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def span(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event.get("dur", 0) * 1000)


class Traced(unittest.TestCase):
    def trace(self, job, status=0, before=""):
        ran = shell(f"{before} mpiexec {ALL} {job}")
        self.assertEqual(ran.returncode, status, ran.stderr)
        self.profile = ran.stderr
        whole = json.loads(Path("t.json").read_text(encoding="utf-8"))
        self.events, self.about = whole["traceEvents"], whole["otherData"]
        named = [event for event in self.events if event["name"] == "process_name"]
        self.ranks = {event["pid"]: event["args"]["name"].split(" on ")[0] for event in named}
        self.slices = [event for event in self.events if event["ph"] == "X"]

    def calls(self, rank):
        return [it for it in self.slices if self.ranks[it["pid"]] == rank and it["cat"] == "call"]

    def slice_around(self, event, category):
        at, track = span(event)[0], (event["tid"], category)
        around = [it for it in self.slices if (it["tid"], it["cat"]) == track and span(it)[0] <= at < span(it)[1]]
        self.assertEqual(len(around), 1, event)
        return around[0]

    def arrows(self, category):
        """Checks that every arrow has both its ends, in order, and gives the calls that it joins. An end on the
        helper thread, which makes no calls, stands for itself."""
        ends = [[it for it in self.events if it["ph"] == end and it["cat"] == category] for end in "sf"]
        self.assertEqual(*(sorted(it["id"] for it in end) for end in ends))
        starts = {it["id"]: it for it in ends[0]}
        self.assertEqual(len(starts), len(ends[0]))
        pairs = [[self.slice_around(end, category) for end in (starts[it["id"]], it)] for it in ends[1]]
        for sent, matched in pairs:
            self.assertLess(sent["ts"], matched["ts"])
            self.assertEqual(sent["args"]["bytes"], matched["args"]["bytes"])
            self.assertEqual(sent["args"]["peer"], self.ranks[matched["pid"]])
        callers = {it["tid"] for it in self.slices if it["cat"] == "call"}
        return [[self.slice_around(end, "call") if end["tid"] in callers else end for end in pair] for pair in pairs]

    def check_ring(self):
        for rank, own in enumerate([{"MPI_Send": 10}, {"MPI_Recv": 10}, {}]):
            once = dict.fromkeys(["MPI_Init", "MPI_Comm_dup", "MPI_Comm_free", "MPI_Finalize"], 1)
            rounds = {"MPI_Isend": 30, "MPI_Irecv": 30, "MPI_Waitall": 30, "MPI_Allreduce": 10}
            self.assertEqual(Counter(it["name"] for it in self.calls(f"rank {rank}")), once | rounds | own)
        ways = Counter((start["pid"], end["pid"]) for start, end in self.arrows("point-to-point"))
        self.assertEqual(ways, {(1, 2): 40, (2, 3): 30, (3, 1): 30})
        self.assertGreaterEqual(len(self.arrows("collective")), 40)


class Calls(Traced):
    def test_every_call_and_message_is_there(self):
        self.trace("-n 3 ./program ring")
        self.check_ring()
        self.assertRegex(self.profile, r"\n  MPI_Isend +90 .* 30\.0 MiB\n")
        traffic = Page().bytes
        self.assertEqual({way for way in traffic if traffic[way] >> 20 == 10}, {(0, 1), (1, 2), (2, 0)})

    def test_sites_communicators_and_one_sided_bytes_have_rows(self):
        self.trace("-n 4 ./program halves")
        for row in [
            f"{site('// in a loop')} +MPI_Barrier +14 .*",
            f"{site('// once')} +MPI_Barrier +4 .*",
            f"{site('MPI_Put(')} +MPI_Put +1 .* 3.0 KiB",
            "MPI_Get +1 .* 1.0 KiB",
            "half +0, 2 +8 .*",
            "half +1, 3 +10 .*",
            "the window cells +0-3 +1. .* 4.0 KiB",
        ]:
            self.assertRegex(self.profile, f"\n  {row}\n")
        self.assertEqual(Page().accessed, {(0, 1): 3072, (2, 3): 1024})
        put = next(it["args"] for it in self.slices if it["name"] == "MPI_Put")
        self.assertEqual((put["site"], put["one-sided bytes"]), (site("MPI_Put("), 3072))

    def test_names_stay_text(self):
        self.trace("-n 2 ./program ring '</title><script>'")
        self.assertIn(NAME, [it["args"].get("communicator") for it in self.slices])
        self.assertIn(f"\n  {SHOWN} ", self.profile)
        page = Page()
        self.assertIn(SHOWN, page.texts)
        self.assertEqual((page.tags["script"], page.tags["b"]), (2, 5))
        self.assertNotRegex(self.profile + page.source, "\x1b|src=|href=|url\\(")

    def test_each_thread_has_a_track(self):
        self.trace("-n 2 ./program threads")
        self.assertEqual(len(self.arrows("point-to-point")), 6)
        self.assertEqual(len({it["tid"] for it in self.slices}), 8)
        self.assertEqual(len({it["tid"] for it in self.slices if it["name"] == "MPI_Sendrecv"}), 6)

    def test_a_loop_of_tests_shares_its_slices(self):
        self.trace("-n 1 ./program polls")
        counts = [it["args"].get("calls", 1) for it in self.slices if it["name"] == "MPI_Iprobe"]
        self.assertEqual(sum(counts), 1000)
        self.assertLess(len(counts), 1000)

    def test_spawned_ranks_are_there(self):
        self.trace("-n 1 ./program spawn")
        ways = [(self.ranks[a["pid"]], a["name"], self.ranks[b["pid"]]) for a, b in self.arrows("point-to-point")]
        self.assertIn(("rank 0", "MPI_Ssend", "rank 1 of spawned job 1"), ways)
        self.assertEqual(len(self.ranks), 3)


class Hosts(Traced):
    def test_clocks_that_are_hours_apart_are_aligned(self):
        Path("ssh").write_text(SSH)
        Path("clock.c").write_text(CLOCK)
        subprocess.run("chmod +x ssh && cc -shared -fPIC clock.c -o clock.so", shell=True, check=True)
        self.trace("-launcher-exec $PWD/ssh -hosts localhost,ahead5,ahead2 ./program ring")
        self.check_ring()
        self.assertGreater(self.about["clock error in ns"], 0)
        self.assertLess(max(it["ts"] for it in self.slices), 600e6)

    def test_the_blame_for_a_collective_goes_to_its_source(self):
        command = "mpiexec --report r.html -launcher fork -hosts a,b,c,d,e,f ./program late"
        with subprocess.Popen(command.split()) as job:
            status = f"ls ready.0 ready.1 ready.2 ready.3 ready.4 ready.5 && campion status {job.pid}"
            while job.poll() is None and " rank 0: not waiting" not in shell(status).stdout:
                time.sleep(0.05)
            Path("go").touch()
        self.assertEqual(job.returncode, 0)
        page = Page()
        self.assertLess(sum(sender == 0 for sender, _ in page.messages), 5, "all heard from rank 0 itself")
        self.assertEqual({rank for rank, late in page.waited if late == 0}, {1, 2, 3, 4, 5})


class Failures(Traced):
    def unfinished(self):
        calls = [it for it in self.slices if it["args"].get("unfinished")]
        return {self.ranks[it["pid"]]: it for it in calls}

    def test_the_calls_that_ranks_were_in_are_kept(self):
        cases = [("abort", 9, "MPI_Abort"), ("crash", 139, "SIGSEGV"), ("kill", 137, "SIGKILL")]
        jobs = [(f"-n 3 ./program {how}", status, cause) for how, status, cause in cases]
        jobs += [("-n 3 ./program interrupt", 130, "SIGINT")]
        jobs += [("-launcher fork -hosts a,b,c ./program kill", 137, "SIGKILL")]
        for job, status, cause in jobs:
            with self.subTest(job):
                self.trace(job, status)
                expected = {"rank 1": "MPI_Sendrecv", "rank 2": "MPI_Sendrecv"}
                expected |= {"rank 0": cause} if cause == "MPI_Abort" else {}
                self.assertEqual({rank: it["name"] for rank, it in self.unfinished().items()}, expected)
                self.assertEqual(len(self.arrows("point-to-point")), 2)
                self.assertIn(cause, self.about["failure"])
                self.assertRegex(Page().source, f"The job failed: .*{cause}")

    def test_a_deadlock_shows_who_waited_for_whom(self):
        self.trace("-n 2 ./program deadlock", 1)
        awaited = {rank: it["args"]["waited for"] for rank, it in self.unfinished().items()}
        self.assertEqual(awaited, {"rank 0": "rank 1", "rank 1": "rank 0"})
        self.assertRegex(self.profile, rf"\n  rank 0 +MPI_Probe +MPI_COMM_WORLD +rank 1 +{site('MPI_Probe(')} ")

    def test_a_timeout_leaves_a_trace(self):
        self.trace("--timeout 0.5 -n 2 ./program hang", 124)
        self.assertIn("timeout", self.about["failure"])


class Limits(Traced):
    def test_a_full_journal_keeps_both_ends_and_all_totals(self):
        self.trace("-n 2 ./program atomics", before="CAMPION_TRACE_MEMORY=64K")
        calls = [it["name"] for it in self.calls("rank 1")]
        self.assertEqual((calls[0], calls[-1]), ("MPI_Init", "MPI_Finalize"))
        self.assertLess(len(calls), 1200)
        self.assertRegex(self.profile, r"\n  MPI_Fetch_and_op +10000 ")
        dropped, enough = re.findall(r"(\d+) events were dropped .* (CAMPION_\S+) would", self.profile)[0]
        kept = len(self.slices)
        self.trace("-n 2 ./program atomics", before=enough)
        self.assertNotIn("dropped", self.profile)
        self.assertEqual(len(self.slices), kept + int(dropped))

    def test_a_file_that_cannot_be_written_is_refused_before_the_job(self):
        program = Path("program").read_bytes()
        for flags, reason in [
            ("--trace absent/t.json", "No such file"),
            ("--report .", "Is a directory"),
            ("--trace ./program", "is a program"),
            ("--trace -n 2", "must come next"),
            ("--trace same --report ./same", "the same file"),
        ]:
            ran = shell(f"mpiexec {flags} touch started")
            self.assertEqual((ran.returncode, os.path.exists("started")), (2, False), flags)
            self.assertIn(reason, ran.stderr)
        self.assertEqual(Path("program").read_bytes(), program)

    def test_a_full_disk_fails_the_job(self):
        ran = shell("mpiexec --trace /dev/full -n 2 ./program ring")
        self.assertEqual(ran.returncode, 1)
        self.assertIn("No space left", ran.stderr)

    def test_ranks_that_never_start_mpi_are_named(self):
        self.trace("-n 2 true")
        self.assertIn("no record of 2 of 2 ranks", self.profile)


if __name__ == "__main__":
    unittest.main()
