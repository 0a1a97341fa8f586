/* Tells the user of each finding when it first happens, and gives the counts at exit. */
#include <sys/syscall.h>

enum { MOST_SITES = 256, MOST_LISTED = 10, PATH_BYTES = 256, OVERRUN = MEMKIND_QUIRK_COUNT_ };

#define QUIRK_ROW(name, first, last) {#name, first, last},
static const struct { const char *name; int first, last; } QUIRKS[OVERRUN + 1] = {
    {NULL, 0, 0}, MEMKIND_QUIRKS_(QUIRK_ROW) {"an overrun of the allocation", 0, INT_MAX}};

static int mode, pretended_version; /* the latter is 0, unless an observer judges by another version */

/* One library's calls of one function, which a fault touched, and which met the same fate. */
typedef struct {
    const Call *call; /* stored last: until then, the site is its thread's own */
    uintptr_t start, end;
    int fault, fate, is_new, is_listed;
    unsigned long count;
    char library[PATH_BYTES]; /* a copy, since the library may be gone by the exit */
} Site;

/* No lock guards these, so that neither a fork nor an exit from a signal handler can find one held. Each
 * fault has a site for each fate in reserve, so that a full table hides none. */
static Site sites[MOST_SITES + (OVERRUN + 1) * MEMKIND_LEFT_];
static unsigned char is_named[OVERRUN + 1][MEMKIND_LEFT_ + 1];
static unsigned site_count;
static unsigned long unlisted;
static pid_t reporter; /* 0 once it has reported */

static int has_fault(int version, int fault) {
    return QUIRKS[fault].first <= version && version <= QUIRKS[fault].last;
}

/* With a count of 0, it describes the site's first call. */
static void describe(const Site *site, unsigned long count) {
    static const char *const verbs[][3] = {
        {"seeing", "saw", ""},
        [MEMKIND_AVOIDED_] = {"correcting", "corrected", ". The guard would correct it"},
        [MEMKIND_REFUSED_] = {"refusing", "refused", ". The guard would refuse it"},
        [MEMKIND_LEFT_] = {"LEAVING", "LEFT", ""}};
    static const char *const harms[] = {
        [WRONG_BYTES] = "can leave WRONG BYTES with no error", [RACE] = "can leave WRONG BYTES with no error",
        [LOUD] = "can fail, hang or crash", [AS_ON_CUDA] = "returns early, as on CUDA"};
    char calls[48] = "", release[64] = "", harm[128] = "";
    int observes = mode & OBSERVES, is_fault = site->fault != OVERRUN;
    const char *advice = is_fault && site->fate != MEMKIND_AVOIDED_ ? FAULTS[site->fault].advice : "";
    if (count) snprintf(calls, sizeof calls, " %lu call%s of", count, count == 1 ? "" : "s");
    if (pretended_version)
        snprintf(release, sizeof release, " on HIP %d.%d%s", pretended_version / 100, pretended_version % 100,
                 site->is_new ? " (not on the HIP in use)" : "");
    if (is_fault)
        snprintf(harm, sizeof harm, ", which%s%s %s",
                 observes || site->fate == MEMKIND_LEFT_ ? "" : " unguarded", release,
                 harms[FAULTS[site->fault].harm]);
    say(FINDING, "%s%s %s from %s: %s%s%s%s%s", verbs[observes ? 0 : site->fate][count > 0], calls,
        site->call->name, site->library, QUIRKS[site->fault].name, harm, verbs[observes ? site->fate : 0][2],
        *advice ? ". " : "", advice);
}

/* `site->start` is an address in the library. */
static int name_library(struct dl_phdr_info *loaded, size_t size, void *of_site) {
    Site *site = of_site;
    Library library = read_library(loaded);
    const ElfW(Phdr) *code = segment_at(&library, PT_LOAD, site->start);
    const char *path = *library.path ? library.path : program_invocation_name;
    size_t length = strlen(path);
    (void)size;
    if (!code) return 0;
    site->start = library.base + code->p_vaddr, site->end = site->start + code->p_memsz;
    strcpy(site->library, path + (length < PATH_BYTES ? 0 : length - PATH_BYTES + 1));
    return 1;
}

static unsigned sites_in_use(void) { return __atomic_load_n(&site_count, __ATOMIC_RELAXED); }

static const Call *call_of(const Site *site) { return __atomic_load_n(&site->call, __ATOMIC_ACQUIRE); }

/* Null if the table is full. */
static Site *new_site(int is_first_of_fault, unsigned *index) {
    for (*index = sites_in_use(); is_first_of_fault || *index < MOST_SITES;)
        if (__atomic_compare_exchange_n(&site_count, index, *index + 1, 0, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return &sites[*index];
    return NULL;
}

static unsigned long *counter_for(const memkind_runtime_ *hip, const Call *call, uintptr_t caller, int fault,
                                  int fate) {
    unsigned index;
    Site *site;
    for (site = sites; site < sites + sites_in_use(); site++)
        if (call_of(site) == call && site->fault == fault && site->fate == fate && site->start <= caller &&
            caller < site->end)
            return &site->count;
    int is_first_of_fault = !__atomic_exchange_n(&is_named[fault][fate], 1, __ATOMIC_RELAXED);
    if (!(site = new_site(is_first_of_fault, &index))) return &unlisted;
    site->start = caller, site->end = caller + 1, site->fault = fault, site->fate = fate;
    site->is_new = pretended_version && !has_fault(running_version(hip), fault);
    site->is_listed = is_first_of_fault || index < MOST_LISTED || is_logging();
    if (!dl_iterate_phdr(name_library, site)) strcpy(site->library, "generated code");
    __atomic_store_n(&site->call, call, __ATOMIC_RELEASE);
    if (site->is_listed) describe(site, 0);
    return &site->count;
}

/* `caller` is the call's return address. Of a refused call, only the reason matters. */
void record(const Call *call, void *caller, const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int is_refused = (copy->overruns || copy->is_refused) && !(mode & OBSERVES);
    for (int fault = 1; fault <= OVERRUN; fault++) {
        int fate = fault < OVERRUN ? copy->faults[fault] : copy->overruns ? MEMKIND_REFUSED_ : 0;
        if (fate && (fate == MEMKIND_REFUSED_ || !is_refused) && has_fault(hip->version, fault))
            __atomic_fetch_add(counter_for(hip, call, (uintptr_t)caller, fault, fate), 1, __ATOMIC_RELAXED);
    }
}

/* The count of this site and the later ones that the user cannot tell from it, which are then spent. */
static unsigned long take_count(const Site *first) {
    unsigned long count = 0;
    for (Site *site = sites; site < sites + sites_in_use(); site++)
        if (call_of(site) == first->call && site->fault == first->fault && site->fate == first->fate &&
            !strcmp(site->library, first->library))
            count += __atomic_exchange_n(&site->count, 0, __ATOMIC_RELAXED);
    return count;
}

/* Wrong bytes come first. A child of vfork shares these counts with its parent, and must leave them alone. */
static void report(void) {
    pid_t self = getpid();
    if (!__atomic_compare_exchange_n(&reporter, &self, 0, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
    unsigned long rest = __atomic_load_n(&unlisted, __ATOMIC_RELAXED), count;
    for (Harm harm = WRONG_BYTES; harm <= AS_ON_CUDA; harm++) {
        for (Site *site = sites; site < sites + sites_in_use(); site++) {
            if (!call_of(site) || FAULTS[site->fault].harm != harm || !(count = take_count(site))) continue;
            if (site->is_listed) describe(site, count);
            else rest += count;
        }
    }
    if (rest) say(FINDING, "found those faults %lu more times, in calls that are not listed", rest);
}

static void report_at_exit(int status, void *unused) { (void)status, (void)unused, report(); }

static int is_announced; /* for this process */

/* Without this line, a log could not tell a job that has no faults from one that lost the guard. */
static void announce(const char *runtime) {
    is_announced = 1;
    say(TO_LOG, "%s %s in %s", mode & OBSERVES ? "observing" : mode ? "strictly guarding" : "guarding",
        runtime, program_invocation_name);
}

static void start_afresh(void) {
    memset(sites, 0, sites_in_use() * sizeof *sites), memset(is_named, 0, sizeof is_named);
    site_count = 0, unlisted = 0, is_announced = 0, reporter = getpid();
}

/* A setting that cannot be understood must not lead to changed calls. */
static void read_mode(void) {
    const char *name = getenv("MEMKIND_GUARD_MODE"), *version = getenv("MEMKIND_GUARD_AS");
    unsigned major, minor;
    mode = !name || !*name || !strcmp(name, "correct") ? 0 : !strcmp(name, "strict") ? STRICT : OBSERVES;
    if (mode == OBSERVES && strcmp(name, "observe"))
        say(WARNING, "only observing, since MEMKIND_GUARD_MODE is not correct, strict or observe: %s", name);
    if (!version || !*version) return;
    if (mode == OBSERVES && sscanf(version, "%2u.%2u", &major, &minor) == 2 && major < 100 && minor < 100)
        pretended_version = (int)(100 * major + minor);
    else say(WARNING, "ignoring MEMKIND_GUARD_AS, which needs the observe mode and a version: %s", version);
}

static void (*next_exit)(int);

/* Another library's constructor may load HIP, and copy, before the guard's own has run. on_exit, unlike a
 * destructor, runs after those of all other libraries, which may still copy. */
static void start_report(void) {
    void *next = dlsym(RTLD_NEXT, "_exit");
    memcpy(&next_exit, &next, sizeof next);
    start_output(), read_mode();
    reporter = getpid();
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
