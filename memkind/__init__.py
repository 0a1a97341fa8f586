"""Safe, fast strided copies between host and GPU memory, on AMD ROCm and CUDA.

Importing memkind loads and initialises no GPU runtime.
"""

from memkind._core.api import (
    classify,
    configure,
    copy,
    copy2d,
    copy3d,
    copy_blocks,
    copy_many,
    device_address,
    fill,
    pinned,
    plan,
    release_staging,
    resolve_kind,
    runtime,
    synchronize,
    view,
)
from memkind._core.errors import (
    InvalidCopyError,
    MemkindError,
    NoRuntimeError,
    RuntimeCallError,
    UncapturableError,
)
from memkind._core.execution import Pending
from memkind._core.model import MemcpyKind, MemoryType, Plan, PointerInfo, RuntimeInfo
from memkind._core.operands import View

__version__ = "0.11.0"

__all__ = [
    "InvalidCopyError",
    "MemcpyKind",
    "MemkindError",
    "MemoryType",
    "NoRuntimeError",
    "Pending",
    "Plan",
    "PointerInfo",
    "RuntimeCallError",
    "RuntimeInfo",
    "UncapturableError",
    "View",
    "__version__",
    "classify",
    "configure",
    "copy",
    "copy2d",
    "copy3d",
    "copy_blocks",
    "copy_many",
    "device_address",
    "fill",
    "get_include",
    "pinned",
    "plan",
    "release_staging",
    "resolve_kind",
    "runtime",
    "synchronize",
    "view",
]


def get_include() -> str:
    """The folder that holds memkind.h and memkind.pxd. It takes no parameters, and raises nothing.

    Example:
        >>> os.path.exists(f"{memkind.get_include()}/memkind.h")
        True
    """
    return f"{__path__[0]}/include"
