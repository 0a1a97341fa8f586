"""Remembers asynchronous copies until they are done, and keeps their operands alive.

The runtime calls here release the GIL, so a copy is forgotten only after its own event has been seen
to complete, or once a later event on the same stream stands for it.
"""

from memkind._core.streams cimport Event

import atexit
import os
from collections import deque

cdef dict _holding = {}  # stream: its (event, operands), oldest first
cdef dict _latest = {}  # stream: the event after its last copy that has nothing to keep alive


cdef int track(Stream stream, object operands) except -1:
    """Call after enqueuing a copy. `operands` is None if there is nothing to keep alive."""
    cdef object key = stream
    if operands is not None:
        entry = (stream.record(), operands)
        _holding.setdefault(key, deque()).append(entry)
        return 0
    earlier = _latest.get(key)
    cdef Event event = stream.record()
    if _latest.get(key) is not earlier:  # another thread got in between, and either may be the later
        key = event
    _latest[key] = event
    if earlier is None or key is event:
        _drop_done_events(event)
    return 0


cdef int _drop_done_events(Event newest) except -1:
    for key, event in list(_latest.items()):
        if event is not newest and (<Event>event).is_done() and _latest.get(key) is event:
            del _latest[key]
    return 0


cdef int reap() except -1:
    """Lets go of the operands of finished copies."""
    if not _holding:
        return 0
    for key, queue in list(_holding.items()):
        while queue:
            entry = queue[0]
            if not (<Event>entry[0]).is_done():
                break
            if queue and queue[0] is entry:
                queue.popleft()
        if not queue and _holding.get(key) is queue:
            del _holding[key]
    return 0


def synchronize():
    """Waits for memkind's copies in flight, and lets go of their operands."""
    cdef list events = [*_latest.values()]
    for queue in list(_holding.values()):
        events += [entry[0] for entry in queue.copy()]
    for event in events:
        (<Event>event).poll()
    _drop_done_events(None)
    reap()


def _after_fork():
    _holding.clear()
    _latest.clear()


atexit.register(synchronize)  # or the interpreter would free memory that a GPU is still writing
os.register_at_fork(after_in_child=_after_fork)
