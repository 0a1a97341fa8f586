/* quirks VERSION...: for each, a line with the quirks that the C code gives it, then one of memory types. */
#include "faults.h"

#define PRINT_NAME(name, first, last) printf("%s ", #name);
#define PRINT_IF_SET(name, first, last) \
    if (quirks & MEMKIND_##name##_) PRINT_NAME(name, first, last)

int main(int count, char **arguments) {
    MEMKIND_QUERY_QUIRKS_(PRINT_NAME) MEMKIND_QUIRKS_(PRINT_NAME) GUARD_QUIRKS(PRINT_NAME)
    for (int index = 1; index < count; index++) {
        int quirks = all_quirks_of(atoi(arguments[index]));
        puts("");
        MEMKIND_QUIRKS_(PRINT_IF_SET) GUARD_QUIRKS(PRINT_IF_SET)
        quirks = memkind_query_quirks_of_(atoi(arguments[index]));
        MEMKIND_QUERY_QUIRKS_(PRINT_IF_SET)
        puts("");
        for (int number = 0; number < 12; number++)
            printf("%d,%d ", memkind_decode_type_(quirks, number, 0),
                   memkind_decode_type_(quirks, number, 1));
    }
    return 0;
}
