"""The copy kernels, in the form that each runtime loads."""

import ctypes
import functools
import os
import re
from pathlib import Path

from memkind._core.errors import KernelError
from memkind._core.kernels.comgr import Comgr
from memkind._core.runtimes import loaded_libraries

FOLDER = Path(__file__).parent
PTX = FOLDER / "kernels.ptx"
_PROPERTIES_BYTES = 4096  # more than any release's hipDeviceProp_t
_PRODUCT_NAME_BYTES = 256


def source() -> bytes:
    return b"".join((FOLDER / name).read_bytes() for name in ("arguments.h", "kernels.cu"))


def image(platform: str, runtime_path: str, device: int) -> bytes:
    """What the runtime loads as a module for this GPU. Raises KernelError if there is none."""
    if platform == "cuda":
        return PTX.read_bytes()
    return _build(comgr_beside(runtime_path), architecture(runtime_path, device))


@functools.cache
def _build(comgr_path: str, target: str) -> bytes:
    return Comgr(comgr_path).build(source(), target)


def architecture(runtime_path: str, device: int) -> str:
    """Searched for, since its place among the properties has changed."""
    properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
    ctypes.CDLL(runtime_path).hipGetDeviceProperties(properties, device)
    if found := re.search(rb"gfx[0-9a-f]{3,}", properties.raw[_PRODUCT_NAME_BYTES:]):
        return found[0].decode()
    raise KernelError("HIP does not name the GPU's architecture")


def comgr_beside(runtime_path: str) -> str:
    """HIP loads a comgr to build kernels of its own. Of several, this is the nearest to HIP's file."""
    loaded = [path for path in loaded_libraries() if "amd_comgr" in os.path.basename(path)]
    paths = loaded + sorted(map(str, Path(runtime_path).parent.glob("libamd_comgr*.so*")))
    if not paths:
        raise KernelError(
            f"ROCm's compiler library, libamd_comgr, is neither loaded nor beside {runtime_path}"
        )
    return min(paths, key=lambda path: Path(os.path.relpath(path, runtime_path)).parts.count(os.pardir))
