"""However a program ends, its workers and what their tasks have started end too."""
# test: ranks=alone

import os
import signal
import subprocess
import sys

PROGRAM = """
import campion, os, subprocess, sys
executor = campion.Executor(**eval(sys.argv[2]))
future = executor.submit(subprocess.run, "echo started; exec sleep 100", shell=True)
exec(sys.argv[1])
"""
ENDINGS = [
    (signal.SIGKILL, "future.result()"),
    (signal.SIGINT, "future.result()"),
    (signal.SIGINT, "with executor: future.result()"),
]

for options in "{}", "dict(journal=str(os.getpid()))":
    for number, ending in ENDINGS:
        command = [sys.executable, "-c", PROGRAM, ending, options]
        program = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0)
        assert (line := program.stdout.readline()) == b"started\n", line
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(program.pid, number)
        # Each process has the pipe open for as long as it lives.
        output, _ = program.communicate(timeout=20)
        assert program.returncode == -number, output
        assert output.count(b"Traceback") == (number == signal.SIGINT), output

# A program that just ends waits for its tasks.
program = "import campion; campion.Executor().submit(print, 'ran')"
assert subprocess.check_output([sys.executable, "-W", "error", "-c", program], stderr=subprocess.STDOUT) == b"ran\n"

program = "import campion, sys; sys.executable = 'false'; campion.Executor().submit(abs, 1).result()"
output = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).stderr
assert b"BrokenExecutor" in output and b"status 1 as it started" in output, output
