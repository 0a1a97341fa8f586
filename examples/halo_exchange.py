"""A halo exchange between tiles of a pinned matrix: HIP's own 2D copy beside memkind's.

    memkind emulate 6.0.2 examples/halo_exchange.py

Each tile lives on the GPU. Its edge column goes down into the matrix, where its neighbour can fetch it.
"""

import ctypes
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import memkind

ROWS, TILE_COLUMNS, TILES = 4, 4, 2
HIP_MEMCPY_DEFAULT = 4

Matrix = NDArray[np.int32]

runtime = memkind.runtime()
if runtime.platform != "hip":
    raise SystemExit("This example calls HIP. Run it with: memkind emulate 6.0.2 examples/halo_exchange.py")
hip = ctypes.CDLL(runtime.path)
hip.hipMemcpy2D.argtypes = [ctypes.c_void_p, ctypes.c_size_t] * 2 + [ctypes.c_size_t] * 2 + [ctypes.c_int]


def check(status: int) -> None:
    if status:
        raise SystemExit(f"HIP returned error {status}")


def pinned_matrix() -> Matrix:
    """The top of a larger pinned block, as from a memory pool."""
    address, shape = ctypes.c_void_p(), (ROWS, TILES * TILE_COLUMNS)
    check(hip.hipHostMalloc(ctypes.byref(address), ctypes.c_size_t(4096), 0))
    matrix = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_int32)), shape)
    matrix[...] = 0
    return matrix


def on_gpu(tile: Matrix) -> int:
    address = ctypes.c_void_p()
    check(hip.hipMalloc(ctypes.byref(address), ctypes.c_size_t(tile.nbytes)))
    memkind.copy(address, tile, nbytes=tile.nbytes)
    return address.value or 0


def with_hip(dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, height: int) -> None:
    check(hip.hipMemcpy2D(dst, dst_pitch, src, src_pitch, width, height, HIP_MEMCPY_DEFAULT))


def with_memkind(dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, height: int) -> None:
    memkind.copy2d(dst, src, width=width, height=height, dst_pitch=dst_pitch, src_pitch=src_pitch)


def exchange(copy2d: Callable[[int, int, int, int, int, int], None], tiles: list[Matrix]) -> Matrix:
    """Puts the two columns that face each other across the tiles' border into the matrix."""
    matrix = pinned_matrix()
    for index, column in ((0, TILE_COLUMNS - 1), (1, 0)):
        tile, halo = tiles[index], matrix[:, index * TILE_COLUMNS + column]
        edge = on_gpu(tile) + column * tile.itemsize
        copy2d(halo.ctypes.data, matrix.strides[0], edge, tile.strides[0], tile.itemsize, ROWS)
    return matrix


def main() -> int:
    whole = np.arange(1, 1 + ROWS * TILES * TILE_COLUMNS, dtype=np.int32).reshape(ROWS, -1)
    tiles = [np.ascontiguousarray(tile) for tile in np.hsplit(whole, TILES)]
    expected, border = np.zeros_like(whole), np.s_[:, TILE_COLUMNS - 1 : TILE_COLUMNS + 1]
    expected[border] = whole[border]
    results = {
        "NumPy": expected,
        "hipMemcpy2D, hipMemcpyDefault": exchange(with_hip, tiles),
        "memkind.copy2d": exchange(with_memkind, tiles),
    }

    print(f"HIP {runtime.version[0]}.{runtime.version[1]}; every call reported success.\n")
    print(*(f"{name:32}" for name in results))
    for row in range(ROWS):
        lines = ("".join(f"{value or '.':>3}" for value in matrix[row]) for matrix in results.values())
        print(*(f"{line:32}" for line in lines))
    print()
    for name, matrix in list(results.items())[1:]:
        wrong = np.count_nonzero(matrix != expected)
        print(f"{name}: {f'WRONG in {wrong} cells' if wrong else 'right'}")
    return not np.array_equal(results["memkind.copy2d"], expected)


if __name__ == "__main__":
    raise SystemExit(main())
