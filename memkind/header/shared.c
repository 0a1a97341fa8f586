/* libmemkind-hip.so: the header's public functions as symbols, for languages that cannot include it. */
#define MEMKIND_API_ __attribute__((visibility("default")))
#include <memkind.h>
