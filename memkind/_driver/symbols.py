"""A `__device__` variable for HIP's symbol copies, registered as a compiled program's start-up code would."""

import ctypes
import functools
import struct

from memkind._core.kernels import architecture, comgr_beside
from memkind._core.kernels.comgr import Comgr

from .calls import Calls
from .memory import Block, Memory

SYMBOL_BYTES = 1 << 23
_SOURCE = b"__attribute__((device)) char variable[%d];" % SYMBOL_BYTES
_WRAPPER_MAGIC, _SLOT_BYTES = 0x48495046, 1 << 16


def _bundle(driver: Calls) -> bytes:
    """Clang's offload bundle: an index, and a code object for each architecture."""
    targets = {architecture(driver.path, device) for device in range(driver.device_count)}
    index, images = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(targets)), b""
    for target in targets:
        image = Comgr(comgr_beside(driver.path)).build(_SOURCE, target)
        name = f"hipv4-amdgcn-amd-amdhsa--{target}".encode()
        index += struct.pack("<QQQ", _SLOT_BYTES + len(images), len(image), len(name)) + name
        images += image.ljust(_SLOT_BYTES, b"\0")
    return index.ljust(_SLOT_BYTES, b"\0") + images


@functools.cache
def _registered(driver: Calls) -> tuple[ctypes.Array[ctypes.c_char], ...]:
    """HIP keeps pointers to both. The wrapper's address also serves as the symbol."""
    bundle = ctypes.create_string_buffer(_bundle(driver))
    wrapper = ctypes.create_string_buffer(
        struct.pack("<IIQQ", _WRAPPER_MAGIC, 1, ctypes.addressof(bundle), 0)
    )
    register = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("__hipRegisterFatBinary", driver.lib))
    driver.status(
        "register_variable", register(wrapper), wrapper, b"variable", b"variable", 0, SYMBOL_BYTES, 0, 0
    )
    return wrapper, bundle


def symbol(driver: Calls) -> int:
    return ctypes.addressof(_registered(driver)[0])


def end_of_symbol(driver: Calls, nbytes: int, device: int) -> Block:
    """The variable's last bytes on a GPU."""
    block = Block(driver, Memory.DEVICE, nbytes, device)
    with driver.on_device(device):
        block.address = driver.create("symbol_address", symbol(driver)) + SYMBOL_BYTES - nbytes
    return block
