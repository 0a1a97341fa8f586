/* Counts the calls that were changed or refused, and tells the user at exit. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_SITES = 256, MOST_LINES = 10, PATH_BYTES = 256, LINE_BYTES = 1024 };

#define NAME(name, first, last, is_silent) #name,
static const char *const FAULT_NAMES[] = {NULL, MEMKIND_QUIRKS_(NAME)};

typedef struct {
    const Call *call; /* stored last: until then, the site is its thread's own */
    uintptr_t caller;
    int fault;
    unsigned long count;
    char library[PATH_BYTES]; /* a copy, since the library may be gone by the exit */
} Site;

/* No lock guards these, so that neither a fork nor an exit from a signal handler can find one held. */
static Site sites[MOST_SITES];
static unsigned site_count;
static unsigned long uncounted;
static pid_t reporter; /* 0 once it has reported, or if it is to be quiet */

/* Paths are the user's text, so control characters must not reach the terminal. */
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    static const char prefix[] = "memkind guard: ";
    char line[LINE_BYTES];
    size_t length = sizeof prefix - 1;
    va_list values;
    memcpy(line, prefix, length);
    va_start(values, format);
    vsnprintf(line + length, sizeof line - length, format, values);
    va_end(values);
    for (; line[length]; length++)
        if (line[length] < ' ' || line[length] > '~') line[length] = '?';
    line[length++] = '\n';
    struct sigaction ignore = {.sa_handler = SIG_IGN}, before; /* a closed pipe must not end the program */
    sigaction(SIGPIPE, &ignore, &before);
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR) continue;
    sigaction(SIGPIPE, &before, NULL);
}

/* Says at once, even when quiet, that calls to a runtime go unguarded. */
void warn_unguarded(const char *path, const char *reason, const char *detail) {
    say("calls to %s are NOT guarded: %s%s", path, reason, detail);
}

static int name_library(struct dl_phdr_info *loaded, size_t size, void *of_site) {
    Site *site = of_site;
    Library library = read_library(loaded);
    const char *path = *library.path ? library.path : program_invocation_name;
    size_t length = strlen(path);
    (void)size;
    if (!holds_address(&library, site->caller)) return 0;
    strcpy(site->library, path + (length < PATH_BYTES ? 0 : length - PATH_BYTES + 1));
    return 1;
}

static unsigned sites_in_use(void) {
    unsigned count = __atomic_load_n(&site_count, __ATOMIC_RELAXED);
    return count < MOST_SITES ? count : MOST_SITES;
}

static const Call *call_of(const Site *site) { return __atomic_load_n(&site->call, __ATOMIC_ACQUIRE); }

static unsigned long *counter_for(const Call *call, uintptr_t caller, int fault) {
    unsigned index, count = sites_in_use();
    for (index = 0; index < count; index++)
        if (call_of(&sites[index]) == call && sites[index].caller == caller && sites[index].fault == fault)
            return &sites[index].count;
    if (count == MOST_SITES || (index = __atomic_fetch_add(&site_count, 1, __ATOMIC_RELAXED)) >= MOST_SITES)
        return &uncounted;
    Site *site = &sites[index];
    site->caller = caller, site->fault = fault;
    if (!dl_iterate_phdr(name_library, site)) strcpy(site->library, "generated code");
    __atomic_store_n(&site->call, call, __ATOMIC_RELEASE);
    return &site->count;
}

/* `caller` is the call's return address. */
void record(const Call *call, uintptr_t caller, int fault) {
    __atomic_fetch_add(counter_for(call, caller, fault), 1, __ATOMIC_RELAXED);
}

/* The count of this site and the later ones that the user cannot tell from it, which are then spent. */
static unsigned long take_count(const Site *first) {
    unsigned long count = 0;
    for (Site *site = sites; site < sites + sites_in_use(); site++)
        if (call_of(site) == first->call && site->fault == first->fault &&
            !strcmp(site->library, first->library))
            count += __atomic_exchange_n(&site->count, 0, __ATOMIC_RELAXED);
    return count;
}

static void describe(const Site *site, unsigned long count) {
    const char *calls = count == 1 ? "call" : "calls", *name = site->call->name;
    if (site->fault < 0)
        say("refused %lu %s of %s from %s: %s, which unguarded can crash", count, calls, name, site->library,
            FAULT_NAMES[-site->fault]);
    else if (site->fault == OVERRUN)
        say("refused %lu %s of %s from %s: an overrun of the allocation", count, calls, name, site->library);
    else
        say("corrected %lu %s of %s from %s: %s, which unguarded %s", count, calls, name, site->library,
            FAULT_NAMES[site->fault],
            SILENT[site->fault] ? "can leave WRONG BYTES with no error" : "can fail, hang or crash");
}

/* A child of vfork shares these counts with its parent, and must leave them alone. */
static void report(void) {
    pid_t self = getpid();
    if (!__atomic_compare_exchange_n(&reporter, &self, 0, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
    unsigned long rest = __atomic_load_n(&uncounted, __ATOMIC_RELAXED), count;
    int lines = 0;
    for (int silent = 1; silent >= 0; silent--) {
        for (Site *site = sites; site < sites + sites_in_use(); site++) {
            if (!call_of(site) || (site->fault > 0 && SILENT[site->fault]) != silent) continue;
            if (!(count = take_count(site))) continue;
            if (++lines <= MOST_LINES) describe(site, count);
            else rest += count;
        }
    }
    if (rest) say("corrected or refused %lu more, which are not listed", rest);
}

static void report_at_exit(int status, void *unused) { (void)status, (void)unused, report(); }

static void start_afresh(void) {
    memset(sites, 0, sites_in_use() * sizeof *sites);
    site_count = 0, uncounted = 0, reporter = reporter ? getpid() : 0;
}

static void (*next_exit)(int);

/* on_exit, unlike a destructor, runs after those of all other libraries, which may still copy. */
__attribute__((constructor)) static void prepare_report(void) {
    void *next = dlsym(RTLD_NEXT, "_exit");
    memcpy(&next_exit, &next, sizeof next);
    reporter = getenv("MEMKIND_GUARD_QUIET") ? 0 : getpid();
    pthread_atfork(NULL, NULL, start_afresh);
    on_exit(report_at_exit, NULL);
}

/* Python's worker processes, among others, leave this way. */
__attribute__((visibility("default"))) void _exit(int status) {
    report();
    if (next_exit) next_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

__attribute__((visibility("default"))) void _Exit(int status) { _exit(status); }
