/* What these programs need of hip_runtime_api.h. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

int hipMalloc(void **, size_t), hipHostMalloc(void **, size_t, unsigned);
int hipMallocManaged(void **, size_t, unsigned), hipHostRegister(void *, size_t, unsigned);
int hipMemcpy(void *, const void *, size_t, int);
int hipMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int);
int hipStreamCreate(void **), hipStreamSynchronize(void *), hipDeviceSynchronize(void);
int hipStreamBeginCapture(void *, int), hipStreamEndCapture(void *, void **), hipGraphLaunch(void *, void *);
int hipGraphInstantiate(void **, void *, void *, char *, size_t);
int hipGetLastError(void), hipSetDevice(int), hipRuntimeGetVersion(int *);

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(3)))
