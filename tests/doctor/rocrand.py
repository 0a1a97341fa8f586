"""Debian 12's librocrand1: a real ROCm library, built for ROCm 5.2 and with no code for integrated GPUs."""

import functools
import struct

import emulated
import packages

from . import bundling

RELEASE = "5.2.3"
_ENTRY = struct.Struct("<QQQ")


@functools.cache
def library():
    emulated.require(RELEASE)
    folder = packages.from_debian("bookworm", "librocrand1")
    return next(folder.glob("usr/lib/*/librocrand.so.1")).resolve()


@functools.cache
def code_object(target):
    """The library's code for one target, found without the parser under test."""
    image = library().read_bytes()
    bundle = image.index(b"__CLANG_OFFLOAD_BUNDLE__")
    name = image.index(bundling.entry_id(target).encode(), bundle)
    offset, size, _ = _ENTRY.unpack_from(image, name - _ENTRY.size)
    return image[bundle + offset :][:size]
