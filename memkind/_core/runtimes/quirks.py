"""How HIP releases differ, as data. Versions are HIP's (major, minor): ROCm 10.0 is HIP 7.15."""

import enum

OLDEST = (0, 0)
NEWEST = (7, 18)  # the newest source that was read; later versions get this row


class Quirk(enum.Enum):
    """A fault or oddity: first and last affected version, what happens, what memkind does, evidence,
    and the commit that fixed it.

    "Measured" means seen on the real runtime in the emulator; a bare commit is one of ROCm/clr.
    """

    def __init__(
        self,
        first: tuple[int, int],
        last: tuple[int, int],
        summary: str,
        workaround: str,
        evidence: str,
        fix: str = "",
    ) -> None:
        self.first = first
        self.last = last
        self.summary = summary
        self.workaround = workaround
        self.evidence = evidence
        self.fix = fix

    # fmt: off
    OLD_TYPE_NUMBERS = (
        OLDEST, (5, 7), "Memory types have other numbers, and managed memory may be reported as host",
        "Decodes by version, and trusts isManaged", "measured", "ROCm/clr@bb114d6c0 and ROCm/clr@84eae1f0a")
    PAGEABLE_QUERY_FAILS = (
        OLDEST, (5, 7), "Querying pageable memory fails and leaves an error pending",
        "Reads the failure as pageable, and clears it", "measured")
    XNACK_CLAIMS_EVERYTHING = (
        OLDEST, (5, 6), "With XNACK on, every unknown address is reported as device memory",
        "Asks HSA about memory that has no bounds", "measured on 5.2", "ROCm/clr@ffa1deef2")
    RANGE_SIZE_ZERO = (
        (5, 5), (5, 5), "In 5.5.0, hipMemGetAddressRange gives the queried pointer and size 0, and leaks the "
        "allocation", "Never calls it, and asks for the range's start and size apart",
        "measured on a 5.5.0 built from source", "ROCm/hipamd@fc3e4cea")
    EXTERNAL_BASE_NULL = (
        OLDEST, NEWEST, "An imported (Vulkan) buffer has a null base, as registered memory has",
        "Tells them apart by type", "measured")
    OWNER_MISREPORTED = (
        OLDEST, NEWEST, "A __device__ variable or an imported buffer is reported as GPU 0's, and without "
        "peer access the query fails", "Asks HSA", "measured")
    CALLS_ERASE_ERRORS = (
        OLDEST, (6, 4), "Every call, even one that succeeds, replaces the pending error",
        "Leaves no error of its own; a pending one cannot be kept", "measured")
    DEFAULT_KIND_OFFSET = (
        (5, 6), (6, 0), "2D and 3D copies with hipMemcpyDefault misplace bytes at an offset in pinned or "
        "managed memory", "Always passes an explicit kind", "measured, also in the _spt and driver-style "
        "calls and in graph nodes; hipMemcpy2DToArray from source; 8028d327e", "ROCm/clr@d3bfb55d7")
    DEFAULT_KIND_OFFSET_TRIPLED = (
        (5, 6), (5, 6), "That fault triples the offset, where later releases double it",
        "Always passes an explicit kind", "measured on a 5.6.1 built from source", "ROCm/clr@56daa6c48")
    PITCH_TRUNCATED = (
        OLDEST, (5, 7), "Pitches and extents are cut to 32 bits",
        "Never passes a pitch of 2 GiB or more", "measured", "ROCm/HIP@cbf6c333a")
    POSITION_MISCHECKED = (
        OLDEST, (5, 7), "The bounds check of a 3D copy mishandles its position",
        "Adds positions to the pointers", "measured", "ROCm/clr@34d071c76")
    VOLUME_MISCHECKED = (
        (5, 7), NEWEST, "A valid 3D copy fails when its last slice is partial",
        "Passes xsize 0, which skips the test", "measured; 22eae6ac9")
    OVERRUN_ACCEPTED = (
        (7, 0), NEWEST, "A 2D or 3D copy from an interior pointer may run past its allocation",
        "Checks bounds itself", "measured; 7e152bb0f")
    EMPTY_COPY_REFUSED = (
        (5, 5), (6, 0), "An empty 2D copy fails on null pointers or a zero pitch",
        "Makes no call for an empty copy", "measured, from 5.5", "ROCm/clr@6d6465cb9")
    DEVICE_COPY_RETURNS_EARLY = (
        (5, 6), NEWEST, "A blocking device-to-device copy returns before it is done",
        "Waits for the stream itself", "measured, from 5.6; dfefc9717")
    PAGEABLE_COPY_UNORDERED = (
        OLDEST, (5, 4), "2D copies with pageable memory do not wait for the stream",
        "Waits for the stream itself", "source only", "ROCm/clr@d29a2e545")
    PAGEABLE_SOURCE_READ_LATE = (
        (7, 0), NEWEST, "An asynchronous 2D upload returns before it has read its pageable source",
        "Waits whenever pageable memory is involved", "measured on 7.2")
    LEGACY_STREAM_CRASHES = (
        OLDEST, (6, 2), "Stream handle 1 (hipStreamLegacy) crashes", "Passes 0", "measured")
    STREAMS_UNCHECKED = (
        OLDEST, NEWEST, "An asynchronous copy crashes on a handle that is no stream",
        "Asks hipGetStreamDeviceId first", "measured on 5.2, 6.4 and 7.2")
    WRONG_GPU_RUNS_COPY = (
        OLDEST, (6, 3), "A copy runs on the current GPU even if that cannot reach the memory",
        "Runs it on the owner; only linear copies cross GPUs", "measured", "ROCm/clr@41dc4545f")
    PAGEABLE_COPY_ON_WRONG_GPU = (
        (6, 4), NEWEST, "A 2D or 3D copy with pageable memory runs on the current GPU even if that cannot "
        "reach the other side", "Runs it on the owner", "measured without peer access")
    UPLOAD_ON_WRONG_GPU = (
        OLDEST, (6, 1), "A 1D upload from pinned or managed memory to GPU 0 runs on the current GPU, even "
        "if that has not been given access", "Runs it on the owner", "measured", "ROCm/clr@57a2d5b87")
    PARTLY_REGISTERED_REFUSED = (
        OLDEST, NEWEST, "A copy that leaves a registered range fails, or on 7.2 faults",
        "Splits it between adjacent registrations. Otherwise stages a host array, and refuses a bare address",
        "measured")
    VMM_COPIES_LOST = (
        (6, 1), (6, 1), "Copies to VMM memory go to a hidden allocation",
        "None is possible: do not use VMM on 6.1", "measured")
    VMM_MAP_OVERFLOWS = (
        (6, 2), (6, 2), "With several GPUs that are not all peers, hipMemMap overflows the heap",
        "None is possible: do not use VMM on such a machine",
        "measured on a 6.2.2 built from source; d52d16c8e", "ROCm/clr@fb2b87db5")
    VMM_CHUNK_BOUNDS = (
        (6, 2), NEWEST, "A 2D or 3D copy across VMM chunks fails, or if captured, crashes",
        "Splits it at the chunks' seams", "measured")
    VMM_COPY_ON_OTHER_GPU = (
        (6, 2), NEWEST, "A copy of VMM memory runs on the current GPU, even if that has no mapping",
        "Runs it on the owner", "measured")
    VMM_FOLLOWS_OTHER_OPERAND = (
        (6, 2), (7, 1), "A copy of VMM memory moves to the GPU that its other operand was allocated under",
        "Pairs it only with memory of its own GPU", "measured on 6.2 to 6.4")
    ODD_PITCH_SLOW = (
        OLDEST, (7, 14), "A host/device copy whose pitch is no multiple of 4 is one transfer a row",
        "Uses a kernel, sends it dense, or interleaves rows", "measured")
    SHORT_ODD_PITCH_SLOW = (
        (7, 15), NEWEST, "Up to 256 rows, a host/device copy whose pitch is no multiple of 4 is one transfer "
        "a row", "Uses a kernel, sends it dense, or interleaves rows", "source only")
    PAGEABLE_SPAN_PINNED = (
        OLDEST, NEWEST, "A 2D or 3D copy of pageable memory pins its whole span. If that fails, 5.2 "
        "misplaces rows, and from 6.4 a download crashes", "Stages it, or makes only linear calls",
        "measured")
    UPLOAD_WITHOUT_MEMORY_ABORTS = (
        (6, 3), (6, 3), "When nothing can be pinned, an upload from pageable memory aborts. Earlier releases "
        "abort only if two threads copy at once", "Raises an error; on other releases, makes one such "
        "copy at a time", "measured on 5.7 and 6.3")
    POOLS_LOOK_MAPPED = (
        (7, 0), NEWEST, "Neighbouring hipMallocAsync allocations look like chunks of virtual memory",
        "Asks HSA whether each is a whole mapping", "measured on 7.2")
    HOST_COPY_CRASHES = (
        (6, 0), (6, 1), "A host-to-host copy that is linear or has an odd pitch gives the device address of "
        "registered memory to the CPU", "Makes it a 2D copy whose pitch is a multiple of 4", "measured")
    TALL_COPY_FAILS = (
        OLDEST, NEWEST, "2D copies fail above about a million rows",
        "Merges dense rows and splits the rest", "users' reports only")
    HSA_MEMORY_MISREPORTED = (
        OLDEST, NEWEST, "Memory allocated through HSA is reported as GPU 0's, and read by the CPU",
        "Asks HSA, and copies through a buffer on the owner", "measured")
    HSA_MEMORY_UNKNOWN = (
        OLDEST, (5, 4), "Memory allocated through HSA is taken for pageable memory",
        "Asks HSA, and copies with hsa_memory_copy", "measured on 5.2")
    PINNED_FREE_RACES = (
        OLDEST, NEWEST, "With several GPUs, hipHostFree can free another thread's allocation",
        "With several GPUs, registers its staging memory and never calls hipHostFree", "measured")
    RESET_FREES_TWICE = (
        OLDEST, NEWEST, "With one GPU, hipDeviceReset corrupts the heap if any memory is registered",
        "With one GPU, allocates its staging memory. Leave `pinned` blocks before a reset",
        "measured on 5.7, 6.0, 6.3 and 7.2")
    STREAM_DESTROY_HANGS = (
        OLDEST, (5, 2), "hipStreamDestroy never returns once a memory pool holds a freed block",
        "Never destroys the stream on which it checked its kernels", "measured")
    UNALIGNED_MEMSET_OVERRUNS = (
        OLDEST, (5, 2), "A short hipMemset at an unaligned address overruns", "Never calls it", "measured")
    MEMSET_FILLS_ONE_ROW = (
        OLDEST, (5, 7), "A 2D or 3D memset of pinned memory fills only the first row of each slice",
        "The guard fills it row by row", "measured", "ROCm/clr@5447cf887")
    MEMSET_FILLS_ONE_ROW_AGAIN = (
        (6, 2), (7, 1), "A 2D or 3D memset of pinned memory again fills only the first row of each slice",
        "The guard fills it row by row", "measured on 6.2 to 6.4, and gone in 7.2; a9f05e22d")
    MANAGED_MEMSET_FILLS_ONE_ROW = (
        OLDEST, (5, 3), "A 2D or 3D memset of managed memory fills only the first row of each slice",
        "The guard fills it row by row", "measured on 5.2")
    MEMSET_IGNORES_SLICE_PITCH = (
        OLDEST, NEWEST, "A 3D memset whose pitch is its width ignores the gaps between slices",
        "Never calls it", "measured")
    MEMSET_OVERRUN_ACCEPTED = (
        OLDEST, NEWEST, "A 2D or 3D memset may run past its allocation", "The guard refuses it", "measured")
    MEMSET_NARROW_PITCH_ACCEPTED = (
        OLDEST, NEWEST, "A 3D memset accepts a pitch below its width", "Never calls it", "measured")
    MEMSET_ON_WRONG_GPU = (
        OLDEST, NEWEST, "A 2D or 3D memset runs on the current GPU even if that cannot reach the memory",
        "Never calls it", "measured")
    MEMSET_CHUNK_BOUNDS = (
        (6, 2), NEWEST, "A 2D or 3D memset across VMM chunks fails", "Never calls it", "measured")
    MEMSET_NODE_MISCHECKED = (
        OLDEST, NEWEST, "A memset in a graph fails if it is empty, or has no room to pad its last row",
        "Never calls it", "measured")
    MEMSET_NODE_WRONG = (
        OLDEST, (5, 2), "hipGraphAddMemsetNode fills the wrong bytes, or faults at an offset",
        "Never calls it", "measured; gone in 5.6")
    CAPTURED_MEMSET_REFUSED = (
        OLDEST, (6, 1), "Every captured 2D memset fails", "Never calls it", "measured", "ROCm/clr@0be92b8f0")
    CAPTURED_MEMSET_LOST = (
        OLDEST, (6, 1), "A captured 3D memset succeeds, and never runs", "Never calls it", "measured",
        "ROCm/clr@12e0bdcd3")
    CAPTURED_MEMSET_SLICES_WRONG = (
        (6, 2), (6, 3), "A captured 3D memset ignores the gaps between slices, or fills only the first",
        "Never calls it", "measured")
    PINNED_MEMSET_NODE_LOST = (
        (6, 4), (6, 4), "A memset of pinned memory in a graph writes nothing at launch", "Never calls it",
        "measured; gone in 7.2")
    PEER_COPY_IGNORES_STREAM = (
        (7, 1), (7, 2), "hipMemcpy3DPeerAsync runs on the null stream, not on the one it is given",
        "Never calls it", "measured on 7.2; gone from AMD's development source")
    DRIVER_NODE_FAILS = (
        (6, 1), (6, 1), "hipDrvGraphAddMemcpyNode refuses most valid copies, and crashes on some",
        "Never calls it", "measured", "ROCm/clr@ea4f09e8c")
    DRIVER_NODE_ACCEPTS_NULL = (
        (7, 0), NEWEST, "hipDrvGraphAddMemcpyNode takes a null pointer of the unified type, and crashes",
        "Never calls it", "measured on 7.2")
    HOST_NODE_REFUSED = (
        (5, 6), NEWEST, "hipGraphAddMemcpyNode1D refuses HostToHost between pageable and other host memory",
        "Never calls it", "measured")
    DRIVER_DOWNLOAD_MISPLACED = (
        (6, 1), (6, 1), "A driver-style 2D or 3D copy to pinned or managed memory that is labelled host goes "
        "to dstDevice, and fails if that is null", "The guard sets both pointers", "measured",
        "ROCm/clr@d511e5725")
    DRIVER_POINTERS_CONFUSED = (
        OLDEST, (5, 4), "A driver-style 2D or 3D copy to host memory may go to the pointer that its type "
        "does not select", "The guard sets both pointers", "measured on 5.2", "ROCm/hipamd@a80b99a4")
    CAPTURED_UNIFIED_IS_DEVICE = (
        (7, 0), NEWEST, "A captured hipMemcpyParam2DAsync takes the unified type for device memory, and then "
        "fails or never runs", "The guard gives the true types", "measured on 7.2")
    CAPTURED_DRIVER_PITCH_WRONG = (
        OLDEST, (6, 1), "A captured hipMemcpyParam2DAsync uses the source's pitch for the destination",
        "The guard captures a plain 2D copy", "measured", "ROCm/clr@0be92b8f0")
    DRIVER_3D_NOT_CAPTURED = (
        OLDEST, NEWEST, "hipDrvMemcpy3DAsync runs at once on a stream that is being captured, and is not in "
        "the graph", "The guard captures a plain 3D copy", "measured")
    CAPTURED_COPY_NEVER_RUNS = (
        (6, 4), NEWEST, "A captured 2D DeviceToDevice copy of pinned or managed memory runs at "
        "instantiation, never at launch", "Labels that memory as host", "measured")
    CAPTURED_EMPTY_MISHANDLED = (
        OLDEST, NEWEST, "A captured empty copy is refused, crashes, or hangs the stream at launch",
        "Makes no call for an empty copy", "measured")
    CAPTURED_OVERRUN_CRASHES = (
        (6, 0), (6, 4), "A 2D or 3D copy that runs past its allocation enters a graph, and crashes at launch",
        "Checks bounds itself", "measured")
    CAPTURED_PAGEABLE_WRONG = (
        OLDEST, NEWEST, "Captured copies of pageable memory ignore pitches, fail or crash",
        "Refuses to capture them", "measured")
    CAPTURED_PAGEABLE_CRASHES = (
        OLDEST, (5, 2), "A graph fails or crashes on any copy between two pageable buffers",
        "Refuses to capture it", "measured")
    CAPTURED_ON_OTHER_GPU = (
        OLDEST, NEWEST, "A copy captured on another GPU's stream is unordered, faults or crashes",
        "Refuses to capture it", "measured")
    CAPTURED_HOST_LINEAR = (
        (7, 0), NEWEST, "A captured 1D host-to-host copy fails or crashes at instantiation",
        "Captures it as a 2D copy", "measured on 7.2")
    LAUNCH_NOT_CAPTURED = (
        OLDEST, (5, 2), "A module's kernel runs at once on a stream that is being captured, and is not in "
        "the graph", "Uses no kernel under capture", "measured", "ROCm/hipamd@91c222c3")
    EVENTS_LEAVE_CACHES = (
        (5, 3), (5, 5), "An event can be done while a kernel's writes to non-coherent host memory are still "
        "in the GPU's cache", "Makes its events with hipEventReleaseToSystem", "source only")
    EVENTS_KEEP_STREAMS = (
        (5, 7), NEWEST, "Waiting for an event follows a pointer to its stream, even a destroyed one, and "
        "fails if that is now being captured", "Polls with hipEventElapsedTime", "measured on 6.3 and 6.4")
    WAITS_REFUSED_BESIDE_CAPTURE = (
        (5, 5), (6, 0), "Waiting for a stream fails while any other is captured, whatever the capture mode",
        "Polls an event", "measured, from 5.5")
    WAITS_INVALIDATE_CAPTURE = (
        (6, 2), NEWEST, "Blocking copies, waits and event queries invalidate a capture on another stream",
        "Uses asynchronous calls, and relaxes the capture mode to wait", "measured, from 6.2; 19b4660cb")
    # fmt: on


def quirks_for(version: tuple[int, ...]) -> frozenset[Quirk]:
    """The quirks of a HIP version."""
    row = min(version[:2], NEWEST)
    return frozenset(quirk for quirk in Quirk if quirk.first <= row <= quirk.last)


def decode_version(number: int) -> tuple[int, int, int]:
    """(major, minor, build) from hipRuntimeGetVersion's number."""
    return number // 10_000_000, number // 100_000 % 100, number % 100_000
