# One line for each call, on the logger "memkind" at DEBUG.

cdef enum:
    MOST_LOGGED_ROUTES = 4

cdef object _logger = logging.getLogger("memkind")
cdef object DEBUG = logging.DEBUG, _is_enabled_for = _logger.isEnabledFor


cdef inline bint is_logging() except -1:
    return Py_IsInitialized() and _is_enabled_for(DEBUG)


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
