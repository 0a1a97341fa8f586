"""A second process that allocates GPU memory for this one, since a process cannot open its own IPC handles.

Each line that it reads asks it to allocate, or to free. It ends when its input does.
"""

import atexit
import contextlib
import ctypes
import functools
import os
import subprocess
import sys

from .calls import Calls, DriverError


class Handle(ctypes.Structure):
    _fields_ = (("words", ctypes.c_size_t * 8),)


@functools.cache
def _start(platform: str, path: str) -> "subprocess.Popen[str]":
    chosen = {"MEMKIND_HIP_LIBRARY": path} if platform == "hip" else {}
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, env={**os.environ, **chosen}, stdin=pipe, stdout=pipe, text=True)
    atexit.register(process.communicate)
    return process


def _ask(driver: Calls, *request: object) -> list[int]:
    process = _start(driver.platform, driver.path)
    with contextlib.suppress(BrokenPipeError):  # there is then no reply either
        print(*request, file=process.stdin, flush=True)
    assert process.stdout is not None
    status, *reply = map(int, process.stdout.readline().split() or ["-1"])
    if status:
        raise DriverError("the process that exports memory", status)
    return reply


def export(driver: Calls, nbytes: int, device: int, cleanup: contextlib.ExitStack) -> Handle:
    address, *words = _ask(driver, "allocate", nbytes, device)
    cleanup.callback(_ask, driver, "free", address, device)
    return Handle(tuple(words))


def serve() -> None:
    from . import open_driver

    for operation, number, device in map(str.split, sys.stdin):
        try:
            print(0, *_perform(open_driver(), operation, int(number), int(device)), flush=True)
        except DriverError as error:
            print(error.status, flush=True)
    os._exit(0)  # HIP may not end cleanly while its memory is still in use


def _perform(driver: Calls, operation: str, number: int, device: int) -> list[int]:
    driver.set_device(device)
    if operation == "free":
        driver.call("free", number)
        return []
    address, handle = driver.create("allocate", number), Handle()
    driver.call("ipc_export", ctypes.byref(handle), address)
    return [address, *handle.words]
