"""A buffer imported from a graphics API. HIP gives it no base, and calls it GPU 0's."""

import ctypes
import os

import numpy as np
import pytest

import memkind
from memkind import InvalidCopyError, MemoryType
from memkind.guard import rules

NBYTES, OPAQUE_FILE = 8192, 1


@pytest.mark.parametrize("device", [0, 1])
def test_it_has_its_owner_and_its_bounds(control, driver, device):
    file, memory, mapped = (
        ctypes.CDLL(None).memfd_create(b"exported", 0),
        ctypes.c_void_p(),
        ctypes.c_void_p(),
    )
    os.ftruncate(file, NBYTES)
    words = ctypes.c_uint64 * 16
    with driver.on_device(device):
        assert not driver.lib.hipImportExternalMemory(
            ctypes.byref(memory), words(OPAQUE_FILE, file, 0, NBYTES)
        )
        assert not driver.lib.hipExternalMemoryGetMappedBuffer(ctypes.byref(mapped), memory, words(0, NBYTES))

    info = memkind.classify(mapped.value + 100)
    assert (info.type, info.device, info.base, info.size) == (MemoryType.DEVICE, device, mapped.value, NBYTES)
    assert rules.classify(mapped.value + 100) == info
    rows = np.arange(NBYTES // 2, dtype=np.uint8).reshape(64, 64)
    memkind.copy2d(mapped, rows, width=64, height=64, dst_pitch=128, dst_offset=64)
    assert control.read(mapped.value + 64, NBYTES - 64)[::128] == rows[:, 0].tobytes()
    with pytest.raises(InvalidCopyError, match="1 bytes past its device allocation"):
        memkind.copy2d(mapped, rows, width=64, height=64, dst_pitch=128, dst_offset=65)
