"""Reads how much memory an emulated process has pinned, however busy the machine is."""

import functools
import threading
from ctypes import CDLL, CFUNCTYPE, byref, c_bool, c_int64, c_uint64, c_void_p

from memkind.emulator import control
from memkind.emulator.launcher import AGENT_NAME

_EQUAL = 0
_handled = threading.Semaphore(0)


@CFUNCTYPE(c_bool, c_int64, c_void_p)
def _note_handled(_value, _argument):
    _handled.release()
    return False


@functools.cache
def _finished_signal():
    signal = c_uint64()
    assert CDLL(AGENT_NAME).hsa_signal_create(c_int64(0), 0, None, byref(signal)) == 0
    return signal


def settled_host_bytes():
    """HIP's waits return before the handlers that unpin have run. One attached now runs after those."""
    attach = CDLL(AGENT_NAME).hsa_amd_signal_async_handler
    assert attach(_finished_signal(), _EQUAL, c_int64(0), _note_handled, None) == 0
    assert _handled.acquire(timeout=60)
    return control.host_bytes()
