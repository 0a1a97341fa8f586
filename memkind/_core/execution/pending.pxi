# The handle of one asynchronous call.

cdef double LONGEST_WAIT_SECONDS = 2e9


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Pending:
    """The handle of one copy that was made with `blocking=False`. Only such a call makes one.

    It works from any thread, also after its stream has been destroyed. Dropping it changes nothing.

    Example:
        >>> dst, src = np.zeros(4), np.ones(4)
        >>> pending = memkind.copy(dst, src, blocking=False)
        >>> pending.wait(timeout=5)
        >>> pending.done()
        True
    """

    cdef Event first  # apart from the others, since most calls have one, and a list would cost them time
    cdef list others
    cdef bint is_captured

    def __init__(self):
        raise TypeError("a Pending comes from a copy with blocking=False")

    def __dealloc__(self):
        with cython.critical_section(engine()):
            if self.first is not None:
                self.first.watchers -= 1
            if self.others is not None:
                for event in self.others:
                    (<Event>event).watchers -= 1

    cdef int watch(self, Event event) except -1:
        if self.first is None:
            self.first = event
        elif self.others is None:
            self.others = [event]
        else:
            self.others.append(event)
        event.watchers += 1
        return 0

    def done(self):
        """Whether the bytes have arrived. It does not wait.

        Raises:
            UncapturableError: The copy was captured in a graph.
            RuntimeCallError: The GPU's work failed.
        """
        with cython.critical_section(engine()):
            return self.finishes_by(0)

    def wait(self, timeout=None):
        """Waits for this copy, and not for later work on its stream. Other threads run meanwhile.

        Parameters:
            timeout: The most seconds to wait, or None for no limit.

        Raises:
            TimeoutError: The time is up. The copy goes on, and can be waited for again.
            UncapturableError: The copy was captured in a graph.
            RuntimeCallError: The GPU's work failed.
            ValueError: `timeout` is negative.
        """
        cdef double seconds = LONGEST_WAIT_SECONDS if timeout is None else timeout
        if not seconds >= 0:
            raise ValueError(f"timeout={timeout!r} is no duration; pass seconds from 0 up, or None")
        with cython.critical_section(engine()):
            if not self.finishes_by(nanoseconds() + <int64_t>(min(seconds, LONGEST_WAIT_SECONDS) * 1e9)):
                raise TimeoutError(f"the copy is not done after {timeout} seconds")

    cdef bint finishes_by(self, int64_t deadline) except -1:
        cdef Event event
        if self.is_captured:
            raise UncapturableError(
                "this copy was captured, so it runs at each launch of its graph; wait for the launch instead")
        for event in () if self.first is None else (self.first, *(self.others or ())):
            status = event.poll(True, deadline)
            if status == NOT_READY:
                return False
            event.context.runtime.check(status, event.context.runtime.api.event_synchronize)
        reap(True)
        return True
