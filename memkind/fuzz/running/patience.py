"""Tells a process that hangs from one that a busy machine keeps waiting."""

import contextlib
import os
from multiprocessing.connection import Connection, wait
from pathlib import Path

_TICK_SECONDS = 0.05
_LEAST_SHARE = 0.02  # of a tick that counts, since a loop that only yields may get next to no CPU


def is_ready_in_time(awaited: Connection | int, pid: int, seconds: float) -> bool:
    """Counts the time for which the process ran or slept, and not that for which it lacked a CPU."""
    used = None
    while seconds > 0:
        if wait([awaited], _TICK_SECONDS):
            return True
        earlier, (used, wants_cpu) = used, _activity(pid)
        ran = 0 if earlier is None else min(used - earlier, _TICK_SECONDS)
        seconds -= max(ran, _TICK_SECONDS * _LEAST_SHARE) if wants_cpu else _TICK_SECONDS
    return False


def _activity(pid: int) -> tuple[float, bool]:
    """The CPU time of its threads, and whether any is runnable or waiting for a disk."""
    ticks, wants_cpu = 0, False
    for path in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):  # the thread has ended
            fields = path.read_bytes().rpartition(b")")[2].split()
            ticks += int(fields[11]) + int(fields[12])
            wants_cpu |= fields[0] in b"RD"
    return ticks / os.sysconf("SC_CLK_TCK"), wants_cpu
