/* Reads and redirects the symbols of loaded libraries, without the dynamic linker's lock. */
#ifndef GUARD_LIBRARIES_H
#define GUARD_LIBRARIES_H

#include <link.h>
#include <stdint.h>

typedef struct {
    const char *path;
    uintptr_t base;
    const ElfW(Phdr) *segments;
    size_t segment_count;
    ElfW(Sym) *symbols;
    const char *names;
    const uint32_t *hashes;
    struct { const ElfW(Rela) *first; size_t bytes; } relocations[2]; /* of data, and of calls */
} Library;

Library read_library(const struct dl_phdr_info *loaded);
int holds_address(const Library *library, uintptr_t address);

/* What the library defines under a name, or null. */
ElfW(Sym) *find_definition(const Library *library, const char *name);

/* Calls `visit` with each word in which the linker stored a symbol for the library, until it returns one. */
typedef uintptr_t *(*Visitor)(const Library *library, const char *name, uintptr_t *word, const void *context);
uintptr_t *visit_imports(const Library *library, Visitor visit, const void *context);

/* Stores a word even in a read-only page of the library. False if the system forbids that. */
int overwrite(const Library *library, uintptr_t *word, uintptr_t value);

#endif
