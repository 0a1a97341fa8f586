"""Clang's offload bundles, plain and compressed, as LLVM's OffloadBundler.cpp writes them.

A library has one bundle for each source file, with zeros between them. Only their indexes are read.
"""

import struct
from collections.abc import Callable

from memkind.doctor.fatbin.compression import Inflater
from memkind.doctor.fatbin.region import Region, UnreadableError, damaged, oversized, truncated
from memkind.doctor.fatbin.targets import Bundle, escaped

PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")  # offset, size, length of the ID that follows
_FORMAT = struct.Struct("<4xHH")  # version, compression method
# By version: the total size (from version 2), the inflated size, and a hash.
_SIZES = {1: struct.Struct("<I8x"), 2: struct.Struct("<II8x"), 3: struct.Struct("<QQ8x")}
_FIRST_HIP = {1: (6, 2), 2: (6, 2), 3: (6, 4)}  # although 6.3 sometimes crashes on version 1

# Each is far beyond any real library, and keeps a damaged one from taking time or memory.
MOST_BUNDLES = 1 << 16
MOST_ENTRIES = 1 << 10
LONGEST_ID = 1 << 8
LONGEST_PADDING = 1 << 20
MOST_INFLATED = 1 << 30
_PADDING_STEP = 1 << 13


def read_bundles(region: Region) -> list[Bundle]:
    """Every bundle in a region that has GPU code."""
    bundles: list[Bundle] = []
    allowance = MOST_INFLATED
    while _skip_padding(region):
        if len(bundles) == MOST_BUNDLES:
            raise oversized("bundles", MOST_BUNDLES)
        if region.peek(len(COMPRESSED_MAGIC)) == COMPRESSED_MAGIC:
            bundle, inflated = _read_compressed(region, allowance)
            allowance -= inflated
        else:
            bundle = _read_plain(region)
        bundles.append(bundle)
    return [bundle for bundle in bundles if bundle.targets or bundle.unreadable]


def _skip_padding(region: Region) -> bool:
    """Whether anything follows."""
    start = region.position
    while data := region.peek(_PADDING_STEP):
        rest = data.lstrip(b"\0")
        region.position += len(data) - len(rest)
        if rest:
            return True
        if region.position - start > LONGEST_PADDING:
            raise oversized("bytes of padding after a bundle", LONGEST_PADDING)
    return False


def _read_index(read: Callable[[int, str], bytes], size: int) -> tuple[list[str], int]:
    """The IDs of the non-empty entries of a plain bundle of at most `size` bytes, and where the last ends."""
    what = "a bundle's index"
    if read(len(PLAIN_MAGIC), what) != PLAIN_MAGIC:
        raise damaged("something other than an offload bundle is where one should be")
    (count,) = _COUNT.unpack(read(_COUNT.size, what))
    if count > MOST_ENTRIES:
        raise oversized("entries in a bundle", MOST_ENTRIES)
    entry_ids, end = [], 0
    for _ in range(count):
        offset, nbytes, id_length = _ENTRY.unpack(read(_ENTRY.size, what))
        if id_length > LONGEST_ID:
            raise oversized("bytes in a target's name", LONGEST_ID)
        entry_id = read(id_length, what).decode("latin-1")
        if nbytes:
            end = max(end, offset + nbytes)
            if end > size:
                raise truncated(f"the code for {escaped(entry_id)}")
            entry_ids.append(entry_id)
    return entry_ids, end


def _read_plain(region: Region) -> Bundle:
    start = region.position
    entry_ids, end = _read_index(region.read, region.left)
    region.position = max(region.position, start + end)
    return Bundle.of_entries(entry_ids)


def _read_compressed(region: Region, allowance: int) -> tuple[Bundle, int]:
    """The bundle, and how much of the allowance it took to find its end."""
    start, what = region.position, "a compressed bundle"
    version, method = region.unpack(_FORMAT, what)
    if version not in _SIZES:
        raise UnreadableError(f"has a compressed bundle of unknown version {version}. Upgrade memkind.")
    sizes = region.unpack(_SIZES[version], what)
    if version == 1:  # it has no total size, so only inflating it shows where it ends
        (size,) = sizes
        if size > allowance:
            raise oversized("bytes in compressed bundles of version 1", MOST_INFLATED)
        inflater = Inflater(region, method, size)
        entry_ids, _ = _read_index(inflater.read, size)
        inflater.finish()
        return Bundle.of_entries(entry_ids, _FIRST_HIP[version]), size
    total, size = sizes
    if start + total < region.position:
        raise damaged("a compressed bundle is smaller than its own header")
    payload = region.part(0, start + total - region.position, what)
    region.position = payload.end
    entry_ids, _ = _read_index(Inflater(payload, method, size).read, size)
    return Bundle.of_entries(entry_ids, _FIRST_HIP[version]), 0
