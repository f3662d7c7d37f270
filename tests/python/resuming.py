"""What a journal gives to a later run, and what it must not."""
# test: ranks=alone

import subprocess
import sys


def run(program, journal, before=""):
    start = f"import campion, os, sys, time\n{before}\nexecutor = campion.Executor(1, journal={journal!r})\n"
    done = subprocess.run(
        [sys.executable, "-c", start + program], capture_output=True, text=True, timeout=30, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout, done.stderr


# An unfinished task that this run does not submit would hold the only worker.
HANGS = """
executor.submit(lambda: open("begun", "w") and time.sleep(1000))
while not os.path.exists("begun"):
    time.sleep(0.01)
os._exit(0)
"""
run(HANGS, "stale")
assert (
    run("print(executor.submit(time.sleep, 0.2).result(10), executor.submit(abs, -1).result(10))", "stale")[0]
    == "None 1\n"
)

# Another Python's records are left alone.
ONCE = "executor.submit(print, 'ran').result()"
assert run(ONCE, "tags", "from campion._tasks import journal; journal._TAG = b'other'") == ("ran\n", "")
output, warning = run(ONCE, "tags")
assert output == "ran\n" and "another Python or release" in warning, warning
assert run(ONCE, "tags")[0] == ""

# Results have the program's own classes, with their present methods.
CLASSES = """
import enum
class Mine(Exception):
    def word(self):
        return WORD
class Colour(enum.Enum):
    RED = 1
def fail():
    raise Mine
def make():
    print("ran")
    return Mine(), Colour.RED
error, colour = executor.submit(make).result()
print(type(error) is Mine, colour is Colour.RED, error.word())
print(type(executor.submit(lambda: campion.submit(fail)).exception()) is Mine)
"""
assert run(CLASSES.replace("WORD", "'old'"), "classes")[0] == "ran\nTrue True old\nTrue\n"
assert (output := run(CLASSES.replace("WORD", "'new'"), "classes")[0]) == "True True new\nTrue\n", output

# Results stay on disk until they are asked for.
LARGE = """
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
def make(n):
    print("ran")
    return bytes([n]) * (1 << 20)
assert all(executor.submit(make, n).result()[-1] == n for n in range(64))
print(peak())
"""
assert run(LARGE, "large")[0].count("ran") == 64
resumed, fresh = int(run(LARGE, "large")[0]), int(run(LARGE.replace("64", "0"), "none")[0])
assert resumed - fresh < 32, (resumed, fresh)

# A failure runs again, however large.
FAILS = """
def fail():
    print("ran")
    raise ValueError(os.urandom(50_000))
print(len(executor.submit(fail).exception().args[0]))
"""
assert [run(FAILS, "fails")[0] for _ in range(2)] == ["ran\n50000\n"] * 2
