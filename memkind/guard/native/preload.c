/* The library that `memkind guard` preloads. It sends every use of HIP's copies and fills through the review.
 *
 * It exports none of HIP's names. Instead, when a HIP runtime has been loaded, it points that runtime's own
 * symbols at hooks. Every kind of lookup then finds them, and each hook knows which runtime it stands for.
 */
#include <stdarg.h>

/* One translation unit, so that the header's functions exist once. Each part may use those before it. */
#include "libraries.c"
#include "forms.c"
#include "verdict.c"
#include "fill_verdict.c"
#include "review.c"
#include "output.c"
#include "report.c"

enum { MOST_RUNTIMES = 4 };

typedef struct {
    Library library;
    uintptr_t originals[CALL_COUNT];
    memkind_shared_ shared;
    int has_warned;
} Runtime;

static Runtime runtimes[MOST_RUNTIMES];

static void warn_unguarded(const char *path, const char *reason, const char *detail) {
    say(WARNING, "calls to %s are NOT guarded: %s%s", path, reason, detail);
}

static int number_of(const char *name) {
    for (int number = 0; number < CALL_COUNT && !strncmp(name, "hip", 3); number++)
        if (!strcmp(name, CALLS[number].name)) return number;
    return -1;
}

static uintptr_t address_of(const Library *library, const char *name) {
    const ElfW(Sym) *symbol = find_definition(library, name);
    return symbol ? library->base + symbol->st_value : 0;
}

static uintptr_t *match_name(const Library *library, const char *name, uintptr_t *word, const void *wanted) {
    (void)library;
    return strcmp(name, wanted) ? NULL : word;
}

/* What the linker has bound an import to, or 0. Until a lazy one's first call, it points into the importer,
 * at code that some linkers make fit for that library's own calls only. */
static uintptr_t bound_import(const Library *library, const char *name) {
    const uintptr_t *word = visit_imports(library, match_name, name);
    return word && !holds_address(library, *word) ? *word : 0;
}

typedef struct { uintptr_t address; const char *name; } Neighbour;

/* Replaces an address by that of a name in the same library. */
static int find_beside(struct dl_phdr_info *loaded, size_t size, void *of_neighbour) {
    Neighbour *neighbour = of_neighbour;
    Library library = read_library(loaded);
    (void)size;
    if (!holds_address(&library, neighbour->address)) return 0;
    neighbour->address = address_of(&library, neighbour->name);
    return 1;
}

/* In place of dlsym, which would wait for a thread that is loading a library, and would find the hooks. */
static void *find_entry_point(void *of_runtime, const char *name) {
    const Runtime *runtime = of_runtime;
    int number = number_of(name);
    uintptr_t address = number < 0 ? address_of(&runtime->library, name) : runtime->originals[number];
    if (!address) address = bound_import(&runtime->library, name);
    if (address) return (void *)address;
    Neighbour in_hsa = {bound_import(&runtime->library, "hsa_iterate_agents"), name};
    return dl_iterate_phdr(find_beside, &in_hsa) ? (void *)in_hsa.address : NULL;
}

/* Judges by another version's faults, but for those that say how to read this one's answers. */
static void pretend(memkind_runtime_ *hip, int version) {
    static const int of_queries[] = {MEMKIND_OLD_TYPE_NUMBERS_, MEMKIND_PAGEABLE_QUERY_FAILS_,
                                     MEMKIND_RANGE_SIZE_ZERO_, MEMKIND_IPC_GPU_FORGOTTEN_,
                                     MEMKIND_POOL_CHUNK_REPORTED_};
    const memkind_runtime_ real = *hip;
    memkind_set_version_(hip, version);
    for (size_t index = 0; index < sizeof of_queries / sizeof *of_queries; index++)
        hip->has[of_queries[index]] = real.has[of_queries[index]];
}

/* Null if calls to it cannot be judged. To count its GPUs HIP lists HSA's agents, which binds that import. */
static const memkind_runtime_ *start(Runtime *runtime, memkind_runtime_ *own) {
    const char *missing = memkind_bind_(own, find_entry_point, runtime);
    if (!missing && !memkind_quietly_(own, own->count_devices(&own->gpus)))
        memkind_bind_(own, find_entry_point, runtime);
    if (missing && !__atomic_exchange_n(&runtime->has_warned, 1, __ATOMIC_RELAXED))
        warn_unguarded(runtime->library.path, "it lacks ", missing);
    if (missing || memkind_start_(own)) return NULL;
    if (pretended_version) pretend(own, pretended_version);
    return memkind_share_(&runtime->shared, own);
}

/* Apart from `intercept`, so that the hooks stay small. */
__attribute__((noinline)) static int judge(Runtime *runtime, const Call *call, Arguments *arguments,
                                           Structure *structure, void *caller) {
    memkind_runtime_ own;
    const memkind_runtime_ *hip = memkind_if_shared_(&runtime->shared);
    if (!hip && !(hip = start(runtime, &own))) return FORWARD;
    if (!is_announced) announce(runtime->library.path); /* in a forked child */
    return review_call(&(Review){hip, mode, call, record, caller}, arguments, structure);
}

/* Every argument travels as a word, and a function ignores those beyond its own. In each hook the signature
 * is a constant, so the compiler turns these loops into a few moves. */
__attribute__((always_inline)) static inline int intercept(Runtime *runtime, int number, uintptr_t first,
                                                           va_list rest, void *caller) {
    const unsigned char *letters = (const unsigned char *)CALLS[number].signature;
    const size_t count = __builtin_strlen(CALLS[number].signature);
    uintptr_t words[MOST_WORDS] = {0};
    Arguments arguments = {.depth = 1};
    Structure structure;
#pragma GCC unroll 13
    for (size_t index = 0; index < count; index++)
        words[index] = arguments.by_role[ROLE_OF[letters[index]]] = index ? va_arg(rest, uintptr_t) : first;
    int status = judge(runtime, &CALLS[number], &arguments, &structure, caller);
    if (status != FORWARD) return status;
#pragma GCC unroll 13
    for (size_t index = 0; index < count; index++)
        if (ROLE_OF[letters[index]]) words[index] = arguments.by_role[ROLE_OF[letters[index]]];
    return ((int (*)(uintptr_t, ...))runtime->originals[number])(
        words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8], words[9],
        words[10], words[11], words[12]);
}

#define HOOK(slot, name) \
    static int hook_##slot##_##name(uintptr_t first, ...) { \
        va_list rest; \
        va_start(rest, first); \
        int status = intercept(&runtimes[slot], CALL_##name, first, rest, __builtin_return_address(0)); \
        va_end(rest); \
        return status; \
    }
#define DEFINE_HOOKS(name, form, signature, flags) HOOK(0, name) HOOK(1, name) HOOK(2, name) HOOK(3, name)
#define LIST_HOOKS(name, form, signature, flags) {hook_0_##name, hook_1_##name, hook_2_##name, hook_3_##name},
GUARDED_CALLS(DEFINE_HOOKS)
static int (*const HOOKS[CALL_COUNT][MOST_RUNTIMES])(uintptr_t, ...) = {GUARDED_CALLS(LIST_HOOKS)};

static uintptr_t hook_of(const Runtime *runtime, int number) {
    return (uintptr_t)HOOKS[number][runtime - runtimes];
}

static uintptr_t *redirect_import(const Library *library, const char *name, uintptr_t *word, const void *to) {
    const Runtime *runtime = to;
    int number = number_of(name);
    if (number < 0 || !*word || *word != runtime->originals[number]) return NULL;
    return overwrite(library, word, hook_of(runtime, number)) ? NULL : word;
}

/* Libraries that arrived with the runtime have been linked to it already. Returns whether it failed. */
static int redirect_imports(struct dl_phdr_info *loaded, size_t size, void *to) {
    Library library = read_library(loaded);
    (void)size;
    return library.base != ((Runtime *)to)->library.base && visit_imports(&library, redirect_import, to);
}

static int uses_hooks_of(struct dl_phdr_info *loaded, size_t size, void *runtime) {
    Library library = read_library(loaded);
    (void)size;
    return address_of(&library, CALLS[0].name) == hook_of(runtime, 0);
}

static void guard(const Library *library) {
    Runtime *runtime = runtimes;
    int failed = 0;
    while (dl_iterate_phdr(uses_hooks_of, runtime)) {
        if (++runtime == runtimes + MOST_RUNTIMES) {
            static int has_warned; /* it comes here again at each later dlopen */
            if (!has_warned) warn_unguarded(library->path, "the process has more than four HIP runtimes", "");
            has_warned = 1;
            return;
        }
    }
    *runtime = (Runtime){.library = *library};
    for (int number = 0; number < CALL_COUNT; number++) {
        ElfW(Sym) *symbol = find_definition(library, CALLS[number].name);
        if (!symbol) continue;
        runtime->originals[number] = library->base + symbol->st_value;
        failed |= !overwrite(library, &symbol->st_value, hook_of(runtime, number) - library->base);
    }
    if (dl_iterate_phdr(redirect_imports, runtime) || failed)
        warn_unguarded(library->path, "the system forbids redirecting them", "");
    else announce(library->path);
}

/* dl_iterate_phdr lets one thread at a time in here. A runtime that has hooks defines nothing of its own. */
static int guard_if_new(struct dl_phdr_info *loaded, size_t size, void *is_first) {
    static unsigned long long loads_seen;
    (void)size;
    if (*(int *)is_first && loaded->dlpi_adds == loads_seen) return 1;
    loads_seen = loaded->dlpi_adds, *(int *)is_first = 0;
    if (!strstr(loaded->dlpi_name, "amdhip64")) return 0;
    Library library = read_library(loaded);
    uintptr_t address = address_of(&library, CALLS[0].name);
    if (address && holds_address(&library, address)) guard(&library);
    return 0;
}

/* It is a constructor too, for a program that is built with -pg and so has its own hook. */
__attribute__((constructor)) static void guard_new_runtimes(void) {
    static int is_started; /* at start-up there is one thread */
    int is_first = 1;
    if (!is_started && !environ) return; /* libc has not started yet, so this will be called again */
    if (!is_started) is_started = 1, start_report();
    dl_iterate_phdr(guard_if_new, &is_first);
}

/* Every library's start-up code calls this profiler's hook if it exists: after a dlopen has linked its
 * libraries, and before their constructors. A wrapper of dlopen would be too late, and change its search. */
__attribute__((visibility("default"))) void __gmon_start__(void) { guard_new_runtimes(); }
