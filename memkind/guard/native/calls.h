/* The HIP calls that are guarded, and how each takes its arguments. */
#ifndef GUARD_CALLS_H
#define GUARD_CALLS_H

#include <stdint.h>

/* A call's arguments by role. Each is a machine word, and those that the call lacks are 0. */
typedef union {
    struct {
        uintptr_t ignored, dst, dst_pitch, dst_rows, src, src_pitch, width, height, depth;
        uintptr_t kind, stream, parms, value, dst_gpu, src_gpu, offset, count, attributes, failed, node;
    };
    uintptr_t by_role[20];
} Arguments;

/* In a signature, each letter gives the role of one word, and a dot is a word that does not matter. */
enum { MOST_WORDS = 13 };
static const unsigned char ROLE_OF[128] = {
    ['d'] = 1,  ['D'] = 2,  ['R'] = 3,  ['s'] = 4,  ['S'] = 5,  ['w'] = 6,  ['h'] = 7,
    ['z'] = 8,  ['k'] = 9,  ['q'] = 10, ['p'] = 11, ['v'] = 12, ['G'] = 13, ['g'] = 14,
    ['o'] = 15, ['n'] = 16, ['a'] = 17, ['f'] = 18, ['N'] = 19};

typedef enum {
    LINEAR, LINEAR_WITHOUT_KIND, PITCHED, TO_ARRAY, FROM_ARRAY, LINEAR_TO_ARRAY, LINEAR_FROM_ARRAY,
    PEER, TO_SYMBOL, FROM_SYMBOL, BATCH, FILL_1D, FILL_2D, FILL_3D,
    PARMS_3D, NODE_PARMS, DRIVER_2D, DRIVER_3D, /* from here on they take a structure */
    PEER_3D, BATCH_3D, FILL_PARMS, DRIVER_FILL_PARMS
} Form;

enum { BLOCKING = 1, PER_THREAD = 2, NODE = 4, SETTER = 8, ITEMS_16 = 16, ITEMS_32 = 32 };

#define OF_ITEMS(X, name, form, signature, items) \
    X(name, form, signature, BLOCKING | items) \
    X(name##Async, form, signature "q", items)
#define WITH_ASYNC(X, name, form, signature) OF_ITEMS(X, name, form, signature, 0)
#define WITH_ASYNC_AND_SPT(X, name, form, signature) \
    WITH_ASYNC(X, name, form, signature) \
    X(name##_spt, form, signature, BLOCKING | PER_THREAD) \
    X(name##Async_spt, form, signature "q", PER_THREAD)
#define WITH_SETTERS(X, stem, suffix, form, signature) \
    X(hipGraphAdd##stem##suffix, form, "...." signature, NODE) \
    X(hipGraph##stem##SetParams##suffix, form, "." signature, NODE | SETTER) \
    X(hipGraphExec##stem##SetParams##suffix, form, ".N" signature, NODE | SETTER)

/* These take two structures by value. On x86-64 those follow the six registers, of which four are unused. */
#ifdef __x86_64__
#define MEMSETS_3D(X) \
    X(hipMemset3D, FILL_3D, "v.....dD.Rwhz", BLOCKING) \
    X(hipMemset3D_spt, FILL_3D, "v.....dD.Rwhz", BLOCKING | PER_THREAD) \
    X(hipMemset3DAsync, FILL_3D, "vq....dD.Rwhz", 0) \
    X(hipMemset3DAsync_spt, FILL_3D, "vq....dD.Rwhz", PER_THREAD)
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
    WITH_ASYNC(X, hipMemcpyPeer, PEER, "dGsgw") \
    WITH_ASYNC(X, hipMemcpy3DPeer, PEER_3D, "p") \
    WITH_ASYNC_AND_SPT(X, hipMemcpyToSymbol, TO_SYMBOL, "dswok") \
    WITH_ASYNC_AND_SPT(X, hipMemcpyFromSymbol, FROM_SYMBOL, "dswok") \
    X(hipMemcpyBatchAsync, BATCH, "dswn..afq", 0) \
    X(hipMemcpy3DBatchAsync, BATCH_3D, "npfaq", 0) \
    WITH_ASYNC_AND_SPT(X, hipMemset, FILL_1D, "dvw") \
    WITH_ASYNC(X, hipMemsetD8, FILL_1D, "dvw") \
    OF_ITEMS(X, hipMemsetD16, FILL_1D, "dvw", ITEMS_16) \
    OF_ITEMS(X, hipMemsetD32, FILL_1D, "dvw", ITEMS_32) \
    WITH_ASYNC_AND_SPT(X, hipMemset2D, FILL_2D, "dDvwh") \
    WITH_ASYNC(X, hipMemsetD2D8, FILL_2D, "dDvwh") \
    OF_ITEMS(X, hipMemsetD2D16, FILL_2D, "dDvwh", ITEMS_16) \
    OF_ITEMS(X, hipMemsetD2D32, FILL_2D, "dDvwh", ITEMS_32) \
    MEMSETS_3D(X) \
    WITH_SETTERS(X, MemcpyNode, , PARMS_3D, "p") \
    WITH_SETTERS(X, MemcpyNode, 1D, LINEAR, "dswk") \
    WITH_SETTERS(X, MemcpyNode, ToSymbol, TO_SYMBOL, "dswok") \
    WITH_SETTERS(X, MemcpyNode, FromSymbol, FROM_SYMBOL, "dswok") \
    WITH_SETTERS(X, MemsetNode, , FILL_PARMS, "p") \
    WITH_SETTERS(X, Node, , NODE_PARMS, "p") \
    X(hipDrvGraphAddMemcpyNode, DRIVER_3D, "....p.", NODE) \
    X(hipDrvGraphMemcpyNodeSetParams, DRIVER_3D, ".p", NODE | SETTER) \
    X(hipDrvGraphExecMemcpyNodeSetParams, DRIVER_3D, "..p.", NODE | SETTER) \
    X(hipDrvGraphAddMemsetNode, DRIVER_FILL_PARMS, "....p.", NODE) \
    X(hipDrvGraphExecMemsetNodeSetParams, DRIVER_FILL_PARMS, "..p.", NODE | SETTER)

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
