# What each call leaves behind: its bytes in a count, and one line on the logger "memkind" at DEBUG.

cdef enum:
    MOST_LOGGED_ROUTES = 4

cdef object _logger = logging.getLogger("memkind")
cdef object DEBUG = logging.DEBUG, _is_enabled_for = _logger.isEnabledFor
cdef dict _known_levels = _logger._cache  # of that method, which is written in Python and so is slow
cdef object _count_owner = None
cdef int64_t* _count = NULL


cdef int count_bytes_in(object buffer) except -1:
    """From now on, each call adds its bytes to the buffer's first word, which processes may share."""
    global _count, _count_owner
    _count, _count_owner = numbers_in(buffer), buffer
    return 0


cdef inline void count_bytes(int64_t nbytes) noexcept:
    if _count:
        atomic_add(_count, nbytes)


cdef inline bint is_logging() except -1:
    return Py_IsInitialized() and _known_levels.get(DEBUG) is not False and _is_enabled_for(DEBUG)


cdef int log_copy(list jobs, nbytes) except -1:
    """Call when the jobs have run, so that their plans say what could not be had."""
    cdef Job job
    cdef dict routes = {}
    waited = False
    for job in jobs:
        plan = describe(&job.plan, job.request, job.plan.conditions.blocking or job.would_load)
        is_alone = job.bundle is None and not job.is_listed
        route = f"{plan.route}: {plan.reason}" if is_alone else "kernel: small entries share one"
        routes[f"{plan.kind.name}, {route}"] = None
        waited = waited or plan.waits
    shown = "; ".join(list(routes)[:MOST_LOGGED_ROUTES]) + "; ..." * (len(routes) > MOST_LOGGED_ROUTES)
    _logger.debug("%d bytes, %s (%s)", nbytes, shown, "waited" if waited else "did not wait")
    return 0
