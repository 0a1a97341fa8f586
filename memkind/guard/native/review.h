/* Decides what becomes of one call. A call that no fault touches is left exactly as it is. */
#ifndef GUARD_REVIEW_H
#define GUARD_REVIEW_H

#include "forms.h"

/* hipMemset2DAsync */
typedef int (*Fill)(uintptr_t dst, size_t pitch, int value, size_t width, size_t height, uintptr_t stream);

enum { FORWARD = -1, OVERRUN = MEMKIND_QUIRK_COUNT_ };

/* Whether a fault can have given wrong results with no sign, which is what a user most needs to know. */
#define IS_SILENT(name, first, last, is_silent) is_silent,
static const char SILENT[OVERRUN + 1] = {0, MEMKIND_QUIRKS_(IS_SILENT) 1};

/* FORWARD if HIP is now to get the call, with `arguments` as they are left, which may point to `structure`.
 * Otherwise the call has been made or refused, and this is its status. Sets `fault` to the worst avoided. */
int review(const memkind_runtime_ *hip, Fill fill, const Call *call, Arguments *arguments,
           Structure *structure, int *fault);

#endif
