/* Reads and redirects the symbols of loaded libraries, without the dynamic linker's lock. */
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

typedef struct {
    const char *path;
    uintptr_t base;
    const ElfW(Phdr) *segments;
    size_t segment_count;
    ElfW(Sym) *symbols;
    const char *names;
    const uint32_t *hashes, *old_hashes; /* a GNU table, a SysV one, or both */
    struct { const ElfW(Rela) *first; size_t bytes; } relocations[2]; /* of data, and of calls */
} Library;

static const ElfW(Phdr) *segment_at(const Library *library, ElfW(Word) type, uintptr_t address) {
    for (size_t index = 0; index < library->segment_count; index++) {
        const ElfW(Phdr) *segment = &library->segments[index];
        if (segment->p_type == type && address - library->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

int holds_address(const Library *library, uintptr_t address) {
    return segment_at(library, PT_LOAD, address) != NULL;
}

Library read_library(const struct dl_phdr_info *loaded) {
    Library library = {.path = loaded->dlpi_name, .base = loaded->dlpi_addr, .segments = loaded->dlpi_phdr,
                       .segment_count = loaded->dlpi_phnum};
    const ElfW(Dyn) *entry = NULL;
    for (size_t index = 0; index < library.segment_count; index++)
        if (library.segments[index].p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)(library.base + library.segments[index].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The linker has added the base already, unless the table is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        void *address = (void *)(holds_address(&library, value) ? value : library.base + value);
        switch (entry->d_tag) {
        case DT_SYMTAB: library.symbols = address; break;
        case DT_STRTAB: library.names = address; break;
        case DT_GNU_HASH: library.hashes = address; break;
        case DT_HASH: library.old_hashes = address; break;
        case DT_RELA: library.relocations[0].first = address; break;
        case DT_RELASZ: library.relocations[0].bytes = value; break;
        case DT_JMPREL: library.relocations[1].first = address; break;
        case DT_PLTRELSZ: library.relocations[1].bytes = value; break;
        default: break;
        }
    }
    return library;
}

static int defines(const Library *library, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &library->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && !strcmp(library->names + symbol->st_name, name);
}

/* What the library defines under a name, or null. A SysV hash table's second word counts the symbols.
 * A GNU hash table has four counts, a Bloom filter, the buckets, and a word for each definition. */
ElfW(Sym) *find_definition(const Library *library, const char *name) {
    const uint32_t *table = library->hashes;
    for (uint32_t index = 0; !table && library->old_hashes && index < library->old_hashes[1]; index++)
        if (defines(library, index, name)) return &library->symbols[index];
    if (!table || !table[0]) return NULL;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + table[2]);
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = buckets[hash % table[0]]; index; index++) {
        if (defines(library, index, name)) return &library->symbols[index];
        if (buckets[table[0] + index - table[1]] & 1) break; /* the last of its bucket */
    }
    return NULL;
}

/* Calls `visit` with each word in which the linker stored a symbol for the library, until it returns one. */
typedef uintptr_t *(*Visitor)(const Library *library, const char *name, uintptr_t *word, const void *context);
uintptr_t *visit_imports(const Library *library, Visitor visit, const void *context) {
    uintptr_t *found = NULL;
    for (int table = 0; table < 2; table++) {
        size_t count = library->relocations[table].bytes / sizeof(ElfW(Rela));
        for (size_t index = 0; !found && index < count; index++) {
            const ElfW(Rela) *relocation = &library->relocations[table].first[index];
            size_t symbol = ELF64_R_SYM(relocation->r_info);
            if (symbol)
                found = visit(library, library->names + library->symbols[symbol].st_name,
                              (uintptr_t *)(library->base + relocation->r_offset), context);
        }
    }
    return found;
}

/* Stores a word even in a read-only page of the library. False if the system forbids that. */
int overwrite(const Library *library, uintptr_t *word, uintptr_t value) {
    uintptr_t page_bytes = getauxval(AT_PAGESZ), page = (uintptr_t)word / page_bytes * page_bytes;
    ElfW(Word) flags = segment_at(library, PT_LOAD, (uintptr_t)word)->p_flags;
    /* The linker protects only those pages that the read-only range covers to their end. */
    int is_writable = flags & PF_W && !segment_at(library, PT_GNU_RELRO, page + page_bytes - 1);
    if (!is_writable && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE)) return 0;
    *word = value;
    return is_writable || !mprotect((void *)page, page_bytes, PROT_READ | (flags & PF_X ? PROT_EXEC : 0));
}
