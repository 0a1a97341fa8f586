/* loader LIBRARY FLAGS: a program without HIP. It loads a library from beside itself, and calls it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments) {
    void (*try_copy)(void);
    void *library = count < 3 || dlsym(NULL, "hipMemcpy2D") ? NULL : dlopen(arguments[1], atoi(arguments[2]));
    void *found = library ? dlsym(library, "try_copy") : NULL;
    if (!found) return puts(dlerror()), 2;
    memcpy(&try_copy, &found, sizeof found);
    return try_copy(), 0;
}
