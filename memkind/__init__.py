"""Safe, fast strided copies between host and GPU memory, on AMD ROCm and CUDA.

Importing memkind loads and initialises no GPU runtime.
"""

from memkind._core.api import (
    classify,
    configure,
    copy,
    copy2d,
    copy3d,
    device_address,
    pinned,
    plan,
    release_staging,
    resolve_kind,
    runtime,
    synchronize,
)
from memkind._core.errors import InvalidCopyError, MemkindError, NoRuntimeError, RuntimeCallError
from memkind._core.model import MemcpyKind, MemoryType, Plan, PointerInfo, RuntimeInfo
from memkind._core.operands import View

__all__ = [
    "InvalidCopyError",
    "MemcpyKind",
    "MemkindError",
    "MemoryType",
    "NoRuntimeError",
    "Plan",
    "PointerInfo",
    "RuntimeCallError",
    "RuntimeInfo",
    "View",
    "classify",
    "configure",
    "copy",
    "copy2d",
    "copy3d",
    "device_address",
    "get_include",
    "pinned",
    "plan",
    "release_staging",
    "resolve_kind",
    "runtime",
    "synchronize",
]


def get_include() -> str:
    """The folder that holds memkind.h and memkind.pxd."""
    return f"{__path__[0]}/include"
