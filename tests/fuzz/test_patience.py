"""A hang is told from a wait for the CPU."""

import os
import subprocess
import sys

import pytest

from memkind.fuzz.running.patience import is_ready_in_time

BUSY = "while True: pass"
CPU = min(os.sched_getaffinity(0))


@pytest.fixture
def start():
    """Starts Python on the one CPU, and returns once its code runs."""
    children = []

    def start(code):
        program = f"import os, time; os.sched_setaffinity(0, [{CPU}]); print(flush=True)\n{code}"
        children.append(
            subprocess.Popen([sys.executable, "-S", "-c", program], stdout=subprocess.PIPE, bufsize=0)
        )
        children[-1].stdout.read(1)
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.communicate()


@pytest.mark.parametrize("code", [BUSY, "time.sleep(999)", "while True: os.sched_yield()"])
def test_a_process_that_spins_or_sleeps_runs_out_of_time(start, code):
    child = start(code)
    assert not is_ready_in_time(child.stdout.fileno(), child.pid, 0.1)


def test_waiting_for_the_cpu_is_not_counted(start):
    """It works for half of its time, and has a ninth of a CPU at most."""
    for _ in range(8):
        start(BUSY)
    child = start("stop = time.process_time() + 0.15\nwhile time.process_time() < stop: pass")
    assert is_ready_in_time(child.stdout.fileno(), child.pid, 0.3)
