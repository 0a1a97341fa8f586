"""The runtimes in this process. One is loaded only if there is none, and only when it is needed."""

from memkind._core.backend cimport Runtime
from memkind._core.linker cimport load_count

import os
import threading
import warnings

from memkind._core import loader
from memkind._core.cuda import CudaRuntime
from memkind._core.hip import HipRuntime

_BACK_ENDS = {"hip": HipRuntime, "cuda": CudaRuntime}

cdef list _runtimes = []  # replaced, never changed, so that other threads can go on iterating
cdef unsigned long long _scanned_at = 0
cdef object _lock = threading.RLock()


cdef list known_runtimes():
    """As of the last scan."""
    return _runtimes


cdef bint rescan() except -1:
    """Picks up runtimes that were loaded since the last scan. True if there may be new ones."""
    global _runtimes, _scanned_at
    cdef unsigned long long count = load_count()
    if count == _scanned_at:
        return False
    with _lock:
        known = {runtime.path for runtime in _runtimes}
        had_two = len(_hip_paths()) > 1
        _runtimes = _runtimes + [
            _BACK_ENDS[platform](path) for platform, path in loader.loaded_runtimes() if path not in known]
        _scanned_at = count
        if len(_hip_paths()) > 1 and not had_two:
            warnings.warn(
                f"Two HIP runtimes are loaded: {' and '.join(_hip_paths())}. memkind uses the owner of each "
                "pointer, but other libraries may not. `memkind doctor` shows what brought each.",
                RuntimeWarning)
    return True


cdef list _hip_paths():
    return [runtime.path for runtime in _runtimes if runtime.platform == "hip"]


cdef bint is_usable(Runtime runtime, bint wake) except -1:
    """Whether a runtime can own memory. Without `wake`, one that nobody has initialised is left so."""
    if not wake and (runtime.inherited or not (runtime.started or runtime.is_awake())):
        return False
    if not runtime.started:
        runtime.start()
    return runtime.device_count > 0


cpdef Runtime default_runtime():
    """The first runtime that has a GPU, else the first. Loads one if there is none."""
    rescan()
    if not _runtimes or (os.environ.get("MEMKIND_HIP_LIBRARY") and not _hip_paths()):
        loader.find_runtime()
        rescan()
    for runtime in _runtimes:
        if is_usable(runtime, True):
            return runtime
    if loader.load_cuda_driver() and rescan():  # ROCm is installed, but the GPU is NVIDIA's
        for runtime in _runtimes:
            if is_usable(runtime, True):
                return runtime
    return _runtimes[0]


def _after_fork():
    """A child cannot use its parent's GPU state, so its host arrays are not shown to the runtime."""
    global _lock
    cdef Runtime runtime
    _lock = threading.RLock()
    for runtime in _runtimes:
        runtime.inherited = runtime.started


os.register_at_fork(after_in_child=_after_fork)
