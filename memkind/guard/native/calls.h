/* The HIP calls that are guarded, and how each takes its arguments. */
#ifndef GUARD_CALLS_H
#define GUARD_CALLS_H

#include <stdint.h>

/* A call's arguments by role. Each is a machine word, and those that the call lacks are 0. */
typedef union {
    struct {
        uintptr_t ignored, dst, dst_pitch, dst_rows, src, src_pitch, width, height, depth;
        uintptr_t kind, stream, parms, value;
    };
    uintptr_t by_role[13];
} Arguments;

/* In a signature, each letter gives the role of one word, and a dot is a word that does not matter. */
enum { MOST_WORDS = 13 };
static const unsigned char ROLE_OF[128] = {
    ['d'] = 1, ['D'] = 2, ['R'] = 3, ['s'] = 4, ['S'] = 5, ['w'] = 6,
    ['h'] = 7, ['z'] = 8, ['k'] = 9, ['q'] = 10, ['p'] = 11, ['v'] = 12};

typedef enum {
    LINEAR, LINEAR_WITHOUT_KIND, PITCHED, TO_ARRAY, FROM_ARRAY, LINEAR_TO_ARRAY, LINEAR_FROM_ARRAY, MEMSET,
    PARMS_3D, NODE_PARMS, DRIVER_2D, DRIVER_3D /* these take a structure */
} Form;

enum { BLOCKING = 1, PER_THREAD = 2, NODE = 4 };

#define WITH_ASYNC(X, name, form, signature) \
    X(name, form, signature, BLOCKING) \
    X(name##Async, form, signature "q", 0)
#define WITH_ASYNC_AND_SPT(X, name, form, signature) \
    WITH_ASYNC(X, name, form, signature) \
    X(name##_spt, form, signature, BLOCKING | PER_THREAD) \
    X(name##Async_spt, form, signature "q", PER_THREAD)

/* These take two structures by value. On x86-64 those follow the six registers, of which four are unused. */
#ifdef __x86_64__
#define MEMSETS_3D(X) \
    X(hipMemset3D, MEMSET, "v.....dD.Rwhz", BLOCKING) \
    X(hipMemset3D_spt, MEMSET, "v.....dD.Rwhz", BLOCKING | PER_THREAD) \
    X(hipMemset3DAsync, MEMSET, "vq....dD.Rwhz", 0) \
    X(hipMemset3DAsync_spt, MEMSET, "vq....dD.Rwhz", PER_THREAD)
#else
#define MEMSETS_3D(X)
#endif

#define GUARDED_CALLS(X) \
    WITH_ASYNC_AND_SPT(X, hipMemcpy, LINEAR, "dswk") \
    X(hipMemcpyWithStream, LINEAR, "dswkq", BLOCKING) \
    WITH_ASYNC(X, hipMemcpyHtoD, LINEAR_WITHOUT_KIND, "dsw") \
    WITH_ASYNC(X, hipMemcpyDtoH, LINEAR_WITHOUT_KIND, "dsw") \
    WITH_ASYNC(X, hipMemcpyDtoD, LINEAR_WITHOUT_KIND, "dsw") \
    WITH_ASYNC_AND_SPT(X, hipMemcpy2D, PITCHED, "dDsSwhk") \
    WITH_ASYNC_AND_SPT(X, hipMemcpy3D, PARMS_3D, "p") \
    WITH_ASYNC(X, hipMemcpyParam2D, DRIVER_2D, "p") \
    X(hipDrvMemcpy2DUnaligned, DRIVER_2D, "p", BLOCKING) \
    WITH_ASYNC(X, hipDrvMemcpy3D, DRIVER_3D, "p") \
    WITH_ASYNC_AND_SPT(X, hipMemcpy2DToArray, TO_ARRAY, "...sSwhk") \
    WITH_ASYNC_AND_SPT(X, hipMemcpy2DFromArray, FROM_ARRAY, "dD...whk") \
    X(hipMemcpyToArray, LINEAR_TO_ARRAY, "...swk", BLOCKING) \
    X(hipMemcpyFromArray, LINEAR_FROM_ARRAY, "d...wk", BLOCKING) \
    X(hipMemcpyFromArray_spt, LINEAR_FROM_ARRAY, "d...wk", BLOCKING | PER_THREAD) \
    WITH_ASYNC_AND_SPT(X, hipMemset2D, MEMSET, "dDvwh") \
    MEMSETS_3D(X) \
    X(hipGraphAddMemcpyNode, PARMS_3D, "....p", NODE) \
    X(hipGraphMemcpyNodeSetParams, PARMS_3D, ".p", NODE) \
    X(hipGraphExecMemcpyNodeSetParams, PARMS_3D, "..p", NODE) \
    X(hipGraphAddMemcpyNode1D, LINEAR, "....dswk", NODE) \
    X(hipGraphMemcpyNodeSetParams1D, LINEAR, ".dswk", NODE) \
    X(hipGraphExecMemcpyNodeSetParams1D, LINEAR, "..dswk", NODE) \
    X(hipDrvGraphAddMemcpyNode, DRIVER_3D, "....p.", NODE) \
    X(hipDrvGraphMemcpyNodeSetParams, DRIVER_3D, ".p", NODE) \
    X(hipDrvGraphExecMemcpyNodeSetParams, DRIVER_3D, "..p.", NODE) \
    X(hipGraphAddNode, NODE_PARMS, "....p", NODE) \
    X(hipGraphNodeSetParams, NODE_PARMS, ".p", NODE) \
    X(hipGraphExecNodeSetParams, NODE_PARMS, "..p", NODE)

typedef struct {
    const char *name;
    Form form;
    const char *signature;
    int flags;
} Call;

#define CALL_NUMBER(name, form, signature, flags) CALL_##name,
#define CALL_ROW(name, form, signature, flags) {#name, form, signature, flags},
enum { GUARDED_CALLS(CALL_NUMBER) CALL_COUNT };
static const Call CALLS[CALL_COUNT] = {GUARDED_CALLS(CALL_ROW)};

#endif
