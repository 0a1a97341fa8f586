"""Calls memkind.h and the guard's review from Python, through native/exports.c."""

import ctypes
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memkind import MemoryType, PointerInfo, RuntimeCallError
from memkind.guard.launch import built_library

_FORWARD = -1
# These and the structures mirror native/calls.h.
_ROLES = {"d": "dst", "D": "dst_pitch", "R": "dst_rows", "s": "src", "S": "src_pitch", "w": "width",
          "h": "height", "z": "depth", "k": "kind", "q": "stream", "p": "parms", "v": "value",
          "G": "dst_gpu", "g": "src_gpu", "o": "offset", "n": "count", "a": "attributes", "f": "failed",
          "N": "node"}  # fmt: skip


class _Arguments(ctypes.Structure):
    _fields_ = tuple((role, ctypes.c_size_t) for role in ("ignored", *_ROLES.values()))


class _Call(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("form", ctypes.c_int), ("signature", ctypes.c_char_p))


class _PointerInfo(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("device", ctypes.c_int),
        ("base_size_and_addresses", ctypes.c_void_p * 4),
    )


class Box(ctypes.Structure):
    """What the header reads in a hipMemcpy3DParms. `parms` and `new_kind` make one that means the same."""

    _fields_ = (
        *((name, ctypes.c_size_t * 3) for name in ("dst", "src", "extent")),
        *((name, ctypes.c_int) for name in ("kind", "has_array", "lacks_side", "is_disputed")),
        ("parms", ctypes.c_size_t * 19),
        ("new_kind", ctypes.c_int),
    )

    def __init__(self, address: int, on_cuda: bool) -> None:
        _library.read_box(ctypes.c_void_p(address), on_cuda, ctypes.byref(self))


_library = ctypes.CDLL(str(built_library("exports")))
_library.guarded_call.restype = ctypes.POINTER(_Call)
_CALLS = {
    row[0].name.decode(): row
    for row in itertools.takewhile(bool, map(_library.guarded_call, itertools.count()))
}
GUARDED_CALLS = {
    name: frozenset(_ROLES[letter] for letter in row[0].signature.decode() if letter in _ROLES)
    for name, row in _CALLS.items()
}
"""The roles of the arguments that matter, by the name of HIP's function."""


def _room_for(size_symbol: str) -> ctypes.Array[ctypes.c_size_t]:
    nbytes = ctypes.c_size_t.in_dll(_library, size_symbol).value
    return (ctypes.c_size_t * (nbytes // ctypes.sizeof(ctypes.c_size_t)))()


class Review(NamedTuple):
    status: int | None
    """That of a call that has been made or refused. None if HIP is now to get it."""
    changes: dict[str, int]
    """The arguments that HIP must get in place of the caller's, by role."""
    structure: object
    """What a changed `parms` points to."""


class Rules:
    """The guard's rules for the runtime that a loaded library is, or links."""

    def __init__(self, path: str) -> None:
        self._state = _room_for("rules_bytes")
        handle = ctypes.c_void_p(ctypes.CDLL(path, mode=os.RTLD_NOLOAD)._handle)
        self._is_usable = _library.start_rules(self._state, handle) == 0

    def review(self, name: str, arguments: Mapping[str, int]) -> Review:
        """A runtime that cannot start is left to say so itself."""
        if not self._is_usable:
            return Review(None, {}, None)
        words, structure = _Arguments(**{"depth": 1, **arguments}), _room_for("structure_bytes")
        before = _Arguments.from_buffer_copy(words)
        status = _library.apply_rules(self._state, _CALLS[name], ctypes.byref(words), structure)
        changed = (role for role in arguments if getattr(words, role) != getattr(before, role))
        changes = {role: getattr(words, role) for role in changed}
        return Review(None if status == _FORWARD else status, changes, structure)


def copy(ndim: int, blocking: bool, **arguments: int) -> int:
    """The status of the header's copy."""
    status: int = _library.make_copy(ndim, blocking, ctypes.byref(_Arguments(**arguments)))
    return status


def fill(ndim: int, blocking: bool, **arguments: int) -> int:
    """The status of the header's memset."""
    status: int = _library.make_fill(ndim, blocking, ctypes.byref(_Arguments(**arguments)))
    return status


def copy_batch(entries: Sequence[tuple[int, int, int]], stream: int) -> int:
    """The status of the header's batch. An entry is a destination, a source and a size."""
    tables = [(ctypes.c_size_t * len(entries))(*column) for column in zip(*entries, strict=True)]
    arguments = dict(zip(("dst", "src", "width"), map(ctypes.addressof, tables), strict=False))
    status: int = _library.make_batch(
        ctypes.byref(_Arguments(**arguments, count=len(entries), stream=stream))
    )
    return status


def classify(address: int) -> PointerInfo:
    """What memkind_classify gives."""
    info = _PointerInfo()
    if status := _library.classify(ctypes.c_void_p(address), ctypes.byref(info)):
        raise RuntimeCallError("memkind_classify", status, f"error {status}")
    device = info.device if info.device >= 0 else None
    return PointerInfo(MemoryType(info.type), device, *info.base_size_and_addresses)
