/* quirks VERSION...: for each, a line with the quirks that the C code gives it, then one of memory types. */
#include <memkind.h>

#define PRINT_NAME(name, first, last) printf("%s ", #name);
#define PRINT_IF_SET(name, first, last) \
    if (hip.has[MEMKIND_##name##_]) PRINT_NAME(name, first, last)

int main(int count, char **arguments) {
    static memkind_runtime_ hip;
    MEMKIND_QUIRKS_(PRINT_NAME)
    for (int index = 1; index < count; index++) {
        memkind_set_version_(&hip, atoi(arguments[index]));
        puts("");
        MEMKIND_QUIRKS_(PRINT_IF_SET)
        puts("");
        for (int number = 0; number < 12; number++)
            printf("%d,%d ", memkind_decode_type_(&hip, number, 0), memkind_decode_type_(&hip, number, 1));
    }
    return 0;
}
