/* Writes the guard's lines to the log, or to the stderr that the process started with. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_BYTES = 1024, NAME_BYTES = 64 };

static char log_pattern[PATH_MAX], host[NAME_BYTES + 1], rank[NAME_BYTES];
static int is_quiet, has_log, had_stderr;
static struct stat first_stderr;

/* A program may close descriptor 2, and its next file then gets that number. */
static int is_stderr_safe(void) {
    struct stat now;
    return !fstat(STDERR_FILENO, &now) &&
           ((had_stderr && now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino) ||
            isatty(STDERR_FILENO));
}

/* A closed pipe or a limit on the size of files must not end the program. Returns whether it wrote. */
static int write_quietly(int file, const char *line) {
    sigset_t signals, before, pending;
    ssize_t written;
    sigemptyset(&signals), sigaddset(&signals, SIGPIPE), sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    sigpending(&pending);
    while ((written = write(file, line, strlen(line))) < 0 && errno == EINTR) continue;
    int error = written < 0 ? errno : ENOSPC;
    int caused = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (caused && !sigismember(&pending, caused)) {
        sigemptyset(&signals), sigaddset(&signals, caused);
        sigtimedwait(&signals, NULL, &(struct timespec){0, 0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return written == (ssize_t)strlen(line);
}

/* Paths are the user's text, so control characters must not reach the terminal. */
static void compose(char *line, const char *format, va_list values) {
    char text[LINE_BYTES - 4 * NAME_BYTES];
    vsnprintf(text, sizeof text, format, values);
    snprintf(line, LINE_BYTES, "memkind guard: %s [%s, process %d%s%s]\n", text, host, (int)getpid(),
             *rank ? ", rank " : "", rank);
    for (; line[1]; line++)
        if (*line < ' ' || *line > '~') *line = '?';
}

/* Returns whether the path fits. */
static int expand_log_pattern(char *path) {
    size_t length = 0;
    for (const char *letter = log_pattern; *letter && length < PATH_MAX; letter++) {
        char code = letter[0] == '%' && letter[1] && strchr("hp%", letter[1]) ? *++letter : 0;
        length += (size_t)(code == 'p'   ? snprintf(path + length, PATH_MAX - length, "%d", (int)getpid())
                           : code == 'h' ? snprintf(path + length, PATH_MAX - length, "%s", host)
                                         : snprintf(path + length, PATH_MAX - length, "%c", *letter));
    }
    errno = ENAMETOOLONG;
    return length < PATH_MAX - 1;
}

enum { TO_LOG = 1, TO_STDERR = 2, EVEN_IF_QUIET = 4, FINDING = TO_LOG | TO_STDERR, WARNING = 7 };
__attribute__((format(printf, 2, 3))) static void say(int places, const char *format, ...);

/* It is opened for each line, so that the program can neither close it nor be given its descriptor. */
static int append_to_log(const char *line) {
    char path[PATH_MAX];
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int file = expand_log_pattern(path) ? open(path, flags, 0666) : -1;
    int is_written = file >= 0 && write_quietly(file, line), error = errno;
    if (file >= 0 && close(file)) is_written = 0, error = errno;
    if (!is_written && __atomic_exchange_n(&has_log, 0, __ATOMIC_RELAXED))
        say(WARNING, "cannot write the log (%s): %s", strerror(error), path);
    return is_written;
}

static int is_logging(void) { return __atomic_load_n(&has_log, __ATOMIC_RELAXED); }

/* A finding goes to the log in place of stderr, and a warning to both. */
static void say(int places, const char *format, ...) {
    char line[LINE_BYTES];
    int error = errno;
    va_list values;
    va_start(values, format);
    compose(line, format, values);
    va_end(values);
    int is_logged = places & TO_LOG && is_logging() && append_to_log(line);
    if ((places & EVEN_IF_QUIET || (places & TO_STDERR && !is_logged && !is_quiet)) && is_stderr_safe())
        write_quietly(STDERR_FILENO, line);
    errno = error;
}

/* All is copied, since the program may change its environment and its folder. */
static void start_output(void) {
    static const char *const ranks[] = {
        "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK",
        "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK", "SLURM_PROCID"};
    const char *log = getenv("MEMKIND_GUARD_LOG");
    char folder[PATH_MAX] = "";
    size_t length = 0;
    had_stderr = !fstat(STDERR_FILENO, &first_stderr), is_quiet = getenv("MEMKIND_GUARD_QUIET") != NULL;
    gethostname(host, NAME_BYTES);
    for (size_t index = 0; index < sizeof ranks / sizeof *ranks && !*rank; index++)
        if (getenv(ranks[index])) snprintf(rank, sizeof rank, "%s", getenv(ranks[index]));
    if (!(has_log = log && *log)) return;
    if (*log != '/' && getcwd(folder, sizeof folder / 2 - 1)) strcat(folder, "/");
    for (const char *letter = folder; *letter; letter++)
        length += (size_t)sprintf(log_pattern + length, *letter == '%' ? "%%%c" : "%c", *letter);
    snprintf(log_pattern + length, sizeof log_pattern - length, "%s", log);
}
