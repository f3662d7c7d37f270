#!/usr/bin/env python3
"""Drives gdb on a terminal, as a user and as a parallel debugger would. usage: run.py PREFIX"""

import os
import pty
import re
import select
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

GO = Path("go")
PROMPT = r"\(gdb\) "


class Terminal:
    def __init__(self, command: str) -> None:
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            termios.tcsetwinsize(0, (1000, 200))
            os.execvp("bash", ["bash", "-mc", f"{command}; echo status $?; read -r line; echo got $line"])
        self.unread = self.all = ""

    def expect(self, pattern: str) -> re.Match[str]:
        while not (found := re.search(pattern, self.unread, re.DOTALL)):
            assert select.select([self.master], [], [], 30)[0], f"no {pattern} in:\n{self.all}"
            text = os.read(self.master, 65536).decode(errors="replace")
            self.unread, self.all = self.unread + text, self.all + text
        self.unread = self.unread[found.end() :]
        return found

    def type(self, keys: str, answer: str) -> re.Match[str]:
        os.write(self.master, keys.encode())
        return self.expect(answer)

    def end(self, keys: str, status: int) -> None:
        """The terminal must be the shell's again."""
        assert self.type(keys, r"status (\d+)\s")[1] == str(status), self.all
        self.type("back\n", "got back")
        os.waitpid(self.pid, 0)
        os.close(self.master)


def ctrl_c_stops_only_the_rank(command: str) -> None:
    terminal = Terminal(command)
    terminal.expect(PROMPT)
    terminal.type("run\n", "rank 1 is")
    terminal.type("\x03", "SIGINT.*" + PROMPT)
    terminal.type("backtrace\n", r"main .*job\.c:1[01].*" + PROMPT)
    GO.touch()
    terminal.type("continue\n", "exited normally.*" + PROMPT)
    terminal.end("quit\n", 0)


def a_failed_job_waits_for_the_debugger(command: str) -> None:
    GO.touch()
    terminal = Terminal(command)
    terminal.expect(PROMPT)
    terminal.type("\x1a", "")
    terminal.type("run\n", "MPI_Abort was called with code 7")
    # Longer than a job takes to be killed.
    select.select([], [], [], 1)
    terminal.type("\x03", "SIGINT.*" + PROMPT)
    terminal.type("backtrace\n", r"main .*job\.c:12.*" + PROMPT)
    terminal.type("quit\n", "y or n")
    terminal.end("y\n", 7)


def table(terminal: Terminal) -> list[tuple[str, str, str]]:
    assert terminal.type("print MPIR_proctable_size\n", r"= (\d+).*" + PROMPT)[1] == "3"
    entry = r'host_name = \w+ "(.*?)",\s+executable_name = \w+ "(.*?)",\s+pid = (\d+)}.*' + PROMPT
    found = [terminal.type(f"print MPIR_proctable[{rank}]\n", entry) for rank in range(3)]
    for rank, (_, executable, pid) in enumerate(rows := [(it[1], it[2], it[3]) for it in found]):
        assert Path(executable) == Path("job").resolve() == Path(f"/proc/{pid}/exe").readlink()
        assert f"\0PMI_RANK={rank}\0" in Path(f"/proc/{pid}/environ").read_text()
    return rows


def a_tool_gets_the_ranks_in_mpi_init(command: str) -> None:
    terminal = Terminal(f"gdb -q -ex 'set language c' -ex 'break MPIR_Breakpoint' -ex starti --args {command}")
    terminal.expect(PROMPT)
    for name in ("MPIR_i_am_starter", "MPIR_partial_attach_ok", "MPIR_proctable_size", "MPIR_debug_state"):
        terminal.type(f"print {name}\n", r"= 0\s+" + PROMPT)
    terminal.type("set MPIR_being_debugged = 1\n", PROMPT)
    terminal.type("continue\n", "Breakpoint 1, .*" + PROMPT)
    terminal.type("print MPIR_debug_state\n", r"= 1\s+" + PROMPT)
    rows = table(terminal)
    assert [host for host, *_ in rows] == ["a", "a", "b"]
    stack = subprocess.check_output(["gdb", "-batch", "-p", rows[2][2], "-ex", "backtrace"], stderr=subprocess.STDOUT)
    assert b"MPI_Init" in stack and b"job.c:8" in stack, stack
    GO.touch()
    terminal.type("continue\n", "Breakpoint 1, .*" + PROMPT)
    terminal.type("print MPIR_debug_state\n", r"= 2\s+" + PROMPT)
    terminal.type("print MPIR_debug_abort_string\n", "code 7.*" + PROMPT)
    terminal.type("continue\n", "exited with code 07.*" + PROMPT)
    terminal.end("quit\n", 0)


def tools_attach_to_a_running_job(command: str) -> None:
    job = subprocess.Popen(command.split(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    assert job.stdout and all(job.stdout.readline() for _ in range(3))
    terminal = Terminal(f"gdb -q -ex 'set language c' -p {job.pid}")
    terminal.expect(PROMPT)
    pid = table(terminal)[0][2]
    terminal.type("detach\n", PROMPT)
    terminal.type(f"attach {pid}\n", "y or n")
    terminal.type("y\n", PROMPT)
    terminal.type("continue\n", "Continuing")
    terminal.type("\x03", "SIGINT.*" + PROMPT)
    terminal.type("detach\n", PROMPT)
    terminal.end("quit\n", 0)
    GO.touch()
    assert job.wait(30) == 0


ELSEWHERE = "-launcher fork -hosts a:2,b"
CASES = [
    (ctrl_c_stops_only_the_rank, "mpiexec -n 3 --debug-rank 1 ./job"),
    (ctrl_c_stops_only_the_rank, f"mpiexec {ELSEWHERE} --debug-rank 1 ./job"),
    (ctrl_c_stops_only_the_rank, "mpiexec --stdin 1 -n 1 ./job : -n 1 gdb ./job"),
    (a_failed_job_waits_for_the_debugger, "mpiexec -n 2 --debug-rank 1 --debug-with 'gdb -q --args' ./job abort"),
    (a_tool_gets_the_ranks_in_mpi_init, f"mpiexec {ELSEWHERE} sh -c './job abort; true'"),
    (tools_attach_to_a_running_job, "mpiexec -n 3 ./job"),
]

source = Path(__file__).resolve().with_name("job.c")
os.environ |= {"PATH": f"{Path(sys.argv[1]).resolve()}/bin:{os.environ['PATH']}", "TERM": "dumb", "DEBUGINFOD_URLS": ""}
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    subprocess.run(["mpicc", "-g", source, "-o", "job"], check=True)
    for case, command in CASES:
        GO.unlink(missing_ok=True)
        case(command)
        print(f"ok: {case.__name__.replace('_', ' ')}: {command}")
