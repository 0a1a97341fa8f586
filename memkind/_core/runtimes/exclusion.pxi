# The lock on the engine's state, for a Python with no GIL.
#
# Each way into the engine, deallocators included, enters `cython.critical_section(engine())`. Python suspends
# a critical section wherever it would release the GIL, so the engine's code is the same with and without one.
# A plain mutex would deadlock, since finalizers and signal handlers call memkind in the middle of a call.

cdef enum:
    LOCKS = 64

cdef tuple _locks = tuple([object() for _ in range(LOCKS)])


cdef object current_lock():
    """A waiting thread can be handed a lock, and never run again: in a forked child, or as a daemon at exit.

    At those two moments only one thread is left, so it can move on to another lock.
    """
    return _locks[(2 * fork_depth + (not Py_IsInitialized())) % LOCKS]
