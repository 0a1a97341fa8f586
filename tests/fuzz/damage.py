"""A right copy function, in a process that the fuzzer's own steps harm. `DAMAGE` names the step."""

import os
import signal
from multiprocessing.connection import Connection

from memkind._driver import Block, Memory, open_driver
from memkind.fuzz.subjects import memkind_copy

_driver = open_driver()
_real_probe = _driver.probe
_real_send = Connection.send_bytes
_was_probed = False


def _probe(memory, rounds=1):
    global _was_probed
    _was_probed = True
    if memory is Memory.POOL and os.environ["DAMAGE"] == "allocation":
        os.abort()
    return _real_probe(memory, rounds)


_driver.probe = _probe
if os.environ["DAMAGE"] == "oracle":
    Block.write = lambda *_: os.abort()


def copy(call):
    if _was_probed:
        os.abort()
    memkind_copy(call)


def garbles_its_answer(call):
    memkind_copy(call)
    Connection.send_bytes = lambda pipe, _: _real_send(pipe, os.environ["DAMAGE"].encode())


def ends_its_worker(call):
    if call.case.dst.offset:
        os.kill(os.getppid(), signal.SIGKILL)
        os._exit(0)
    memkind_copy(call)
