/* Counts the calls that were changed or refused, and tells the user at exit. */
#ifndef GUARD_REPORT_H
#define GUARD_REPORT_H

#include "calls.h"

/* `caller` is the call's return address. */
void record(const Call *call, uintptr_t caller, int fault);

/* Says at once, even when quiet, that calls to a runtime go unguarded. */
void warn_unguarded(const char *path, const char *reason, const char *detail);

#endif
