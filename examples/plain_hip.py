"""GPU memory and streams from HIP itself. A real program would get them from CuPy, PyTorch or hip-python."""

import ctypes
import math

import memkind

NON_BLOCKING = 1

_runtime = memkind.runtime()
if _runtime.platform != "hip":
    raise SystemExit("This example calls HIP. Run it with: memkind emulate 7.2.4 examples/NAME.py")
_hip = ctypes.CDLL(_runtime.path)


def _create(function: str, argument: int) -> int:
    handle = ctypes.c_void_p()
    if status := _hip[function](ctypes.byref(handle), ctypes.c_size_t(argument)):
        raise SystemExit(f"{function} returned error {status}")
    return handle.value or 0


def device_array(shape: tuple[int, ...], itemsize: int) -> memkind.View:
    return memkind.View(_create("hipMalloc", math.prod(shape) * itemsize), shape, None, itemsize)


def new_stream() -> int:
    return _create("hipStreamCreateWithFlags", NON_BLOCKING)
