/* unlinked [LIBRARY]: uses the header without linking HIP, before and after loading a runtime privately. */
#include <memkind.h>

int main(int count, char **arguments) {
    char copied[4] = "";
    printf("%d\n", memkind_memcpy(copied, "abc", 4));
    if (count > 1 && !dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL)) return 2;
    printf("%d\n", memkind_memcpy(copied, "abc", 4));
    return puts(copied) < 0;
}
