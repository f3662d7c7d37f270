"""A program that is killed goes on where it was, with a launcher or without."""
# test: ranks=alone

import subprocess
import sys
from collections import Counter
from pathlib import Path

PROGRAM = """
import campion, dataclasses, os, signal, sys, time
@dataclasses.dataclass
class Label:
    words: set
def note(text):
    with open("ran", "a") as file:
        print(text, file=file)
def node(n, ballast):
    note(n)
    if n == 5 and not os.path.exists("mended"):
        raise KeyError(n)
    return n if n > 7 else campion.submit(sum, [campion.submit(node, 2 * n + k, ballast) for k in (0, 1)])
def labelled(label, number):
    note("label")
    return len(label.words) + number
def last():
    note("last")
    return os.path.exists("mended") or time.sleep(100)

with campion.Executor(2, journal="journal") as executor:
    equal = [executor.submit(labelled, Label(set("abcdefg")), executor.submit(abs, -1)) for _ in range(2)]
    tree, held = executor.submit(node, 1, bytes(100_000)), executor.submit(last)
    print([it.result() for it in equal], repr(tree.exception() or tree.result()), flush=True)
    if sys.argv[1] == "die":
        while "last" not in open("ran").read():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)
    print(held.result())
"""


def run(how, *launcher, program=PROGRAM):
    """Its output, and the tasks that it ran."""
    Path("ran").write_text("")
    command = [*launcher, sys.executable, "-c", program, how]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=how != "die", timeout=30).stdout
    return output, Counter(Path("ran").read_text().split())


output, ran = run("die")
assert output == "[8, 8] KeyError(5)\n", output
assert ran == Counter([*(str(n) for n in range(1, 16) if n not in (10, 11)), "label", "label", "last"]), ran

Path("mended").touch()
assert (resumed := run("finish", "mpiexec", "-n", "2")) == ("[8, 8] 92\nTrue\n", Counter(["5", "10", "11", "last"])), (
    resumed
)

# Moving a function changes nothing, but a new argument makes a new task.
edited = "\n\n" + PROGRAM.replace("abs, -1", "abs, -2")
assert (resumed := run("finish", program=edited)) == ("[9, 9] 92\nTrue\n", Counter(label=2)), resumed

FULL = """
import campion, resource
with campion.Executor(1, journal="full") as executor:
    executor.submit(abs, -1).result()
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    print(executor.submit(bytes, 1_000_000).exception())
"""
assert "cannot write its journal" in (output := run("finish", program=FULL)[0]), output
