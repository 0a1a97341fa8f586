"""Safe, fast strided copies between host and GPU memory, on AMD ROCm and CUDA.

Importing memkind loads and initialises no GPU runtime.
"""

from memkind._core.copies import copy, copy2d, copy3d, plan, resolve_kind
from memkind._core.errors import InvalidCopyError, MemkindError, NoRuntimeError, RuntimeCallError
from memkind._core.inflight import synchronize
from memkind._core.model import MemcpyKind, MemoryType, Plan, PointerInfo, RuntimeInfo, View
from memkind._core.pointers import classify, device_address, runtime
from memkind._core.registration import pinned
from memkind._core.settings import configure, release_staging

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
    "pinned",
    "plan",
    "release_staging",
    "resolve_kind",
    "runtime",
    "synchronize",
]
