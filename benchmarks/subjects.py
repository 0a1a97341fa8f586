"""memkind and its peers, each as a function that makes one case's copy and returns when it is done."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from cases import Case, Numbers
from numpy.typing import NDArray

import memkind
from memkind._core.planning import current_tuning
from memkind._driver import Block, Kind, Memory, open_driver

Copy = Callable[[], object]


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


cupy, torch = optional("cupy"), optional("torch")
if torch and not torch.cuda.is_available():
    torch = None


class Raw:
    """The runtime's own calls: through CuPy if it is there, since ctypes would slow the peer down."""

    def __init__(self) -> None:
        self.driver = open_driver()
        self.memcpy: Any = cupy.cuda.runtime.memcpyAsync if cupy else self.driver.memcpy
        self.cupy_has_2d = cupy and self.driver.platform == "cuda"  # its ROCm wheel lacks the call
        self.memcpy2d: Any = cupy.cuda.runtime.memcpy2DAsync if self.cupy_has_2d else self.driver.memcpy2d
        self.wait: Any = cupy.cuda.runtime.streamSynchronize if cupy else self.driver.synchronize_stream


class Arena:
    """Memory that all cases share, and the subjects over it."""

    def __init__(self, nbytes: int) -> None:
        self.raw = Raw()
        allocate = self.raw.driver.allocate
        self.far, self.packed_far = allocate(Memory.DEVICE, nbytes), allocate(Memory.DEVICE, nbytes)
        self.pinned, self.packed_near = allocate(Memory.PINNED, nbytes), allocate(Memory.PINNED, nbytes)
        self.pageable = np.empty(nbytes, np.uint8)  # as users' arrays are, huge pages included
        self.noise = np.random.default_rng(0).integers(0, 2**63, nbytes // 8 + 2).view(np.uint8)

    def _host_bytes(self, case: Case) -> NDArray[np.uint8]:
        return self.pageable if case.host == "pageable" else self.pinned.array()

    def _sides(self, case: Case) -> tuple[Any, memkind.View]:
        far = _view(self.far, case, case.far_strides)
        if case.host == "device":
            return _view(self.packed_far, case, case.near_strides), far
        return _strided(self._host_bytes(case), case, case.near_strides), far

    def is_right(self, case: Case, copy: Copy) -> bool:
        """Runs a copy on fresh noise, and compares all that it could have touched with NumPy's result."""
        near, far = self.noise[: case.span], self.noise[3 : case.span + 3]
        self.far.write(far)
        if case.host == "device":
            self.packed_far.write(near)
        else:
            self._host_bytes(case)[: case.span] = near
        copy()
        if case.direction == "down":
            expected, found = near.copy(), self._host_bytes(case)[: case.span]
            _strided(expected, case, case.near_strides)[...] = _strided(far, case, case.far_strides)
        else:
            expected, found = far.copy(), self.far.read(0, case.span)
            _strided(expected, case, case.far_strides)[...] = _strided(near, case, case.near_strides)
        return np.array_equal(found, expected)

    def memkind(self, case: Case, kernels: bool = True) -> Copy:
        near, far = self._sides(case)
        dst, src = (near, far) if case.direction == "down" else (far, near)
        settings = current_tuning()

        def copy() -> None:
            settings.kernels = kernels  # as `configure` does, in a tenth of the time
            memkind.copy(dst, src)

        return copy

    def peers(self, case: Case) -> dict[str, Copy]:
        found = {}
        if case.is_pitched:
            found["memcpy2D"] = self._raw(case)
        if case.host != "device":
            found["pack"] = self._pack_then_copy(case)
        if cupy:
            found["CuPy"] = self._cupy(case)
        # CuPy lends PyTorch a tensor over our memory. A tensor cannot have a negative stride.
        if torch and cupy and min(case.near_strides) > 0:
            found["PyTorch"] = self._torch(case)
        return found

    def _raw(self, case: Case) -> Copy:
        near_side, _ = self._sides(case)
        near = (near_side.address if case.host == "device" else near_side.ctypes.data, case.near_strides[0])
        far = (self.far.address, case.far_strides[0])
        kind = {"up": Kind.HOST_TO_DEVICE, "down": Kind.DEVICE_TO_HOST, "device": Kind.DEVICE_TO_DEVICE}
        dst, src = (near, far) if case.direction == "down" else (far, near)
        call, wait = self.raw.memcpy2d, self.raw.wait
        arguments = (*dst, *src, case.width, case.shape[0], int(kind[case.direction]), 0)
        if case.shape[0] == 1:
            call, arguments = self.raw.memcpy, (dst[0], src[0], case.width, int(kind[case.direction]), 0)
        return lambda: (call(*arguments), wait(0))

    def _pack_then_copy(self, case: Case) -> Copy:
        """NumPy packs into a ready pinned buffer, which goes flat; a pitched copy on the GPU scatters it."""
        raw, near, rows = self.raw, self._sides(case)[0], case.shape[0]
        packed = np.ndarray(case.shape, f"i{case.itemsize}", self.packed_near.array())
        dense = packed.strides == case.far_strides
        host, scratch = self.packed_near.address, (self.far if dense else self.packed_far).address
        far, middle = (self.far.address, case.far_strides[0]), (scratch, case.width)

        def up() -> None:
            packed[...] = near
            raw.memcpy(scratch, host, case.nbytes, Kind.HOST_TO_DEVICE.value, 0)
            if not dense:
                raw.memcpy2d(*far, *middle, case.width, rows, Kind.DEVICE_TO_DEVICE.value, 0)
            raw.wait(0)

        def down() -> None:
            if not dense:
                raw.memcpy2d(*middle, *far, case.width, rows, Kind.DEVICE_TO_DEVICE.value, 0)
            raw.memcpy(host, scratch, case.nbytes, Kind.DEVICE_TO_HOST.value, 0)
            raw.wait(0)
            near[...] = packed

        return up if case.direction == "up" else down

    def _cupy(self, case: Case) -> Copy:
        near, far, wait = self._sides(case)[0], on_gpu(self.far, case, case.far_strides), self.raw.wait
        if case.host == "device":
            near = on_gpu(self.packed_far, case, case.near_strides)
            return lambda: (cupy.copyto(far, near), wait(0))
        if far.flags.c_contiguous and near.flags.c_contiguous:
            return lambda: (far.set(near) if case.direction == "up" else far.get(out=near), wait(0))
        if case.direction == "up":
            return lambda: (cupy.copyto(far, cupy.asarray(near)), wait(0))
        return lambda: np.copyto(near, far.get())

    def tensors(self, case: Case) -> tuple[Any, Any]:
        """(dst, src) for PyTorch."""
        far = torch.from_dlpack(on_gpu(self.far, case, case.far_strides))
        if case.host == "device":
            near = torch.from_dlpack(on_gpu(self.packed_far, case, case.near_strides))
        else:
            near = torch.from_numpy(self._sides(case)[0])
        return (near, far) if case.direction == "down" else (far, near)

    def _torch(self, case: Case) -> Copy:
        (dst, src), wait = self.tensors(case), self.raw.wait
        return lambda: (dst.copy_(src), wait(0))


def _strided(base: NDArray[np.uint8], case: Case, strides: Numbers) -> NDArray[Any]:
    return np.ndarray(case.shape, f"i{case.itemsize}", base, case.offset(strides), strides)


def _view(block: Block, case: Case, strides: Numbers) -> memkind.View:
    return memkind.View(block.address + case.offset(strides), case.shape, strides, case.itemsize)


def on_gpu(block: Block, case: Case, strides: Numbers) -> Any:
    memory = cupy.cuda.UnownedMemory(block.address, block.nbytes, block, 0)
    pointer = cupy.cuda.MemoryPointer(memory, case.offset(strides))
    return cupy.ndarray(case.shape, f"i{case.itemsize}", pointer, strides)
