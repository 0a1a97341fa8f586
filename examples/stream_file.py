"""Streams a memory-mapped file to the GPU through two pinned buffers.

    memkind emulate 7.2.4 examples/stream_file.py

While the GPU takes one buffer, the CPU reads the file into the other. Each buffer's `Pending` says when it is
free again.
"""

import tempfile

import numpy as np
from numpy.typing import NDArray
from plain_hip import device_array, new_stream

import memkind

ROWS, COLUMNS, ROWS_PER_CHUNK = 1000, 512, 64


def upload(dst: memkind.View, src: NDArray[np.float32], stream: int) -> None:
    uploads: dict[int, memkind.Pending] = {}
    # Leaving this block waits for the last two uploads.
    with memkind.pinned(np.empty((2, ROWS_PER_CHUNK, *src.shape[1:]), src.dtype)) as buffers:
        for number, first in enumerate(range(0, len(src), ROWS_PER_CHUNK)):
            rows, turn = slice(first, first + ROWS_PER_CHUNK), number % 2
            if turn in uploads:
                uploads[turn].wait()
            buffer = buffers[turn, : len(src[rows])]
            buffer[...] = src[rows]  # a real program could decode or convert here
            uploads[turn] = memkind.copy(dst[rows], buffer, stream=stream, blocking=False)


def main() -> int:
    table = np.random.default_rng(0).random((ROWS, COLUMNS), np.float32)
    on_gpu, back = device_array(table.shape, table.itemsize), np.empty_like(table)
    with tempfile.NamedTemporaryFile() as file:
        table.tofile(file.name)
        upload(on_gpu, np.memmap(file.name, table.dtype, "r", shape=table.shape), new_stream())
    memkind.copy(back, on_gpu)
    is_right = np.array_equal(back, table)
    print(
        f"{table.nbytes} bytes went up in chunks of {ROWS_PER_CHUNK} rows: {'right' if is_right else 'WRONG'}"
    )
    return not is_right


if __name__ == "__main__":
    raise SystemExit(main())
