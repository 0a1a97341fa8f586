# A pool of native threads. They never take the GIL, so they cannot hold up the interpreter's exit.
#
# The caller works too, and waits only for tasks that have been claimed: a thread that is slow to start costs
# nothing. Threads spin briefly between jobs, since a pipeline sends one every 100 µs or so.

ctypedef void (*Task)(const void* job, int64_t index) noexcept nogil

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_setname_np(pthread_t, const char*)
    int pthread_sigmask(int, const sigset_t*, sigset_t*)
    int pthread_atfork(void (*)() noexcept nogil, void (*)() noexcept nogil, void (*)() noexcept nogil)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)

cdef extern from "<sched.h>" nogil:
    ctypedef struct cpu_set_t:
        pass
    int sched_getaffinity(int, size_t, cpu_set_t*)
    int sched_yield()
    int CPU_COUNT(cpu_set_t*)
    bint CPU_EQUAL(cpu_set_t*, cpu_set_t*)

cdef extern from * nogil:
    """
    #define atomic_get(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
    #define atomic_set(at, value) __atomic_store_n(at, value, __ATOMIC_SEQ_CST)
    #define atomic_add(at, value) __atomic_add_fetch(at, value, __ATOMIC_SEQ_CST)
    #ifdef __x86_64__
    #define cpu_relax() __builtin_ia32_pause()
    #else
    #define cpu_relax() ((void)0)
    #endif
    """
    int64_t atomic_get(int64_t*)
    void atomic_set(int64_t*, int64_t)
    int64_t atomic_add(int64_t*, int64_t)
    void cpu_relax()

cdef enum:
    MOST_THREADS = 256
    CACHE_LINE_PAIR = 128
    SPIN_NANOSECONDS = 300_000
    SPINS_PER_LOOK = 64
    WORKER_SPINS_PER_YIELD = 128
    CALLER_SPINS_PER_YIELD = 4096  # it has most to lose, should another process take its core

cdef struct Pool:
    pthread_mutex_t in_use, sleep_lock
    pthread_cond_t has_work
    pthread_t[MOST_THREADS] threads
    cpu_set_t affinity
    int64_t started, wanted, sleepers, stopping
    Task task
    const void* job
    int64_t count
    char[CACHE_LINE_PAIR] _before  # the two counters are contended, so each has its own cache lines
    int64_t unclaimed
    char[CACHE_LINE_PAIR] _between
    int64_t unfinished

cdef Pool pool


cdef void run_tasks(Task task, const void* job, int64_t count, int64_t threads) noexcept nogil:
    """Runs task(job, 0) to task(job, count - 1) on at most `threads` threads, this one included."""
    cdef int64_t index, spins = 0
    if threads < 2 or pthread_mutex_trylock(&pool.in_use):  # a second caller works alone
        for index in range(count):
            task(job, index)
        return
    _match_pool(threads)
    pool.task, pool.job, pool.count = task, job, count
    atomic_set(&pool.unfinished, count)
    atomic_set(&pool.unclaimed, count)
    if atomic_get(&pool.sleepers):
        _signal_sleepers()
    _work()
    while atomic_get(&pool.unfinished):
        spins += 1
        _spin(spins, CALLER_SPINS_PER_YIELD)
    pthread_mutex_unlock(&pool.in_use)


cdef int64_t usable_threads() noexcept:
    cdef cpu_set_t affinity
    if sched_getaffinity(0, sizeof(affinity), &affinity):  # there are more CPUs than it holds
        return tuning.threads
    return min(tuning.threads, CPU_COUNT(&affinity))


cdef void stop_threads() noexcept:
    """The next large copy starts them again."""
    with nogil:
        pthread_mutex_lock(&pool.in_use)
        _join_threads()
        pthread_mutex_unlock(&pool.in_use)


cdef void _match_pool(int64_t threads) noexcept nogil:
    """Restarts the threads if their number or the caller's affinity, which they inherit, has changed."""
    cdef cpu_set_t affinity
    cdef sigset_t everything, previous
    if sched_getaffinity(0, sizeof(affinity), &affinity) == 0:
        threads = min(threads, CPU_COUNT(&affinity))
        if threads == pool.wanted and CPU_EQUAL(&affinity, &pool.affinity):
            return
        pool.affinity = affinity
    elif threads == pool.wanted:
        return
    _join_threads()
    sigfillset(&everything)
    pthread_sigmask(SIG_SETMASK, &everything, &previous)  # signals are for Python's threads
    while pool.started < min(threads, MOST_THREADS) - 1:
        if pthread_create(&pool.threads[pool.started], NULL, _serve, NULL):
            break
        pthread_setname_np(pool.threads[pool.started], b"memkind-pack")
        pool.started += 1
    pthread_sigmask(SIG_SETMASK, &previous, NULL)
    pool.wanted = threads if pool.started else 0


cdef void _join_threads() noexcept nogil:
    atomic_set(&pool.stopping, True)
    _signal_sleepers()
    while pool.started:
        pool.started -= 1
        pthread_join(pool.threads[pool.started], NULL)
    pool.wanted = 0
    atomic_set(&pool.stopping, False)


cdef void _signal_sleepers() noexcept nogil:
    pthread_mutex_lock(&pool.sleep_lock)
    pthread_cond_broadcast(&pool.has_work)
    pthread_mutex_unlock(&pool.sleep_lock)


cdef void _work() noexcept nogil:
    """The job stays as it is while any claimed task is unfinished, so it is read only after a claim."""
    cdef int64_t left, done = 0
    if atomic_get(&pool.unclaimed) <= 0:
        return
    while True:
        left = atomic_add(&pool.unclaimed, -1)
        if left < 0:
            break
        pool.task(pool.job, pool.count - 1 - left)
        done += 1
    if done:
        atomic_add(&pool.unfinished, -done)


cdef inline bint _is_called() noexcept nogil:
    return atomic_get(&pool.unclaimed) > 0 or atomic_get(&pool.stopping)


cdef inline void _spin(int64_t spins, int64_t spins_per_yield) noexcept nogil:
    """The scheduler may put two of our threads on one core, where one would spin while the other has work."""
    if spins % spins_per_yield:
        cpu_relax()
    else:
        sched_yield()


cdef int64_t nanoseconds() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


cdef void* _serve(void* _unused) noexcept nogil:
    cdef int64_t spins, deadline
    while not atomic_get(&pool.stopping):
        _work()
        spins, deadline = 0, nanoseconds() + SPIN_NANOSECONDS
        while not _is_called() and (spins % SPINS_PER_LOOK or nanoseconds() < deadline):
            spins += 1
            _spin(spins, WORKER_SPINS_PER_YIELD)
        if not _is_called():
            pthread_mutex_lock(&pool.sleep_lock)
            atomic_add(&pool.sleepers, 1)
            while not _is_called():
                pthread_cond_wait(&pool.has_work, &pool.sleep_lock)
            atomic_add(&pool.sleepers, -1)
            pthread_mutex_unlock(&pool.sleep_lock)
    return NULL


cdef void _reset_pool() noexcept nogil:
    """At import, and in a forked child, which has none of the threads."""
    pthread_mutex_init(&pool.in_use, NULL)
    pthread_mutex_init(&pool.sleep_lock, NULL)
    pthread_cond_init(&pool.has_work, NULL)
    pool.started = pool.wanted = pool.sleepers = pool.stopping = pool.unclaimed = 0


_reset_pool()
pthread_atfork(NULL, NULL, _reset_pool)
