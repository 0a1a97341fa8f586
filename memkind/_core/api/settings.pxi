# What a user can tune.

def configure(*, threads=None, staging_bytes=None, kernels=None, peer_copies=None):
    """Changes settings for the whole process. None keeps a setting as it is.

    Parameters:
        threads: The most CPU threads that one copy uses. The default is 16.
        staging_bytes: The most memory that memkind pins for itself. The default is 64 MiB.
        kernels: Whether memkind's kernels may copy. They may, unless MEMKIND_KERNELS is 0.
        peer_copies: Whether bytes may go straight from one GPU to another, and not through the host. They
            may, unless MEMKIND_PEER_COPIES is 0.

    Raises:
        InvalidCopyError: A number is out of range. No setting was changed.
        TypeError: A value has the wrong type.

    Example:
        >>> memkind.configure(threads=16, staging_bytes=64 << 20)
    """
    for name, value in (("kernels", kernels), ("peer_copies", peer_copies)):
        if value is not None and value not in (0, 1):
            raise TypeError(f"{name}={value!r} is no truth value; pass True or False")
    with cython.critical_section(engine()):
        _apply(threads, staging_bytes, kernels, peer_copies)


cdef int _apply(threads, staging_bytes, kernels, peer_copies) except -1:
    most_threads = tuning.threads if threads is None else integer("threads", threads, 1)
    budget = tuning.staging_bytes if staging_bytes is None else integer("staging_bytes", staging_bytes)
    new_threads, new_budget = most_threads != tuning.threads, budget != tuning.staging_bytes
    tuning.threads, tuning.staging_bytes = most_threads, budget
    tuning.kernels = tuning.kernels if kernels is None else kernels
    tuning.peer_copies = tuning.peer_copies if peer_copies is None else peer_copies
    if new_threads:
        stop_threads()
    return release_blocks() if new_budget else 0


def release_staging():
    """Frees memkind's staging memory and ends its threads. Both come back when a copy needs them.

    It takes no parameters, and raises nothing.

    Example:
        >>> memkind.release_staging()
    """
    with cython.critical_section(engine()):
        release_blocks()
        stop_threads()
