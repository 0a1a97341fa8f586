"""Inflates the payload of a compressed bundle, no further than is needed."""

import zlib

import zstandard

from memkind.doctor.fatbin.region import Region, damaged, truncated

_ZLIB, _ZSTD = 0, 1  # llvm::compression::Format
_STEP_BYTES = 1024  # zstd cannot be told how much to produce, and this much input gives at most 32 MiB
_LARGEST_WINDOW = 1 << 31


class Inflater:
    """Consumes `payload`, which is declared to hold `size` bytes."""

    def __init__(self, payload: Region, method: int, size: int) -> None:
        if method not in (_ZLIB, _ZSTD):
            raise damaged(f"a bundle has compression method {method}, which is neither zlib nor zstd")
        self._stream = (
            zlib.decompressobj()
            if method == _ZLIB
            else zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW).decompressobj()
        )
        self._payload = payload
        self._owed = size
        self._ready = bytearray()

    def read(self, nbytes: int, what: str) -> bytes:
        while len(self._ready) < nbytes:
            self._ready += self._step(what)
        data = bytes(self._ready[:nbytes])
        del self._ready[:nbytes]
        return data

    def finish(self) -> None:
        """Leaves the payload's position just after the compressed stream."""
        while not self._stream.eof:
            self._step("a compressed bundle")
        self._payload.position -= len(self._stream.unused_data)

    def _step(self, what: str) -> bytes:
        if self._stream.eof or not self._payload.left:
            raise truncated(what)
        try:
            data = self._stream.decompress(self._payload.read(min(_STEP_BYTES, self._payload.left), what))
        except (zlib.error, zstandard.ZstdError) as error:
            raise damaged(f"a bundle does not decompress ({error})") from None
        self._owed -= len(data)
        if self._owed < 0:
            raise damaged("a compressed bundle is larger than its header says")
        return data
