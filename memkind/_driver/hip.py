"""The driver's calls on HIP 5.2 to 7.x."""

import contextlib
import ctypes
import itertools

from memkind._quirks import decode_version

from .base import Driver, DriverError, Pitched
from .memory import Memory

_PAGEABLE_MEMORY_ACCESS = 65
_FIRST_WORKING_VMM = (6, 2)
_VMM = tuple(memory for memory in Memory if memory.is_virtual)
_MEMORY_TYPES_5 = {0: "pinned", 1: "device", 4: "managed"}
_MEMORY_TYPES_6 = {0: "pageable", 1: "pinned", 2: "device", 3: "managed"}


class _Side(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t) for name in ("array", "x", "y", "z", "address", "pitch", "xsize", "ysize")
    )


class Memcpy3DParms(ctypes.Structure):
    _fields_ = (("src", _Side), ("dst", _Side), ("extent", ctypes.c_size_t * 3), ("kind", ctypes.c_int))

    @classmethod
    def of(cls, dst: Pitched, src: Pitched, extent: tuple[int, ...], kind: int) -> "Memcpy3DParms":
        sides = (
            _Side(0, *side.position, side.address, side.pitch, side.xsize, side.rows) for side in (src, dst)
        )
        return cls(*sides, extent, kind)


class _PointerAttributes(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("device", ctypes.c_int),
        ("device_address", ctypes.c_void_p),
        ("host_address", ctypes.c_void_p),
        ("is_managed", ctypes.c_int),
        ("flags", ctypes.c_uint),
    )


class HipDriver(Driver):
    platform = "hip"

    def __init__(self, library: ctypes.CDLL, path: str) -> None:
        super().__init__(library, path)
        self.version = decode_version(self.create("version"))

    def error_name(self, status: int) -> str:
        name: bytes = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_int)(("hipGetErrorName", self.lib))(status)
        return name.decode()

    def clear_error(self) -> int:
        return self.status("last_error")

    def get_device(self) -> int:
        return self.create("get_device")

    def set_device(self, device: int) -> None:
        self.call("set_device", device)

    def copy(self, dst: Pitched, src: Pitched, extent: tuple[int, ...], kind: int, stream: int | None) -> int:
        if len(extent) == 1:
            return self._issue("memcpy", stream, dst.address, src.address, *extent, kind)
        if len(extent) == 2:
            return self._issue("memcpy2d", stream, *dst[:2], *src[:2], *extent, kind)
        return self._issue("memcpy3d", stream, ctypes.byref(Memcpy3DParms.of(dst, src, extent, kind)))

    def classify(self, address: int) -> tuple[str, int | None]:
        attributes = _PointerAttributes()
        if self.status("pointer_attributes", ctypes.byref(attributes), address):
            self.clear_error()  # HIP 5 answers for pageable memory with an error
            return "pageable", None
        names = _MEMORY_TYPES_5 if self.version < (6,) else _MEMORY_TYPES_6
        name = names.get(attributes.type, f"type {attributes.type}")
        return name, attributes.device if name == "device" else None

    def unsupported(self) -> dict[Memory, str]:
        reasons = super().unsupported()
        if self.version < _FIRST_WORKING_VMM:
            reasons |= dict.fromkeys(_VMM, "HIP before 6.2 cannot map virtual memory")
        if self.version < (7,):
            reasons[Memory.UNCACHED] = "HIP before 7.0 has no uncached host memory"
        return reasons

    def features(self) -> list[str]:
        pairs = itertools.permutations(range(self.device_count), 2)
        present = {
            "no peer access": not all(self.create("can_reach", *pair) for pair in pairs),
            "XNACK": self.create("device_attribute", _PAGEABLE_MEMORY_ACCESS, 0),
            "aliases": self._registers_at_an_alias(),
            "partitions": len({text.partition(".")[0] for text in self.bus_ids()}) < self.device_count,
            "emulator": self.emulated,
        }
        return [name for name in present if present[name]]

    def _registers_at_an_alias(self) -> bool:
        with contextlib.suppress(DriverError), self.allocate(Memory.REGISTERED_ALIAS, 1) as block:
            return bool(block.address != block.array().ctypes.data)
        return False

    def harmful(self) -> dict[Memory, str]:
        if self.version[:2] != _FIRST_WORKING_VMM or "no peer access" not in self.features():
            return {}
        return dict.fromkeys(_VMM, "without peer access, HIP 6.2 overflows the heap when it maps memory")
