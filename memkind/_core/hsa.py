"""Asks HSA, the layer below HIP, about memory that HIP did not allocate."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from memkind._core.errors import InvalidCopyError, RuntimeCallError

_NOT_INITIALIZED = 0x100B
_SYSTEM_VERSION_MAJOR = 0
_AGENT_DEVICE_TYPE = 17
_AGENT_PCI_LOCATION = 0xA006
_AGENT_PCI_DOMAIN = 0xA00F
_DEVICE_TYPE_CPU = 0
_ALLOCATED_TYPES = {1, 3, 4, 6}  # pool, graphics, IPC and virtual memory; not merely locked or reserved

_libc = ctypes.CDLL(None)


class _PointerInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("type", c_uint32),
        ("agent_base", c_uint64),
        ("host_base", c_uint64),
        ("nbytes", c_size_t),
        ("user_data", c_uint64),
        ("owner", c_uint64),
    )


class Hsa:
    """The HSA library that the HIP library `hip` links."""

    def __init__(self, hip: ctypes.CDLL) -> None:
        self._hip = hip

    def is_initialised(self) -> bool:
        return bool(self._hip.hsa_system_get_info(_SYSTEM_VERSION_MAJOR, byref(c_int())) != _NOT_INITIALIZED)

    def allocation(self, address: int) -> tuple[int, int, int | None] | None:
        """Base, size and HIP's number for the owning GPU (None for a host pool), if HSA allocated it."""
        info = _PointerInfo(ctypes.sizeof(_PointerInfo))
        self._call("hsa_amd_pointer_info", c_uint64(address), byref(info), None, None, None)
        if info.type not in _ALLOCATED_TYPES:
            return None
        if not info.owner or self._agent_info(info.owner, _AGENT_DEVICE_TYPE) == _DEVICE_TYPE_CPU:
            return info.agent_base, info.nbytes, None
        device = self._device_of(info.owner)
        if device is None:
            raise InvalidCopyError(
                f"address {address:#x} is on a GPU that HIP cannot see; add it to HIP_VISIBLE_DEVICES"
            )
        return info.agent_base, info.nbytes, device

    def grants(self, device: int, address: int) -> bool:
        """Whether `device` has been given access to the allocation at `address`."""
        info = _PointerInfo(ctypes.sizeof(_PointerInfo))
        count, agents = c_uint32(), ctypes.POINTER(c_uint64)()
        self._call(
            "hsa_amd_pointer_info", c_uint64(address), byref(info), _libc.malloc, byref(count), byref(agents)
        )
        try:
            return any(self._device_of(agents[index]) == device for index in range(count.value))
        finally:
            _libc.free(agents)

    def copy(self, dst: int, src: int, nbytes: int) -> None:
        self._call("hsa_memory_copy", c_void_p(dst), c_void_p(src), c_size_t(nbytes))

    def _device_of(self, agent: int) -> int | None:
        """Matches by PCI address, since HIP_VISIBLE_DEVICES renumbers GPUs for HIP alone."""
        if self._agent_info(agent, _AGENT_DEVICE_TYPE) == _DEVICE_TYPE_CPU:
            return None
        location = self._agent_info(agent, _AGENT_PCI_LOCATION)
        domain = self._agent_info(agent, _AGENT_PCI_DOMAIN)
        slot = f"{domain:04x}:{location >> 8 & 0xFF:02x}:{location >> 3 & 0x1F:02x}."
        count, text = c_int(), ctypes.create_string_buffer(32)
        self._call("hipGetDeviceCount", byref(count))
        matches = {}
        for device in range(count.value):
            self._call("hipDeviceGetPCIBusId", text, len(text), device)
            if text.value.decode().lower().startswith(slot):
                matches[text.value[-1:].decode()] = device
        # Partitions of one card differ in the function digit, which old releases always give as 0.
        return matches.get(str(location & 7), matches.get("0"))

    def _agent_info(self, agent: int, attribute: int) -> int:
        value = c_uint32()
        self._call("hsa_agent_get_info", c_uint64(agent), attribute, byref(value))
        return value.value

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._hip, function)(*arguments):
            raise RuntimeCallError(function, status, f"status {status:#x}")
