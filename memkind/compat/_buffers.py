"""Where the memory behind a Python buffer ends. No runtime knows that of pageable memory."""

import array
import ctypes
import mmap
from typing import Any

import numpy as np

_OWNERS = (bytes, bytearray, array.array, mmap.mmap, np.generic)


def end_of(value: object, address: int) -> int | None:
    """One past the last byte of the object that owns `value`'s memory at `address`, if that is known.

    A view is no bound: slicing an array is how hip-python's users make a pointer into it.
    """
    owner = _owner_of(value)
    if isinstance(owner, np.ndarray):
        whole = owner
    elif isinstance(owner, _OWNERS) or _owns_ctypes_memory(owner):
        whole = np.frombuffer(owner, np.uint8)
    else:
        return None
    start = whole.ctypes.data
    end = start + whole.nbytes + isinstance(owner, bytes)  # C strings are copied with their terminator
    return end if start <= address <= end else None


def _owner_of(value: Any) -> Any:
    while True:
        if isinstance(value, np.ndarray) and not value.flags.owndata:
            value = value.base
        elif isinstance(value, memoryview):
            value = value.obj
        else:
            return value


def _owns_ctypes_memory(value: Any) -> bool:
    """A c_void_p stands for the address that it holds; all other ctypes objects for their own storage."""
    return bool(getattr(value, "_b_needsfree_", False)) and not isinstance(value, ctypes.c_void_p)
