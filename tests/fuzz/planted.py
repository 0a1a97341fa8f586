"""Copy functions with one bug each, for `--subject planted:NAME`."""

import ctypes
import os
import time
from dataclasses import replace

from memkind._driver import open_driver
from memkind.fuzz import Memory, Mode
from memkind.fuzz.subjects import memkind_copy

not_a_function = 3
_copies_made = 0


def right(call):
    case = call.case
    if case.mode is Mode.CAPTURE or case.gpus != {0} or any(side.device for side in case.operands):
        raise NotImplementedError("capture, or a second GPU")
    memkind_copy(call)


def drops_the_last_row(call):
    right(replace(call, height=call.height - 1) if call.height > 2 and not call.case.flaw else call)


def writes_past_the_end(call):
    right(call)
    end = call.case.span(call.case.dst).stop
    if call.case.moves_bytes and end < call.dst_block.nbytes:
        call.dst_block.write(b"\0", end)


def changes_the_source(call):
    right(call)
    open_driver().synchronize()
    if call.case.moves_bytes:
        call.src_block.write(b"\xff")


def does_not_wait(call):
    right(replace(call, stream=call.stream or 0))


def ignores_the_stream(call):
    right(replace(call, stream=None))


def refuses_odd_widths(call):
    if call.width % 2:
        raise ValueError("odd width")
    right(call)


def _count_call():
    """Leaves a sign of the call in a file, and returns how many calls the run's processes have made."""
    with open(os.environ["PLANTED_SIGNS"], "a") as signs:
        signs.write(".")
        return signs.tell()


def refuses_noisily(call):
    """Its signs tell a test when the search is under way."""
    _count_call()
    raise ValueError("never")


def swallows_errors(call):
    try:
        right(call)
    except ValueError:
        return


def crashes_in_3d(call):
    if call.case.ndim == 3:
        ctypes.string_at(0)
    right(call)


def hangs_on_managed_memory(call):
    while call.case.src.memory is Memory.MANAGED:
        time.sleep(1)
    right(call)


def wears_out(call):
    """Fails only in a process that has made many copies."""
    global _copies_made
    _copies_made += 1
    if _copies_made == 40:
        os.abort()
    right(call)


def crashes_once(call):
    if _count_call() == 1:
        os.abort()
    memkind_copy(call)


def crashes_and_then_refuses(call):
    if _count_call() == 1:
        os.abort()
    raise ValueError("never")


def starts_slowly(call):
    if _count_call() == 1:
        time.sleep(60)
    memkind_copy(call)


def returns_early_once(call):
    memkind_copy(replace(call, stream=0) if _count_call() == 1 else call)


def needs_what_is_not_modelled(call):
    if call.case.ndim == 1 and call.case.flaw:
        hsa, unknown_attribute = ctypes.CDLL("libhsa-runtime64.so.1"), 0x7FFF
        hsa.hsa_system_get_info(unknown_attribute, ctypes.byref(ctypes.c_size_t()))
    right(call)


def implements_nothing(call):
    raise NotImplementedError
