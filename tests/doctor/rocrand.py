"""Debian 12's librocrand1: a real ROCm library, built for ROCm 5.2 and with no code for integrated GPUs."""

import functools
import struct

import emulated

from memkind.emulator import cache, debian

from . import bundling

RELEASE = "5.2.3"
_SUITE = "bookworm"
_PACKAGE = "librocrand1"
_ENTRY = struct.Struct("<QQQ")


def _fetch(folder, scratch):
    suite = debian._Suite(_SUITE, debian._archive(), scratch)
    for archive in suite.download(_PACKAGE, lambda *_: None):
        if archive.name.startswith(f"{_PACKAGE}_"):
            debian._run("dpkg-deb", "--extract", archive, folder)


@functools.cache
def library():
    emulated.require(RELEASE)
    folder = cache.ensure(cache.root() / "libraries" / f"{_SUITE}-{_PACKAGE}", _fetch)
    return next(folder.glob("usr/lib/*/librocrand.so.1")).resolve()


@functools.cache
def code_object(target):
    """The library's code for one target, found without the parser under test."""
    image = library().read_bytes()
    bundle = image.index(b"__CLANG_OFFLOAD_BUNDLE__")
    name = image.index(bundling.entry_id(target).encode(), bundle)
    offset, size, _ = _ENTRY.unpack_from(image, name - _ENTRY.size)
    return image[bundle + offset :][:size]
