"""Tasks and their children reach every host of a job, which goes on after a rank's death. mpi4py is not installed."""
# test: ranks=3 flags="-launcher fork -hosts a:1,b:2 --survive" env=CAMPION_TCP_INTERFACES=lo expect="all done" reject=Traceback

import os
import signal
import sys
import time
from pathlib import Path

sys.path = [folder for folder in sys.path if not folder.endswith("site-packages")]

import campion


def meet(data):
    """Ends once each rank's worker has such a task."""
    Path(f"agent-{os.getppid()}").touch()
    while len(list(Path().glob("agent-*"))) < 3:
        time.sleep(0.01)
    return os.getppid(), data


def kill_once(victim):
    if os.getppid() == victim:
        os.kill(victim, signal.SIGKILL)
    time.sleep(0.01)
    return "ran"


with campion.Executor() as executor:
    large = [bytes([n]) * 1_000_000 for n in range(3)]
    agents, echoes = zip(*executor.submit(lambda: [campion.submit(meet, data) for data in large]).result())
    assert len(set(agents)) == 3 and list(echoes) == large
    victim = max(set(agents) - {os.getpid()})
    while Path(f"/proc/{victim}").exists():
        assert list(executor.map(kill_once, [victim] * 9)) == ["ran"] * 9

with campion.Executor() as executor:
    assert executor.submit(abs, -1).result() == 1
with campion.Executor(local=True) as executor:
    assert executor.submit(os.getppid).result() == os.getpid()
assert "mpi4py" not in sys.modules
print("all done")
