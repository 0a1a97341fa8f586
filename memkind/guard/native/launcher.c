/* memkind-guard: runs a program as `env` would, with the guard's library and settings in its environment. */
#include <errno.h>
#include <getopt.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libmemkind-guard.so"
#define MODE "MEMKIND_GUARD_MODE"
#define AS "MEMKIND_GUARD_AS"
#define LOG "MEMKIND_GUARD_LOG"
#define QUIET "MEMKIND_GUARD_QUIET"
#define PYTHON "MEMKIND_GUARD_PYTHON" /* how `memkind guard` names its interpreter */

enum { COULD_NOT_RUN = 2, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

static const char HELP[] =
    "usage: %s [--strict | --observe [--as VERSION]] [--log FILE] [--quiet] PROGRAM [ARGUMENTS]\n\n"
    "Run a program and its children, and correct the HIP copies and fills that their ROCm gets wrong.\n\n"
    "options:\n"
    "  -h, --help    show this help and exit\n"
    "  --strict      also wait where HIP does not, and refuse a call that only may give wrong bytes\n"
    "  --observe     change no call, and report the faults that the calls run into\n"
    "  --as VERSION  with --observe, judge by that version of HIP, such as 7.2\n"
    "  --log FILE    append the report there; %%h is the host, and %%p the process\n"
    "  --quiet       keep the report off stderr\n";

/* One line in one write, as many ranks may fail at once. The user's text must not control the terminal. */
__attribute__((noreturn, format(printf, 2, 3))) static void fail(int status, const char *format, ...) {
    char text[1024], line[4 * sizeof text] = "", *end = line;
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    for (const unsigned char *letter = (const unsigned char *)text; *letter; letter++)
        end += sprintf(end, *letter < ' ' || *letter > '~' ? "\\x%02x" : "%c", *letter);
    fprintf(stderr, "memkind guard: %s\n", line);
    exit(status);
}

__attribute__((format(printf, 1, 2))) static char *formatted(const char *format, ...) {
    char *text;
    va_list values;
    va_start(values, format);
    if (vasprintf(&text, format, values) < 0) fail(COULD_NOT_RUN, "out of memory");
    va_end(values);
    return text;
}

static const char *get(const char *variable) { return getenv(variable) ? getenv(variable) : ""; }

static void set(const char *variable, const char *value) {
    if (setenv(variable, value, 1)) fail(COULD_NOT_RUN, "out of memory");
}

static void append(const char *variable, const char *value) {
    set(variable, *get(variable) ? formatted("%s:%s", get(variable), value) : value);
}

static int matches(const char *pattern, const char *text) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB)) fail(COULD_NOT_RUN, "out of memory");
    return !regexec(&compiled, text, 0, NULL, 0);
}

/* Turns the options into their variables, and returns the command that follows them. */
static char **read_options(int count, char **words) {
    static const struct option options[] = {
        {"strict", no_argument, NULL, 'm'},   {"observe", no_argument, NULL, 'm'},
        {"as", required_argument, NULL, 'a'}, {"log", required_argument, NULL, 'l'},
        {"quiet", no_argument, NULL, 'q'},    {"help", no_argument, NULL, 'h'}, {NULL, 0, NULL, 0}};
    const char *mode = NULL;
    int code, index;
    unsetenv(QUIET);
    for (int word = 1; (code = getopt_long(count, words, "+:h", options, &index)) != -1; word = optind) {
        if (code == '?') fail(COULD_NOT_RUN, "'%s' is no option; --help lists them", words[word]);
        if (code == 'h') printf(HELP, program_invocation_short_name), exit(0);
        if (code == 'q') set(QUIET, "1");
        else if (code == 'm') {
            if (mode && mode != options[index].name)
                fail(COULD_NOT_RUN, "--%s is not allowed with --%s", options[index].name, mode);
            set(MODE, mode = options[index].name);
        } else if (code == ':' || !*optarg || (optarg == words[word + 1] && *optarg == '-'))
            fail(COULD_NOT_RUN, "--as and --log need a value");
        else set(code == 'a' ? AS : LOG, optarg);
    }
    if (optind >= count || !*words[optind]) fail(COULD_NOT_RUN, "give a PROGRAM; --help says more");
    return words + optind;
}

/* The library could only warn of these, and the job would then run uncorrected. */
static void check_settings(void) {
    if (!matches("^(correct|strict|observe)?$", get(MODE)))
        fail(COULD_NOT_RUN, MODE " is '%s'; give correct, strict or observe", get(MODE));
    if (*get(AS) && strcmp(get(MODE), "observe"))
        fail(COULD_NOT_RUN, "only an observer can judge by another version; add --observe");
    if (!matches("^([0-9]{1,2}\\.[0-9]{1,2}(\\.[0-9]{1,9})?)?$", get(AS)))
        fail(COULD_NOT_RUN, "'%s' is no version; give one of HIP's, such as 6.3 or 7.2.4", get(AS));
}

/* A child may start in another folder. */
static void make_log_absolute(void) {
    if (!*get(LOG) || *get(LOG) == '/') return;
    char *folder = getcwd(NULL, 0);
    if (!folder) fail(COULD_NOT_RUN, "cannot find the folder for the log: %s", strerror(errno));
    char pattern[2 * strlen(folder) + 2], *end = pattern;
    for (; *folder; folder++) end += sprintf(end, *folder == '%' ? "%%%c" : "%c", *folder);
    set(LOG, formatted("%s%s%s", pattern, end[-1] == '/' ? "" : "/", get(LOG)));
}

/* It is beside the launcher in a build folder and in the Python package, and otherwise where CMake put it. */
static char *find_library_folder(void) {
    char *own = realpath("/proc/self/exe", NULL), *folder;
    if (!own) fail(COULD_NOT_RUN, "cannot read /proc/self/exe: %s", strerror(errno));
    *strrchr(own, '/') = 0;
    if (!access(formatted("%s/" LIBRARY, own), R_OK)) return own;
    const char *installed = formatted("%s/%s", own, LIBRARY_FOLDER);
    if (access(formatted("%s/" LIBRARY, installed), R_OK) || !(folder = realpath(installed, NULL)))
        fail(COULD_NOT_RUN, "cannot read %s/" LIBRARY ": %s. Install it with the launcher", installed,
             strerror(errno));
    return folder;
}

static void preload_last(const char *folder) {
    if (strpbrk(folder, ":;$"))
        fail(COULD_NOT_RUN, "the loader cannot preload %s/" LIBRARY "; use a path without ':', ';' or '$'",
             folder);
    int has_space = strchr(folder, ' ') != NULL; /* it ends a name in LD_PRELOAD, but not in a search path */
    if (has_space) append("LD_LIBRARY_PATH", folder);
    append("LD_PRELOAD", has_space ? LIBRARY : formatted("%s/" LIBRARY, folder));
    /* AddressSanitizer stops if any library comes before its own, in case that replaces malloc. */
    append("ASAN_OPTIONS", "verify_asan_link_order=0");
}

static int needs_python(const char *program) {
    struct stat file;
    return matches("\\.py$", program) && !stat(program, &file) && S_ISREG(file.st_mode) &&
           access(program, X_OK);
}

int main(int count, char **words) {
    char **command = read_options(count, words);
    check_settings();
    make_log_absolute();
    preload_last(find_library_folder());
    if (*get(PYTHON) && needs_python(*command)) *--command = formatted("%s", get(PYTHON));
    unsetenv(PYTHON);
    execvp(*command, command);
    fail(errno == ENOENT ? NOT_FOUND : NOT_EXECUTABLE, "cannot run '%s': %s", *command, strerror(errno));
}
