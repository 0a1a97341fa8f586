"""The driver's calls on CUDA. Needs only libcuda, and works in the primary contexts."""

import ctypes

from .base import Driver, Kind, Pitched

_MAJOR, _MINOR = 1000, 10
_HOST, _DEVICE, _UNIFIED = 1, 2, 4
_ATTRIBUTES = (2, 8, 9)  # memory type, is managed, device ordinal

# kind: (1D operation, destination's type, source's type)
_KINDS = {
    Kind.HOST_TO_HOST: ("memcpy", _HOST, _HOST),
    Kind.HOST_TO_DEVICE: ("upload", _DEVICE, _HOST),
    Kind.DEVICE_TO_HOST: ("download", _HOST, _DEVICE),
    Kind.DEVICE_TO_DEVICE: ("device_copy", _DEVICE, _DEVICE),
    Kind.DEFAULT: ("memcpy", _UNIFIED, _UNIFIED),
}


def _words(*values: int) -> "ctypes.Array[ctypes.c_size_t]":
    """CUDA_MEMCPY2D and CUDA_MEMCPY3D pad every field to a word."""
    return (ctypes.c_size_t * len(values))(*values)


def _location(memory_type: int, address: int) -> tuple[int, int, int, int]:
    """The fields: memory type, host address, device address, array."""
    return (memory_type, address, 0, 0) if memory_type == _HOST else (memory_type, 0, address, 0)


class CudaDriver(Driver):
    platform = "cuda"

    def __init__(self, library: ctypes.CDLL, path: str) -> None:
        super().__init__(library, path)
        major, rest = divmod(self.create("version"), _MAJOR)
        self.version = (major, rest // _MINOR)
        self._contexts: dict[int, int] = {}

    def error_name(self, status: int) -> str:
        self.lib.cuGetErrorName(status, ctypes.byref(name := ctypes.c_char_p()))
        return (name.value or b"").decode()

    def clear_error(self) -> int:
        return 0  # the driver API keeps no last error

    def get_device(self) -> int:
        self._bind_thread()
        return self.create("get_device")

    def set_device(self, device: int) -> None:
        if device not in self._contexts:
            self._contexts[device] = self.create("primary_context", device)
        self.call("set_context", self._contexts[device])

    def _bind_thread(self) -> None:
        """Give a new thread GPU 0, as HIP does."""
        if not self.create("get_context"):
            self.set_device(0)

    def copy(self, dst: Pitched, src: Pitched, extent: tuple[int, ...], kind: int, stream: int | None) -> int:
        self._bind_thread()
        linear, dst_type, src_type = _KINDS[Kind(kind)]
        if len(extent) == 1:
            return self._issue(linear, stream, dst.address, src.address, *extent)
        fields: list[int] = []
        for side, memory_type in ((src, src_type), (dst, dst_type)):
            location = _location(memory_type, side.address)
            in_3d = (*side.position, 0, *location, 0, side.pitch, side.rows)
            fields += in_3d if len(extent) == 3 else (0, 0, *location, side.pitch)
        return self._issue(f"memcpy{len(extent)}d", stream, _words(*fields, *extent))

    def classify(self, address: int) -> tuple[str, int | None]:
        memory_type, is_managed, device = answers = [ctypes.c_int() for _ in _ATTRIBUTES]
        questions = (ctypes.c_int * len(_ATTRIBUTES))(*_ATTRIBUTES)
        self.call(
            "pointer_attributes", len(answers), questions, _words(*map(ctypes.addressof, answers)), address
        )
        if is_managed.value:
            return "managed", None
        if memory_type.value == _DEVICE:
            return "device", device.value
        return "pinned" if memory_type.value == _HOST else "pageable", None
