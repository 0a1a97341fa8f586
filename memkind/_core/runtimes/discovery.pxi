# The runtimes in this process. One is loaded only if there is none, and only when it is needed.

# Wheels rename what they bundle, so a name is only a hint and an exported symbol confirms it.
cdef dict SIGNS = {
    "hip": ("amdhip64", b"hipRuntimeGetVersion"), "cuda": ("libcuda.so", b"cuDriverGetVersion")}
cdef str INHERITED = (
    "this process was forked after its parent had started the GPU runtime, so it cannot use the GPU; "
    "start it with multiprocessing's 'spawn' or 'forkserver' method")

cdef list _runtimes = []  # only ever appended to, so it can be walked while that happens
cdef unsigned long long _scanned_at = 0
cdef bint _warned = False


cdef void* open_loaded(str path) except? NULL:
    return dlopen(<bytes>fsencode(path), RTLD_NOW | RTLD_NOLOAD)


cpdef str exporter_of(str path, str platform):
    """The file that gives the loaded library `path` the platform's API, or None."""
    cdef Dl_info info
    cdef void* library = open_loaded(path)
    cdef bint found = library and dladdr(dlsym(library, <bytes>SIGNS[platform][1]), &info)
    cdef bytes name = info.dli_fname if found else None
    if library:
        dlclose(library)
    return fsdecode(name) if found else None


cpdef list loaded_runtimes():
    """(platform, path) of every runtime in this process: HIP first, in the order of loading."""
    paths = loaded_libraries()
    return [(platform, path) for platform in SIGNS for path in paths
            if SIGNS[platform][0] in path.rpartition("/")[2] and exporter_of(path, platform) == path]


cdef int _scan() except -1:
    """Picks up runtimes that were loaded since the last scan."""
    global _scanned_at
    cdef Runtime known
    for known in _runtimes:
        if known.is_inherited():  # the parent's threads may have left the linker locked
            return 0
    cdef unsigned long long count = load_count()
    if count == _scanned_at:
        return 0
    for platform, path in loaded_runtimes():
        if not _is_known(path):
            found = HipBackend(path) if platform == "hip" else CudaBackend(path)
            if not _is_known(path):  # a finalizer or another thread may have scanned meanwhile
                _runtimes.append(found)
    _scanned_at = count
    return 0


cdef bint _is_known(str path) except -1:
    for runtime in _runtimes:
        if (<Runtime>runtime).path == path:
            return True
    return False


cdef list _hip_paths():
    return [(<Runtime>runtime).path for runtime in _runtimes if type(runtime) is HipBackend]


cdef int rescan() except -1:
    global _warned
    _scan()
    if len(_runtimes) > 1 and not _warned and len(paths := _hip_paths()) > 1:
        _warned = True
        warnings.warn(
            f"Two HIP runtimes are loaded: {' and '.join(paths)}. memkind uses the owner of each pointer, "
            "but other libraries may not. `memkind doctor` shows what brought each.", RuntimeWarning)
    return 0


cdef bint have_arrived(Py_ssize_t* known) except -1:
    """Whether there are more runtimes than a caller has asked, whichever thread's scan found them."""
    rescan()
    before, known[0] = known[0], len(_runtimes)
    return known[0] > before


cdef Runtime _first_usable(bint may_start):
    rescan()
    for runtime in _runtimes:
        if (<Backend>runtime).is_usable(may_start):
            return runtime
    return None


cdef Runtime runtime_in_use():
    """The first runtime with a GPU that somebody has initialised, or None."""
    return _first_usable(False)


cpdef Runtime default_runtime():
    """The first runtime that has a GPU, else the first. Loads and starts one if need be.

    In a forked child it may be the parent's, which can be described but not called.
    """
    rescan()
    if _runtimes and (<Runtime>_runtimes[0]).is_inherited():
        if (<Runtime>_runtimes[0]).version is None:
            raise NoRuntimeError(INHERITED)
        return _runtimes[0]
    if not _runtimes or not _hip_paths() and os.environ.get("MEMKIND_HIP_LIBRARY"):
        loader.find_runtime()
    found = _first_usable(True)
    if found is None and loader.load_cuda_driver():  # ROCm is installed, but the GPU is NVIDIA's
        found = _first_usable(True)
    return _runtimes[0] if found is None else found


cdef void* stream_owner(Handle stream, int* device, Handle* context) except? NULL:
    """The runtime that has this live stream, or null."""
    cdef Backend runtime
    cdef Py_ssize_t asked = len(_runtimes)
    while True:
        for runtime in _runtimes:
            if runtime.is_usable(False):
                device[0] = runtime.stream_device(stream, context)
                if device[0] != NO_DEVICE:
                    return <void*>runtime
        if not have_arrived(&asked):
            return NULL


def _note_initialised():
    """Before a fork, since the child must know which runtimes are its parent's without asking them."""
    cdef Backend runtime
    with cython.critical_section(engine()):
        _scan()
        for runtime in _runtimes:
            if runtime.initialised_at_depth == NOT_SEEN and runtime.is_initialised():
                runtime.initialised_at_depth = fork_depth


os.register_at_fork(before=_note_initialised)
if loaded_runtimes() and is_fork_with_one_thread():  # a runtime that was started here would have a thread
    _note_initialised()
    fork_depth += 1

from memkind._core.runtimes import loader  # last, since it uses the functions above
