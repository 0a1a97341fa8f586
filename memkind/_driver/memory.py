"""Allocates every kind of memory, and reads and writes it without the copy calls under test."""

import contextlib
import ctypes
import enum
import functools
import mmap
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .calls import PORTABLE_AND_MAPPED, Calls, DriverError, Kind
from .exporter import export

Bytes = NDArray[np.uint8]

_ATTACH_GLOBAL = 1
UNCACHED_FLAGS = {"hip": 0x10000000, "cuda": 4}  # CUDA calls it write-combined
_MAP_NORESERVE = 0x4000
_PITCHED_ROW_BYTES = 512
_PITCHED_ELEMENT_BYTES = 4
_VMM_PINNED = _VMM_ON_DEVICE = 1
_VMM_READ_WRITE = 3
_WAITING_RESERVATIONS, _WAITING_HANDLES = 4096, 64


class Memory(enum.Enum):
    """The ways to come by an address."""

    PAGEABLE = "pageable"
    PINNED = "pinned"
    REGISTERED = "registered"
    REGISTERED_ALIAS = "registered_alias"  # registered, and named by its device address
    PARTLY_REGISTERED = "partly_registered"  # only the middle half is registered
    REGISTERED_PARTS = "registered_parts"  # two registrations that meet in the middle
    MANAGED = "managed"
    DEVICE = "device"
    PITCHED = "pitched"
    POOL = "pool"
    VMM = "vmm"
    VMM_CHUNKS = "vmm_chunks"  # two mappings that meet in the middle
    VMM_OF_PEER = "vmm_of_peer"  # a peer's memory, which is mapped for this GPU alone
    IPC = "ipc"  # another process's, on a peer if this GPU has one
    UNCACHED = "uncached"  # pinned

    @property
    def is_virtual(self) -> bool:
        return self in (Memory.VMM, Memory.VMM_CHUNKS, Memory.VMM_OF_PEER)

    @property
    def on_device(self) -> bool:
        """Whether it belongs to one GPU, and is out of the CPU's reach."""
        return self.is_virtual or self in (Memory.DEVICE, Memory.PITCHED, Memory.POOL, Memory.IPC)

    @property
    def is_allocation(self) -> bool:
        """Whether the runtime allocated it."""
        return self.on_device or self in (Memory.PINNED, Memory.UNCACHED, Memory.MANAGED)

    @property
    def type_name(self) -> str:
        """What a pointer query should call it: pageable, pinned, device or managed."""
        if self in (Memory.PAGEABLE, Memory.MANAGED):
            return str(self.value)
        return "device" if self.on_device else "pinned"


def registered_parts(memory: Memory, nbytes: int) -> list[range]:
    """The offsets that each of a block's registrations covers."""
    if memory is Memory.PARTLY_REGISTERED:
        return [range(nbytes // 4, nbytes - nbytes // 4)]
    if memory is Memory.REGISTERED_PARTS:
        return list(filter(None, (range(nbytes // 2), range(nbytes // 2, nbytes))))
    return [range(nbytes)] if memory in (Memory.REGISTERED, Memory.REGISTERED_ALIAS) else []


class Block:
    """`nbytes` of memory at `address`. Pitched and VMM allocations may extend beyond it."""

    def __init__(self, driver: Calls, memory: Memory, nbytes: int, device: int) -> None:
        self.driver = driver
        self.memory = memory
        self.nbytes = nbytes
        self.device = device
        self.owner = driver.peer_of(device) if memory is Memory.VMM_OF_PEER else device
        self.address = 0
        self._host: Bytes | None = None
        self._cleanup = contextlib.ExitStack()
        self._registration = contextlib.ExitStack()

    def __repr__(self) -> str:
        return f"<Block of {self.nbytes} {self.memory.value} bytes at {self.address:#x}, GPU {self.device}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def free(self) -> None:
        with self.driver.on_device(self.device):
            self._registration.close()
            self._cleanup.close()
        self._host = None

    def register(self) -> None:
        """Turn a PAGEABLE block into a REGISTERED one."""
        with self.driver.on_device(self.device):
            self._register(range(self.nbytes))
        self.memory = Memory.REGISTERED

    def unregister(self) -> None:
        """Turn a REGISTERED block into a PAGEABLE one."""
        self._registration.close()
        self.memory = Memory.PAGEABLE

    def _register(self, part: range) -> int:
        start = self.array().ctypes.data + part.start
        alias = self.driver.register(start, len(part))
        self._registration.callback(self.driver.unregister, start)
        return alias

    def array(self) -> Bytes:
        """A view of memory that the CPU can reach. For an alias, it is at the host address."""
        if self._host is None:
            raise TypeError(f"the CPU cannot reach {self}: use read() and write()")
        return self._host

    def read(self, offset: int = 0, nbytes: int | None = None) -> Bytes:
        """The bytes as they are now. Waits for no pending work."""
        nbytes = self.nbytes - offset if nbytes is None else nbytes
        self._check_range(offset, nbytes)
        if self._host is not None:
            return self._host[offset : offset + nbytes].copy()
        if self.driver.emulated:
            from memkind.emulator import control

            try:
                return np.frombuffer(control.read(self.address + offset, nbytes), np.uint8).copy()
            except ValueError:  # the runtime has unmapped it
                raise DriverError("reading a live block", 1) from None
        data = np.empty(nbytes, np.uint8)
        self._transfer(data.ctypes.data, self.address + offset, nbytes, Kind.DEVICE_TO_HOST)
        return data

    def write(self, data: bytes | NDArray[np.generic], offset: int = 0) -> None:
        """Store the bytes of `data`. Waits for no pending work."""
        raw = np.frombuffer(data if isinstance(data, bytes) else data.tobytes(), np.uint8)
        self._check_range(offset, raw.size)
        if self._host is not None:
            self._host[offset : offset + raw.size] = raw
        elif self.driver.emulated:
            from memkind.emulator import control

            control.write(self.address + offset, raw.tobytes())
        else:
            self._transfer(self.address + offset, raw.ctypes.data, raw.size, Kind.HOST_TO_DEVICE)

    def _check_range(self, offset: int, nbytes: int) -> None:
        if not 0 <= offset <= offset + nbytes <= self.nbytes:
            raise ValueError(f"{nbytes} bytes at offset {offset} do not lie within {self}")

    def _transfer(self, dst: int, src: int, nbytes: int, kind: int) -> None:
        stream = self.driver.service_stream(self.device)
        with self.driver.on_device(self.device):
            self.driver.check("memcpy_async", self.driver.memcpy(dst, src, nbytes, kind, stream))
            self.driver.synchronize_stream(stream)


def allocate(driver: Calls, memory: Memory, nbytes: int, device: int) -> Block:
    if nbytes < 1:
        raise ValueError(f"nbytes is {nbytes}: a block needs at least one byte")
    block = Block(driver, memory, nbytes, device)
    with driver.on_device(device), contextlib.ExitStack() as cleanup:
        block.address, block._host = _ALLOCATORS[memory](block, cleanup)
        block._cleanup = cleanup.pop_all()
    return block


# An allocator returns the address and the CPU's view, and leaves on the stack what undoes its work.
_Allocation = tuple[int, Bytes | None]


def fresh_pages(nbytes: int) -> Bytes:
    """Pages of their own, so that no two registrations share one. They cost nothing until touched."""
    return np.frombuffer(mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)


def _view(address: int, nbytes: int) -> Bytes:
    return np.frombuffer(memoryview((ctypes.c_ubyte * nbytes).from_address(address)), np.uint8)


def _from_the_system(block: Block, _: contextlib.ExitStack) -> _Allocation:
    host = block._host = fresh_pages(block.nbytes)
    aliases = list(map(block._register, registered_parts(block.memory, block.nbytes)))
    return aliases[0] if block.memory is Memory.REGISTERED_ALIAS else host.ctypes.data, host


def _plain(block: Block, cleanup: contextlib.ExitStack) -> _Allocation:
    uncached = PORTABLE_AND_MAPPED | UNCACHED_FLAGS[block.driver.platform]
    allocation, flags, release = {
        Memory.UNCACHED: ("allocate_pinned", uncached, "free_pinned"),
        Memory.PINNED: ("allocate_pinned", PORTABLE_AND_MAPPED, "free_pinned"),
        Memory.MANAGED: ("allocate_managed", _ATTACH_GLOBAL, "free"),
        Memory.DEVICE: ("allocate", 0, "free"),
    }[block.memory]
    address = block.driver.create(allocation, block.nbytes, flags)
    cleanup.callback(block.driver.call, release, address)
    return address, None if block.memory.on_device else _view(address, block.nbytes)


def _pitched(block: Block, cleanup: contextlib.ExitStack) -> _Allocation:
    rows = -(-block.nbytes // _PITCHED_ROW_BYTES)
    pitch = ctypes.byref(ctypes.c_size_t())
    address = block.driver.create("allocate_pitched", pitch, _PITCHED_ROW_BYTES, rows, _PITCHED_ELEMENT_BYTES)
    cleanup.callback(block.driver.call, "free", address)
    return address, None


def _pool(block: Block, cleanup: contextlib.ExitStack) -> _Allocation:
    driver = block.driver
    stream = driver.service_stream(block.device)  # ROCm 5.2 crashes on the null stream
    address = driver.create("allocate_async", block.nbytes, stream)
    cleanup.callback(driver.synchronize_stream, stream)
    cleanup.callback(driver.call, "free_async", address, stream)
    driver.synchronize_stream(stream)
    return address, None


class _Zeros(ctypes.Structure):
    _fields_ = (("words", ctypes.c_size_t * 2048),)


def _close_handle(driver: Calls, address: int, device: int) -> None:
    with driver.on_device(device):
        driver.call("ipc_close", address)


def _ipc(block: Block, cleanup: contextlib.ExitStack) -> _Allocation:
    driver = block.driver
    lazy_peer_access = int(driver.version >= (6,))  # the only flag that is allowed
    with contextlib.ExitStack() as opened:
        handle = export(driver, block.nbytes, driver.peer_of(block.device), opened)
        address = driver.create("ipc_open", handle, lazy_peer_access)
        opened.callback(_close_handle, driver, address, block.device)
        cleanup.callback(driver.postpone, opened.pop_all().close, _WAITING_HANDLES)
    # HIP keeps a pointer to the handle on the stack. Wiping that makes any later use fail the same way.
    driver.create("device_count", _Zeros())
    driver.set_peer_access(False)  # which opening it may have enabled
    return address, None


class _VmmProperties(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("handle_types", ctypes.c_int),
        ("location_type", ctypes.c_int),
        ("device", ctypes.c_int),
        ("unused", ctypes.c_size_t * 2),
    )


class _VmmAccess(ctypes.Structure):
    _fields_ = (("location_type", ctypes.c_int), ("device", ctypes.c_int), ("flags", ctypes.c_int))


def _vmm(block: Block, cleanup: contextlib.ExitStack) -> _Allocation:
    driver, chunks = block.driver, 2 if block.memory is Memory.VMM_CHUNKS else 1
    properties = ctypes.byref(_VmmProperties(_VMM_PINNED, 0, _VMM_ON_DEVICE, block.owner))
    access = ctypes.byref(_VmmAccess(_VMM_ON_DEVICE, block.device, _VMM_READ_WRITE))
    granule = driver.create("vmm_granularity", properties, 0)
    chunk_bytes = -(-block.nbytes // (chunks * granule)) * granule
    base = driver.create("vmm_reserve", chunks * chunk_bytes, 0, 0, 0)
    unreserve = functools.partial(driver.call, "vmm_unreserve", base, chunks * chunk_bytes)
    cleanup.callback(driver.postpone, unreserve, _WAITING_RESERVATIONS)
    for start in range(base, base + chunks * chunk_bytes, chunk_bytes):
        with driver.on_device(block.owner):
            handle = driver.create("vmm_create", chunk_bytes, properties, 0)
        cleanup.callback(driver.call, "vmm_release", handle)
        driver.call("vmm_map", start, chunk_bytes, 0, handle, 0)
        cleanup.callback(driver.call, "vmm_unmap", start, chunk_bytes)
        driver.call("vmm_set_access", start, chunk_bytes, access, 1)
    return base if chunks == 1 else base + chunk_bytes - block.nbytes // 2, None


_ALLOCATORS: dict[Memory, Callable[[Block, contextlib.ExitStack], _Allocation]] = {
    **{memory: _from_the_system for memory in Memory if not memory.is_allocation},
    **dict.fromkeys((Memory.PINNED, Memory.UNCACHED, Memory.MANAGED, Memory.DEVICE), _plain),
    **{memory: _vmm for memory in Memory if memory.is_virtual},
    Memory.IPC: _ipc,
    Memory.PITCHED: _pitched,
    Memory.POOL: _pool,
}
