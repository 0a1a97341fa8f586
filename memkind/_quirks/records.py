"""The record of every fault. All else that knows of a fault reads it here, or is generated from here.

tests/test_witnesses.py runs the witnesses, and holds each record's versions and cover to what it sees.
"""

from memkind._quirks.model import Cover, Limit, Record, Symptom, Way
from memkind._quirks.model import Witness as W

WRONG, ACCEPTED, EARLY, CRASH, HANG, REFUSAL, MISCLASSIFIED, SIDE_EFFECT, SLOW = Symptom
ENGINE, DROP_IN, HEADER, GUARD, STRICT = EVERY_WAY = tuple(Way)
GUARDED = (DROP_IN, GUARD, STRICT)  # the drop-in gives all but its plain copies to the guard's rules
IN_C, WAITING = (HEADER, GUARD, STRICT), (ENGINE, DROP_IN, STRICT)
BOX, QUERY = (2, 2, 4), ()
PAST_A_CHUNK, POOL_CHUNK = 3 << 20, 32 << 20  # pitches

# A node that is added by hand cannot be cut or given another axis.
IN_NODES = Limit(GUARDED, "node call")
IN_MEMSET_NODES = Limit(GUARDED, "memset node call")
REFUSED_IN_NODES = IN_NODES._replace(cover=Cover.REFUSED)
REFUSED_IN_MEMSET_NODES = IN_MEMSET_NODES._replace(cover=Cover.REFUSED)
STRICT_IN_NODES = REFUSED_IN_NODES._replace(ways=[STRICT])

BE_STRICT = "Run with --strict."
CAPTURE_IT = "Capture the call from a stream, in place of adding a node."
MAP_BOTH = "Give both GPUs access with hipMemSetAccess."
NOT_NULL, WIDE_PITCH = "Pass a pointer that is not null.", "Pass a pitch of at least the width."
USE_OWNER = "Use a stream of the GPU that owns the memory."

NO_RELEASE = "no release that the emulator can fetch has it"
NO_COPY = "it is no fault of a copy, a fill or a type query"
NO_MEMORY = "it shows only when memory cannot be pinned"
IMPORTED = "it needs memory from another API"


class Quirk:
    # fmt: off
    OLD_TYPE_NUMBERS = Record(
        "to 5.7", [MISCLASSIFIED],
        "Memory types have other numbers, and managed memory may be reported as host",
        "Decodes by version, and trusts isManaged", "measured", "ROCm/clr@bb114d6c0 and ROCm/clr@84eae1f0a",
        avoided_by=[ENGINE, HEADER],
        witnesses=[W("managed", shape=QUERY, shows_on="to 5.6"),
                   W(scenario="number_device_memory")])
    PAGEABLE_QUERY_FAILS = Record(
        "to 5.7", [SIDE_EFFECT], "Querying pageable memory fails and leaves an error pending",
        "Reads the failure as pageable, and clears it", "measured", avoided_by=[ENGINE, HEADER],
        witnesses=[W(scenario="query_pageable")])
    XNACK_CLAIMS_EVERYTHING = Record(
        "to 5.6", [MISCLASSIFIED], "With XNACK on, every unknown address is reported as device memory",
        "Asks HSA about memory that has no bounds", "measured on 5.2", "ROCm/clr@ffa1deef2",
        avoided_by=[ENGINE, HEADER],
        witnesses=[W("pageable", shape=QUERY, needs="XNACK")])
    RANGE_SIZE_ZERO = Record(
        "5.5", [MISCLASSIFIED],
        "In 5.5.0, hipMemGetAddressRange gives the queried pointer and size 0, and leaks the allocation",
        "Never calls it, and asks for the range's start and size apart",
        "measured on a 5.5.0 built from source", "ROCm/hipamd@fc3e4cea", unwitnessed=NO_RELEASE)
    EXTERNAL_BASE_NULL = Record(
        "all", [MISCLASSIFIED], "An imported (Vulkan) buffer has a null base, as registered memory has",
        "Tells them apart by type", "measured", unwitnessed=IMPORTED)
    OWNER_MISREPORTED = Record(
        "all", [MISCLASSIFIED], "A __device__ variable or an imported buffer is reported as GPU 0's, and "
        "without peer access the query fails", "Asks HSA", "measured", unwitnessed=IMPORTED)
    PARTITIONS_LOOK_ALIKE = Record(
        "to 6.1", [MISCLASSIFIED], "The partitions of one card, as on an MI300, have the same PCI address",
        "Tells them apart by their order", "measured", "ROCm/clr@a1e0970d6", avoided_by=[ENGINE, HEADER],
        witnesses=[W(scenario="tell_partitions_apart", needs="partitions")])
    IPC_GPU_FORGOTTEN = Record(
        "to 6.0", [MISCLASSIFIED], "Memory from hipIpcOpenMemHandle is reported as GPU 0's. From 5.7 the "
        "query then attaches it again, through a dangling pointer", "Asks HSA first", "measured",
        "ROCm/clr@c398c7551", avoided_by=[ENGINE, HEADER],
        witnesses=[W("ipc", shape=QUERY, gpus=(1, 1, 1))])
    POOL_CHUNK_REPORTED = Record(
        "from 7.0", [CRASH, REFUSAL, MISCLASSIFIED], "Past a 32 MiB seam of a pool, an allocation is "
        "reported as its chunk and as GPU 0's, and a 2D or 3D copy that leaves the chunk fails",
        "Finds the allocation, and splits the copy", "measured on 7.2", avoided_by=EVERY_WAY,
        limits=[IN_NODES],
        if_left=CAPTURE_IT,
        witnesses=[W("pool", "pinned", strides=(POOL_CHUNK, 1), offset=POOL_CHUNK),
                   W("pool", "pinned", (1, 2, 4), "capture", "node", strides=(2 * POOL_CHUNK, POOL_CHUNK, 1),
                     offset=POOL_CHUNK)])
    UNMAPPED_TAKEN_FOR_PAGEABLE = Record(
        "from 6.2", [ACCEPTED, CRASH], "A copy takes virtual memory that is not mapped for pageable memory",
        "Asks HSA, and refuses it", "measured", avoided_by=EVERY_WAY,
        limits=[Limit(IN_C, "capture")],  # it may be mapped before the graph is launched
        if_left="Map the memory before it is used.",
        witnesses=[W("vmm", "pinned", unmapped=True),
                   W("vmm", "pinned", mode="capture", unmapped=True)])
    CALLS_ERASE_ERRORS = Record(
        "to 6.4", [SIDE_EFFECT], "Every call, even one that succeeds, replaces the pending error",
        "Leaves no error of its own; a pending one cannot be kept", "measured",
        witnesses=[W(scenario="pending_error")])
    DEFAULT_KIND_OFFSET = Record(
        "5.6 to 6.0", [WRONG, CRASH, REFUSAL],
        "2D and 3D copies with hipMemcpyDefault misplace bytes at an offset in pinned or managed memory",
        "Always passes an explicit kind", "measured, also in the _spt and driver-style calls and in graph "
        "nodes; hipMemcpy2DToArray from source; 8028d327e", "ROCm/clr@d3bfb55d7", avoided_by=EVERY_WAY,
        witnesses=[W("pinned", "device", offset=4, slack=8),
                   W("managed", "device", BOX, "stream", offset=4, slack=8),
                   W("registered", "device", form="driver-style", offset=4, slack=8),
                   W("pinned", "device", BOX, "capture", "node", offset=4, slack=8)])
    DEFAULT_KIND_OFFSET_TRIPLED = Record(
        "5.6", [WRONG, CRASH], "That fault triples the offset, where later releases double it",
        "Always passes an explicit kind", "measured on a 5.6.1 built from source", "ROCm/clr@56daa6c48",
        unwitnessed=NO_RELEASE, part_of="DEFAULT_KIND_OFFSET")
    PITCH_TRUNCATED = Record(
        "to 5.7", [WRONG, CRASH, REFUSAL], "Pitches and extents are cut to 32 bits",
        "Never passes a pitch of 2 GiB or more", "measured", "ROCm/HIP@cbf6c333a", avoided_by=EVERY_WAY,
        if_left="Pass a pitch between 0 and 2 GiB, or upgrade ROCm.",
        witnesses=[W("device", "pinned", strides=(2**32 + 64, 1))])
    POSITION_MISCHECKED = Record(
        "to 5.7", [ACCEPTED, CRASH, REFUSAL], "The bounds check of a 3D copy mishandles its position",
        "Adds positions to the pointers", "measured", "ROCm/clr@34d071c76", avoided_by=EVERY_WAY,
        witnesses=[W("pinned", "device", (1, 1, 1), variants="position", offset=1)])
    VOLUME_MISCHECKED = Record(
        "from 5.7", [REFUSAL], "A valid 3D copy fails when its last slice is partial",
        "Passes xsize 0, which skips the test", "measured; 22eae6ac9", avoided_by=EVERY_WAY,
        witnesses=[W("device", "device", (1, 1, 4), "stream", variants="xsize"),
                   W("device", "device", (1, 1, 4), "stream", "peer", "xsize", shows_on="from 7.1"),
                   W("device", "device", (1, 1, 4), "stream", "batch", shows_on="from 7.1")])
    OVERRUN_ACCEPTED = Record(
        "from 7.0", [ACCEPTED, CRASH], "A 2D or 3D copy from an interior pointer may run past its allocation",
        "Checks bounds itself", "measured; 7e152bb0f", avoided_by=EVERY_WAY,
        witnesses=[W("registered", "device", offset=32, slack=-1),
                   W("device", "device", BOX, "stream", "peer", offset=64, slack=-1),
                   W("device", "device", BOX, "stream", "batch", offset=64, slack=-1, shows_on="from 7.1")])
    EMPTY_COPY_REFUSED = Record(
        "5.5 to 6.0", [REFUSAL], "An empty 2D copy fails on null pointers or a zero pitch",
        "Makes no call for an empty copy", "measured, from 5.5", "ROCm/clr@6d6465cb9", avoided_by=EVERY_WAY,
        witnesses=[W("device", "pinned", (0, 4), null=True)])
    DEVICE_COPY_RETURNS_EARLY = Record(
        "from 5.6", [EARLY], "A blocking device-to-device copy returns before it is done",
        "Waits for the stream itself", "measured, from 5.6; dfefc9717", avoided_by=WAITING,
        on_cuda=EARLY, if_left="If the program relies on that wait, run with --strict.",
        witnesses=[W("device", "device", (8,)),
                   W("device", "device", (8,), form="driver-style")])
    PAGEABLE_UPLOAD_RETURNS_EARLY = Record(
        "", [EARLY], "A blocking upload from pageable memory returns before the bytes have arrived",
        "Waits for the stream itself", "seen on an NVIDIA H200", avoided_by=[ENGINE], on_cuda=EARLY,
        witnesses=[W("device", "pageable", (8,))])
    PAGEABLE_COPY_UNORDERED = Record(
        "to 5.4", [WRONG, EARLY], "2D copies with pageable memory do not wait for the stream",
        "Waits for the stream itself", "source only", "ROCm/clr@d29a2e545", unwitnessed="source only",
        if_left=BE_STRICT)
    PAGEABLE_SOURCE_READ_LATE = Record(
        "from 7.0", [EARLY], "An asynchronous 2D upload returns before it has read its pageable source",
        "Waits whenever pageable memory is involved", "measured on 7.2", avoided_by=WAITING,
        if_left=BE_STRICT,
        witnesses=[W("device", "pageable", mode="stream", variants="source_reused"),
                   W("device", "pageable", mode="stream", form="driver-style", variants="source_reused")])
    LEGACY_STREAM_CRASHES = Record(
        "to 6.2", [CRASH, REFUSAL], "Stream handle 1 (hipStreamLegacy) crashes or fails", "Passes 0",
        "measured", avoided_by=EVERY_WAY,
        witnesses=[W(scenario="legacy_stream")])
    STREAMS_UNCHECKED = Record(
        "all", [CRASH], "An asynchronous copy crashes on a handle that is no stream",
        "Asks hipGetStreamDeviceId first", "measured on 5.2, 6.4 and 7.2",
        avoided_by=[ENGINE, DROP_IN, HEADER], if_left="Pass a stream that has not been destroyed.",
        witnesses=[W(scenario="false_stream")])
    WRONG_GPU_RUNS_COPY = Record(
        "to 6.3", [WRONG, CRASH, REFUSAL],
        "A copy runs on the current GPU even if that cannot reach the memory",
        "Runs it on the owner; only linear copies cross GPUs", "measured", "ROCm/clr@41dc4545f",
        avoided_by=EVERY_WAY,
        witnesses=[W("device", "pinned", gpus=(0, 1, 0), needs="no peer access")])
    PAGEABLE_COPY_ON_WRONG_GPU = Record(
        "from 6.4", [CRASH], "A 2D or 3D copy with pageable memory runs on the current GPU even if that "
        "cannot reach the other side", "Runs it on the owner", "measured without peer access",
        avoided_by=EVERY_WAY, part_of="WRONG_GPU_RUNS_COPY",
        witnesses=[W("pageable", "device", gpus=(0, 0, 1), needs="no peer access")])
    PEER_STAGING_OVERRUNS = Record(
        "from 6.4", [WRONG, CRASH], "A 2D or 3D copy between GPUs that are no peers writes past HIP's own "
        "buffer, if its source lies more than 4 MiB into an allocation", "Only linear copies cross GPUs",
        "measured", avoided_by=EVERY_WAY, if_left=CAPTURE_IT,
        witnesses=[W("device", "device", src_offset=1 << 30,  # nearer, it may land in another buffer
                     gpus=(0, 1, 0), needs="no peer access")])
    UPLOAD_ON_WRONG_GPU = Record(
        "to 6.1", [CRASH], "A 1D upload from pinned or managed memory to GPU 0 runs on the current GPU, "
        "even if that has not been given access", "Runs it on the owner", "measured", "ROCm/clr@57a2d5b87",
        avoided_by=EVERY_WAY,
        witnesses=[W("device", "pinned", (8,), gpus=(1, 0, 0))])
    IPC_ATTACHED_AGAIN = Record(
        "from 5.7", [WRONG, CRASH], "A 2D or 3D copy of IPC memory that runs on another GPU than opened it "
        "attaches it again, through a dangling pointer", "Runs it on that GPU", "measured; 1a0c3e4dc",
        avoided_by=EVERY_WAY,
        witnesses=[W("ipc", gpus=(0, 1, 0))])
    IPC_LINEAR_COPY_CRASHES = Record(
        "to 5.7", [CRASH], "A 1D copy of IPC memory crashes unless the GPU that opened it is current",
        "Runs it on that GPU", "measured", avoided_by=EVERY_WAY,
        witnesses=[W("ipc", shape=(8,), gpus=(0, 1, 0))])
    IPC_PEER_COPY_CRASHES = Record(
        "5.7", [CRASH], "hipMemcpyPeer crashes if its destination is IPC memory", "Makes a plain copy",
        "measured", avoided_by=EVERY_WAY,
        witnesses=[W("ipc", "device", (8,), form="peer", gpus=(0, 0, 1))])
    PARTLY_REGISTERED_REFUSED = Record(
        "all", [CRASH, HANG, REFUSAL], "A copy that leaves a registered range fails, or if captured, crashes",
        "Splits it between adjacent registrations. Otherwise stages a host array, and refuses a bare address",
        "measured", avoided_by=EVERY_WAY, on_cuda=REFUSAL,
        limits=[Limit([DROP_IN, *IN_C], "partly_registered memory"),
                Limit(GUARDED, "node call", "from 6.0", Cover.REFUSED),
                IN_NODES],
        if_left="Register the whole buffer in one call.",
        witnesses=[W("registered_parts", "device", (64,)),
                   W("partly_registered", "device", (48,), offset=16),
                   W("registered_parts", "device", BOX, "capture", "node"),
                   W("registered_parts", "device", (1, 1, 8), "stream", "batch", shows_on="from 7.1")])
    VMM_COPIES_LOST = Record(
        "6.1", [WRONG], "Copies to VMM memory go to a hidden allocation",
        "None is possible: do not use VMM on 6.1", "measured",
        if_left="Do not use hipMemMap on this release, or upgrade ROCm.",
        advice="Do not use virtual memory (hipMemMap) on this release, or upgrade ROCm.",
        witnesses=[W(scenario="upload_to_virtual_memory", needs="emulator")])
    VMM_MAP_OVERFLOWS = Record(
        "6.2", [CRASH], "With several GPUs that are not all peers, hipMemMap overflows the heap",
        "None is possible: do not use VMM on such a machine",
        "measured on a 6.2.2 built from source; d52d16c8e", "ROCm/clr@fb2b87db5", unwitnessed=NO_RELEASE,
        advice="Do not use virtual memory (hipMemMap) on such a machine, or upgrade ROCm.")
    VMM_CHUNK_BOUNDS = Record(
        "from 6.2", [CRASH, REFUSAL], "A 2D or 3D copy across VMM chunks fails, or if captured, crashes",
        "Splits it at the chunks' seams", "measured", avoided_by=EVERY_WAY,
        limits=[IN_NODES], if_left=CAPTURE_IT,
        witnesses=[W("vmm_chunks", "pinned", mode="capture", strides=(PAST_A_CHUNK, 1)),
                   W("vmm_chunks", "pinned", strides=(PAST_A_CHUNK, 1)),
                   W("vmm_chunks", "pinned", (1, 2, 4), "capture", "node",
                     strides=(2 * PAST_A_CHUNK, PAST_A_CHUNK, 1)),
                   W("vmm_chunks", "device", (1, 2, 4), "stream", "peer",
                     strides=(2 * PAST_A_CHUNK, PAST_A_CHUNK, 1), shows_on="from 7.1")])
    VMM_COPY_ON_OTHER_GPU = Record(
        "from 6.2", [WRONG, CRASH],
        "A copy of VMM memory, and from 7.0 of a pool's, runs on the current GPU or on its owner, even if "
        "that has no mapping", "Runs it on a GPU that has one", "measured", avoided_by=EVERY_WAY,
        limits=[Limit(IN_C, "vmm_of_peer memory", cover=Cover.REFUSED)],
        if_left=MAP_BOTH,
        witnesses=[W("vmm", "pageable", gpus=(0, 1, 0), shows_on="to 7.1"),
                   W("pageable", "vmm", (8,), gpus=(0, 0, 1), shows_on="from 7.2"),
                   W("vmm_of_peer", "vmm_of_peer", gpus=(0, 1, 0))])
    VMM_FOLLOWS_OTHER_OPERAND = Record(
        "6.2 to 7.1", [CRASH],
        "A copy of VMM memory moves to the GPU that its other operand was allocated under",
        "Pairs it only with memory of its own GPU", "measured on 6.2 to 6.4", avoided_by=EVERY_WAY,
        limits=[Limit([STRICT], "capture", "from 6.4", Cover.REFUSED), Limit(IN_C, "capture"),
                Limit(IN_C, "two GPUs", cover=Cover.REFUSED)],
        if_left=MAP_BOTH,
        witnesses=[W("vmm", "pinned", (8,), gpus=(0, 0, 1)),
                   W("vmm", "pinned", (8,), "capture", gpus=(0, 0, 1), shows_on="to 6.3"),
                   W("vmm", "pinned", mode="capture", gpus=(1, 1, 0), shows_on="from 6.4"),
                   W("vmm", "vmm", (8,), gpus=(0, 0, 1))])
    VMM_BETWEEN_PEERS_CRASHES = Record(
        "from 7.2", [CRASH], "Once peer access is enabled, HIP no longer maps a peer's VMM memory for a copy",
        "Copies through a buffer", "measured on 7.2", avoided_by=[ENGINE, DROP_IN], if_left=MAP_BOTH,
        part_of="VMM_COPY_ON_OTHER_GPU",
        witnesses=[W("vmm", "vmm", (8,), variants="peer_access", gpus=(0, 1, 0))])
    ODD_PITCH_SLOW = Record(
        "to 7.14", [SLOW], "A host/device copy whose pitch is no multiple of 4 is one transfer a row",
        "Uses a kernel, sends it dense, or interleaves rows", "measured", unwitnessed="only slow")
    SHORT_ODD_PITCH_SLOW = Record(
        "from 7.15", [SLOW],
        "Up to 256 rows, a host/device copy whose pitch is no multiple of 4 is one transfer a row",
        "Uses a kernel, sends it dense, or interleaves rows", "source only", unwitnessed="only slow",
        part_of="ODD_PITCH_SLOW")
    PAGEABLE_SPAN_PINNED = Record(
        "all", [WRONG, CRASH], "A 2D or 3D copy of pageable memory pins its whole span. If that fails, 5.2 "
        "misplaces rows, and from 6.4 a download crashes", "Stages it, or makes only linear calls",
        "measured", unwitnessed=NO_MEMORY)
    UPLOAD_WITHOUT_MEMORY_ABORTS = Record(
        "6.3", [CRASH], "When nothing can be pinned, an upload from pageable memory aborts. Earlier "
        "releases abort only if two threads copy at once",
        "Raises an error; on other releases, makes one such copy at a time", "measured on 5.7 and 6.3",
        unwitnessed=NO_MEMORY)
    POOLS_LOOK_MAPPED = Record(
        "from 7.0", [MISCLASSIFIED],
        "Neighbouring hipMallocAsync allocations look like chunks of virtual memory",
        "Asks HSA whether each is a whole mapping", "measured on 7.2", unwitnessed=NO_COPY)
    HOST_COPY_CRASHES = Record(
        "6.0 to 6.1", [CRASH], "A host-to-host copy that is linear or has an odd pitch gives the CPU the "
        "device address of registered memory, or above 1 MiB of pageable memory. That is harmless with SVM",
        "Makes it a 2D copy whose pitch is a multiple of 4",
        "measured", avoided_by=EVERY_WAY, limits=[IN_NODES], if_left=CAPTURE_IT,
        witnesses=[W("registered", "pinned", (8,), needs="aliases"),
                   W("pageable", "pinned", (2**20 + 1,), src_offset=4, needs="aliases"),
                   W("registered", "pinned", (8,), "capture", "node", needs="aliases")])
    TALL_COPY_FAILS = Record(
        "all", [REFUSAL], "2D copies fail above about a million rows",
        "Merges dense rows and splits the rest", "users' reports only", unwitnessed="hardware only",
        if_left=CAPTURE_IT)
    HSA_MEMORY_MISREPORTED = Record(
        "all", [CRASH, REFUSAL, MISCLASSIFIED],
        "Memory allocated through HSA is reported as GPU 0's, and read by the CPU",
        "Asks HSA, and copies through a buffer on the owner", "measured", avoided_by=[ENGINE, DROP_IN],
        if_left="Allocate the memory through HIP.",
        witnesses=[W(scenario="download_from_hsa", needs="emulator")])
    HSA_MEMORY_UNKNOWN = Record(
        "to 5.4", [CRASH, MISCLASSIFIED], "Memory allocated through HSA is taken for pageable memory",
        "Asks HSA, and copies with hsa_memory_copy", "measured on 5.2", avoided_by=[ENGINE, HEADER],
        part_of="HSA_MEMORY_MISREPORTED",
        witnesses=[W(scenario="classify_hsa", needs="emulator")])
    PINNED_FREE_RACES = Record(
        "all", [CRASH], "With several GPUs, hipHostFree can free another thread's allocation",
        "With several GPUs, registers its staging memory and never calls hipHostFree", "measured",
        unwitnessed=NO_COPY)
    RESET_FREES_TWICE = Record(
        "all", [CRASH], "With one GPU, hipDeviceReset corrupts the heap if any memory is registered",
        "With one GPU, allocates its staging memory. Leave `pinned` blocks before a reset",
        "measured on 5.7, 6.0, 6.3 and 7.2", unwitnessed=NO_COPY,
        advice="Before a reset, leave every `memkind.pinned` block, and unregister any memory that you "
        "registered yourself.")
    STREAM_DESTROY_HANGS = Record(
        "to 5.2", [HANG], "hipStreamDestroy never returns once a memory pool holds a freed block",
        "Never destroys the stream on which it checked its kernels", "measured", unwitnessed=NO_COPY)
    STREAM_CREATE_CRASHES = Record(
        "from 7.0", [CRASH], "Making a stream crashes if its queue's memory cannot be pinned",
        "Checks its kernels on the copy's own stream, unless that is being captured", "measured on 7.2",
        unwitnessed=NO_MEMORY)
    UNALIGNED_MEMSET_OVERRUNS = Record(
        "to 5.2", [WRONG, CRASH], "A short hipMemset at an unaligned address overruns",
        "Makes it a 3D memset, or in a graph a copy", "measured", avoided_by=EVERY_WAY,
        limits=[REFUSED_IN_MEMSET_NODES], if_left=CAPTURE_IT,
        witnesses=[W("device", shape=(1, 1), form="memset", offset=1, slack=16),
                   W("device", shape=(1,), mode="capture", form="memset node", offset=1, slack=16)])
    MEMSET_FILLS_ONE_ROW = Record(
        "to 5.7", [WRONG], "A 2D or 3D memset of pinned memory fills only the first row of each slice",
        "Fills it row by row", "measured", "ROCm/clr@5447cf887", avoided_by=EVERY_WAY,
        limits=[REFUSED_IN_MEMSET_NODES], if_left=CAPTURE_IT,
        witnesses=[W("pinned", form="memset"),
                   W("pinned", mode="capture", form="memset node", slack=64)])
    MEMSET_FILLS_ONE_ROW_AGAIN = Record(
        "6.2 to 7.1", [WRONG],
        "A 2D or 3D memset of pinned memory again fills only the first row of each slice",
        "Fills it row by row", "measured on 6.2 to 6.4, and gone in 7.2; a9f05e22d", avoided_by=EVERY_WAY,
        part_of="MEMSET_FILLS_ONE_ROW", limits=[REFUSED_IN_MEMSET_NODES], if_left=CAPTURE_IT,
        witnesses=[W("pinned", form="memset"),
                   W("pinned", mode="capture", form="memset", slack=64),
                   W("pinned", mode="capture", form="memset node", slack=64)])
    MANAGED_MEMSET_FILLS_ONE_ROW = Record(
        "to 5.3", [WRONG], "A 2D or 3D memset of managed memory fills only the first row of each slice",
        "Fills it row by row", "measured on 5.2", avoided_by=EVERY_WAY, limits=[REFUSED_IN_MEMSET_NODES],
        if_left=CAPTURE_IT,
        witnesses=[W("managed", form="memset"),
                   W("managed", mode="capture", form="memset node", slack=64)])
    MEMSET_IGNORES_SLICE_PITCH = Record(
        "all", [WRONG, ACCEPTED], "A 3D memset whose pitch is its width ignores the gaps between slices",
        "Fills each slice as one row", "measured", avoided_by=EVERY_WAY,
        witnesses=[W("device", shape=BOX, form="memset", strides=(16, 4, 1))])
    MEMSET_OVERRUN_ACCEPTED = Record(
        "all", [ACCEPTED], "A 2D or 3D memset may run past its allocation", "Checks bounds itself",
        "measured", avoided_by=EVERY_WAY,
        witnesses=[W("device", form="memset", offset=32, slack=-1),
                   W("device", form="driver-style memset", offset=32, slack=-1, shows_on="from 7.1"),
                   W("device", mode="capture", form="memset node", offset=32, slack=-1)])
    MEMSET_NARROW_PITCH_ACCEPTED = Record(
        "all", [ACCEPTED], "A 3D memset accepts a pitch below its width", "Refuses it", "measured",
        avoided_by=EVERY_WAY, if_left=WIDE_PITCH,
        witnesses=[W("device", shape=BOX, form="memset", strides=(8, 2, 1), slack=64)])
    WIDE_MEMSET_OVERRUNS = Record(
        "from 5.3", [WRONG, CRASH],
        "A 2D memset of 16-bit or 32-bit items writes up to 15 items past each row",
        "Fills one row, and copies it", "measured; before 7.1 only nodes have such items",
        avoided_by=EVERY_WAY, limits=[Limit([DROP_IN, GUARD], "pitched memory"), REFUSED_IN_MEMSET_NODES],
        if_left="Make the node's width a multiple of 16 items, or the width given to hipMallocPitch.",
        witnesses=[W("device", mode="capture", form="memset node", variants="32_bit_items", slack=64),
                   W("pitched", mode="capture", form="memset node", variants="32_bit_items", strides=(512, 1),
                     slack=64),
                   W("device", form="driver-style memset", variants="16_bit_items", slack=64,
                     shows_on="from 7.1")])
    WIDE_MEMSET_UNALIGNED = Record(
        "all", [WRONG, CRASH], "A memset of 16-bit or 32-bit items aborts or misplaces them, unless its "
        "address and pitch are aligned", "Fills the ends as bytes", "measured", avoided_by=EVERY_WAY,
        limits=[REFUSED_IN_MEMSET_NODES], if_left="Align the address and the pitch to the item.",
        witnesses=[W("device", shape=(40,), form="driver-style memset", variants="32_bit_items", offset=1),
                   W("device", shape=(40,), mode="capture", form="memset node", variants="32_bit_items",
                     offset=1)])
    MEMSET_ON_WRONG_GPU = Record(
        "all", [CRASH], "A memset runs on the current GPU even if that cannot reach the memory",
        "Runs it on the owner", "measured", avoided_by=EVERY_WAY, if_left=USE_OWNER,
        limits=[Limit([ENGINE], "capture", cover=Cover.REFUSED), Limit([DROP_IN, *IN_C], "capture")],
        witnesses=[W("device", form="memset", gpus=(0, 1, 0)),
                   W("device", shape=(8,), mode="capture", form="memset", gpus=(0, 1, 0),
                     needs="no peer access", shows_on="to 6.1"),
                   W("vmm", mode="capture", form="memset", gpus=(0, 1, 0), slack=64, shows_on="from 6.2")])
    MEMSET_CHUNK_BOUNDS = Record(
        "from 6.2", [REFUSAL],
        "A memset across chunks of VMM memory or of a pool fails. From 6.4 a 1D one works",
        "Splits it at the chunks' seams", "measured", avoided_by=EVERY_WAY, limits=[IN_MEMSET_NODES],
        if_left=CAPTURE_IT,
        witnesses=[W("vmm_chunks", form="memset"),
                   W("vmm_chunks", mode="capture", form="memset node")])
    MEMSET_NODE_MISCHECKED = Record(
        "all", [CRASH, REFUSAL],
        "A memset in a graph fails if it is empty, or has no room to pad its last row",
        "Skips it, or splits it", "measured", avoided_by=EVERY_WAY, limits=[IN_MEMSET_NODES],
        if_left=CAPTURE_IT,
        witnesses=[W("device", shape=(0,), mode="capture", form="memset"),
                   W("device", shape=(0, 4), mode="capture", form="memset node"),
                   W("device", mode="capture", form="memset node", shows_on="from 5.6")])
    MEMSET_NODE_WRONG = Record(
        "to 5.2", [WRONG, CRASH], "A memset node of several rows takes its item's size for its value",
        "Captures 1D memsets; the guard refuses such a node", "measured; gone in 5.6",
        avoided_by=[ENGINE, HEADER], refused_by=GUARDED, if_left=CAPTURE_IT,
        witnesses=[W("device", mode="capture", form="memset node", slack=64)])
    MEMSET_UPDATE_REFUSED = Record(
        "from 5.6", [REFUSAL], "A graph with a 2D memset cannot be updated (error 910), nor can its node be "
        "set, unless the memory is from hipMallocPitch", "Fills one row, and copies it", "measured",
        avoided_by=EVERY_WAY,
        limits=[IN_MEMSET_NODES, Limit([HEADER], "graph update", "from 6.2"),
                Limit([DROP_IN, GUARD], versions="from 6.2"), Limit([STRICT], cover=Cover.PARTLY)],
        if_left="If the graph must be updated, use hipMallocPitch, or capture it under --strict.",
        witnesses=[W("device", mode="capture", form="memset", variants="graph_update", slack=64),
                   W("device", mode="capture", form="memset node", variants="set_params", slack=64)])
    CAPTURED_MEMSET_REFUSED = Record(
        "to 6.1", [REFUSAL], "Every captured 2D memset fails", "Fills one row, and copies it", "measured",
        "ROCm/clr@0be92b8f0", avoided_by=EVERY_WAY,
        witnesses=[W("device", mode="capture", form="memset", slack=64)])
    CAPTURED_MEMSET_LOST = Record(
        "to 6.1", [WRONG, ACCEPTED], "A captured 3D memset succeeds, and never runs",
        "Fills one row, and copies it", "measured", "ROCm/clr@12e0bdcd3", avoided_by=EVERY_WAY,
        if_left="Check its pointer, pitch and ysize.",
        witnesses=[W("device", shape=(1, 2, 4), mode="capture", form="memset", slack=64)])
    CAPTURED_MEMSET_SLICES_WRONG = Record(
        "6.2 to 6.3", [WRONG],
        "A captured 3D memset ignores the gaps between slices, or fills only the first",
        "Fills one slice, and copies it", "measured", avoided_by=EVERY_WAY,
        witnesses=[W("device", shape=BOX, mode="capture", form="memset", slack=64)])
    CAPTURED_MEMSET_LOSES_ITEM_SIZE = Record(
        "from 7.1", [WRONG],
        "A captured hipMemsetD2D16Async or hipMemsetD2D32Async repeats its value's low byte",
        "Fills one row, and copies it", "measured on 7.2", avoided_by=EVERY_WAY,
        witnesses=[W("device", shape=(2, 64), mode="capture", form="driver-style memset",
                     variants="32_bit_items", strides=(128, 1), slack=64)])
    PINNED_MEMSET_NODE_LOST = Record(
        "6.4", [WRONG], "A memset of pinned memory in a graph writes nothing at launch",
        "Captures a host function that fills it", "measured; gone in 7.2", avoided_by=EVERY_WAY,
        limits=[REFUSED_IN_MEMSET_NODES],
        if_left="Capture the call, or set DEBUG_CLR_GRAPH_PACKET_CAPTURE=0.",
        witnesses=[W("pinned", shape=(4,), mode="capture", form="memset"),
                   W("pinned", shape=(1, 4), mode="capture", form="memset node", slack=64)])
    PEER_COPY_IGNORES_STREAM = Record(
        "7.1 to 7.2", [WRONG, EARLY],
        "hipMemcpy3DPeerAsync runs on the null stream, not on the one it is given", "Makes a plain copy",
        "measured on 7.2; gone from AMD's development source", avoided_by=EVERY_WAY,
        witnesses=[W("device", "device", BOX, "stream", "peer")])
    PEER_COPY_UNORDERED = Record(
        "all", [WRONG], "hipMemcpyPeer and hipMemcpy3DPeer do not follow earlier work on both of their GPUs",
        "Joins the GPUs' null streams with events", "measured; AMD's fix is ROCm/rocm-systems#10229",
        avoided_by=EVERY_WAY,
        witnesses=[W("device", "device", (8,), form="peer", variants="earlier_work", gpus=(1, 1, 0))])
    PEER_COPY_NOT_CAPTURED = Record(
        "from 5.6", [WRONG],
        "A peer copy runs at once on a stream that is being captured, and is not in the graph",
        "Captures a plain copy", "measured from 5.7", avoided_by=EVERY_WAY, if_left=USE_OWNER,
        witnesses=[W("device", "device", (8,), "capture", "peer"),
                   W("device", "device", BOX, "capture", "peer", shows_on="from 7.1")])
    BATCH_NOT_CAPTURED = Record(
        "from 7.1", [WRONG],
        "A batch of copies runs at once on a stream that is being captured, and is not in the graph",
        "Captures plain copies", "measured on 7.2", avoided_by=EVERY_WAY,
        if_left="Capture the copies one at a time.",
        witnesses=[W("device", "pinned", BOX, "capture", "batch", slack=64, src_offset=64)])
    BATCH_SOURCE_READ_LATE = Record(
        "from 7.1", [EARLY], "hipMemcpy3DBatchAsync returns before it has read a source that is marked "
        "hipMemcpySrcAccessOrderDuringApiCall", "Waits for the stream", "measured on 7.2",
        avoided_by=[HEADER, *WAITING], if_left=BE_STRICT,
        witnesses=[W("device", "pinned", BOX, "stream", "batch", "source_reused", slack=64, src_offset=64)])
    CAPTURED_SYMBOL_UNCHECKED = Record(
        "all", [ACCEPTED, CRASH], "A copy to or from a symbol enters a graph with no check of its other side",
        "Checks that side itself", "measured", avoided_by=EVERY_WAY, if_left=NOT_NULL,
        witnesses=[W("pinned", "device", (8,), "capture", "symbol", slack=-1),
                   W("pinned", "device", (8,), "capture", "symbol", null=True, shows_on="to 6.4")])
    SYMBOL_NODE_REFUSED = Record(
        "to 5.2", [REFUSAL], "A node that copies to or from a symbol cannot be set, and may not be added",
        "Never calls it", "measured", avoided_by=[ENGINE, HEADER], if_left=CAPTURE_IT,
        witnesses=[W("device", "pinned", (8,), "capture", "symbol node", "set_params")])
    DRIVER_NODE_FAILS = Record(
        "6.1", [CRASH, REFUSAL], "hipDrvGraphAddMemcpyNode refuses most valid copies, and crashes on some",
        "Never calls it", "measured", "ROCm/clr@ea4f09e8c", avoided_by=[ENGINE, HEADER],
        if_left="Use hipGraphAddMemcpyNode, or upgrade ROCm.",
        witnesses=[W("device", "device", BOX, "capture", "driver-style node")])
    DRIVER_NODE_ACCEPTS_NULL = Record(
        "from 7.0", [ACCEPTED, CRASH],
        "hipDrvGraphAddMemcpyNode takes a null pointer of the unified type, and crashes",
        "The guard refuses it", "measured on 7.2", avoided_by=EVERY_WAY, if_left=NOT_NULL,
        witnesses=[W("device", "device", BOX, "capture", "driver-style node", null=True)])
    DRIVER_NODE_ACCEPTS_NARROW_PITCH = Record(
        "from 7.0", [ACCEPTED, CRASH], "hipDrvGraphAddMemcpyNode takes a narrow or a negative pitch",
        "The guard refuses it", "measured on 7.2", avoided_by=EVERY_WAY, if_left=WIDE_PITCH,
        witnesses=[W("device", "device", BOX, "capture", "driver-style node", strides=(8, 2, 1), slack=64)])
    HOST_NODE_REFUSED = Record(
        "all", [REFUSAL], "A 1D node refuses HostToHost between pageable and other host memory. Before 5.6 "
        "it can be added, but not set if just one side is pageable", "Never calls it",
        "measured", avoided_by=[HEADER], refused_by=[ENGINE], if_left=CAPTURE_IT,
        witnesses=[W("pinned", "pageable", (8,), "capture", "node", "set_params")])
    PAGEABLE_NODE_NOT_SET = Record(
        "5.6 to 6.0", [CRASH, REFUSAL], "Setting a 3D node crashes on pageable memory with the default kind, "
        "and fails between two pageable buffers", "The guard gives the explicit kind", "measured from 5.7",
        avoided_by=[HEADER], refused_by=[ENGINE, *GUARDED], if_left=CAPTURE_IT,
        witnesses=[W("device", "pageable", (1, 1, 4), "capture", "node", "set_params"),
                   W("pageable", "pageable", (1, 1, 4), "capture", "node", "set_params")])
    DRIVER_DOWNLOAD_MISPLACED = Record(
        "6.1", [WRONG, REFUSAL], "A driver-style 2D or 3D copy to pinned or managed memory that is labelled "
        "host goes to dstDevice, and fails if that is null", "The guard sets both pointers", "measured",
        "ROCm/clr@d511e5725", avoided_by=EVERY_WAY,
        witnesses=[W("pinned", "device", form="driver-style")])
    DRIVER_POINTERS_CONFUSED = Record(
        "to 5.4", [WRONG, REFUSAL],
        "A driver-style 2D or 3D copy to host memory may go to the pointer that its type does not select",
        "The guard sets both pointers", "measured on 5.2", "ROCm/hipamd@a80b99a4", avoided_by=EVERY_WAY,
        witnesses=[W("pinned", "device", form="driver-style")])
    CAPTURED_UNIFIED_IS_DEVICE = Record(
        "from 7.0", [WRONG, REFUSAL], "A captured hipMemcpyParam2DAsync takes the unified type for device "
        "memory, and then fails or never runs", "The guard gives the true types", "measured on 7.2",
        avoided_by=EVERY_WAY,
        witnesses=[W("device", "pinned", mode="capture", form="driver-style")])
    CAPTURED_DRIVER_PITCH_WRONG = Record(
        "to 6.1", [WRONG, ACCEPTED, CRASH, REFUSAL],
        "A captured hipMemcpyParam2DAsync uses the source's pitch for the destination",
        "The guard captures a plain 2D copy", "measured", "ROCm/clr@0be92b8f0", avoided_by=EVERY_WAY,
        if_left=WIDE_PITCH,
        witnesses=[W("device", "device", mode="capture", form="driver-style", strides=(16, 1))])
    DRIVER_3D_NOT_CAPTURED = Record(
        "all", [WRONG],
        "hipDrvMemcpy3DAsync runs at once on a stream that is being captured, and is not in the graph",
        "The guard captures a plain 3D copy", "measured", avoided_by=EVERY_WAY,
        if_left="Capture hipMemcpy3DAsync in its place.",
        witnesses=[W("device", "device", BOX, "capture", "driver-style")])
    CAPTURED_COPY_NEVER_RUNS = Record(
        "from 6.4", [WRONG], "A captured 2D DeviceToDevice copy of pinned or managed memory runs at "
        "instantiation, never at launch", "Labels that memory as host", "measured", avoided_by=EVERY_WAY,
        witnesses=[W("device", "managed", mode="capture", variants="managed_as_device")])
    CAPTURED_EMPTY_MISHANDLED = Record(
        "all", [CRASH, HANG, REFUSAL],
        "A captured empty copy is refused, crashes, or hangs the stream at launch",
        "Makes no call for an empty copy", "measured", avoided_by=EVERY_WAY,
        limits=[IN_NODES, Limit(GUARDED, "driver-style call")],
        if_left="Leave the empty copy out.",
        witnesses=[W("pinned", "pageable", (1, 0), "capture", shows_on="to 6.4"),
                   W("device", "pinned", (0,), "capture", shows_on="from 7.0"),
                   W("device", "pinned", (1, 0, 4), "capture", "node"),
                   W("device", "pinned", (0, 4), "capture", "driver-style", null=True)])
    CAPTURED_OVERRUN_CRASHES = Record(
        "6.0 to 6.4", [ACCEPTED, CRASH, HANG],
        "A 2D or 3D copy that runs past its allocation enters a graph, and crashes or hangs at launch",
        "Checks bounds itself", "measured; the node enqueues an uninitialised command", avoided_by=EVERY_WAY,
        witnesses=[W("registered", "device", mode="capture", offset=32, slack=-1)])
    CAPTURED_PAGEABLE_WRONG = Record(
        "all", [WRONG, CRASH, REFUSAL], "Captured copies of pageable memory ignore pitches, fail or crash",
        "Refuses to capture them", "measured", avoided_by=[DROP_IN, *IN_C], refused_by=[ENGINE],
        limits=[REFUSED_IN_NODES, Limit([DROP_IN, *IN_C], versions="to 5.2", cover=Cover.REFUSED)],
        if_left=CAPTURE_IT,
        witnesses=[W("pageable", mode="capture"),
                   W("pageable", shape=BOX, mode="capture", form="node")])
    CAPTURED_PAGEABLE_CRASHES = Record(
        "to 5.2", [CRASH, REFUSAL], "A graph fails or crashes on any copy between two pageable buffers",
        "Refuses to capture it", "measured", refused_by=[ENGINE], part_of="CAPTURED_PAGEABLE_WRONG",
        if_left="Pin one of the buffers, or upgrade ROCm.",
        witnesses=[W("pageable", shape=(8,), mode="capture")])
    CAPTURED_ON_OTHER_GPU = Record(
        "all", [CRASH], "A copy that is captured on another GPU's stream runs where it has no access",
        "Refuses to capture it; the header and the guard try another form of call", "measured",
        refused_by=[ENGINE], if_left=USE_OWNER, limits=[Limit([DROP_IN, *IN_C], "", "to 6.1", Cover.PARTLY)],
        witnesses=[W("device", "pinned", (8,), "capture", gpus=(1, 0, 0), shows_on="to 6.1"),
                   W("device", "pinned", (8,), "capture", gpus=(1, 0, 0), shows_on="to 6.1",
                     needs="no peer access"),
                   W("device", "pinned", (8,), "capture", gpus=(1, 0, 0), shows_on="from 6.4"),
                   W("pageable", "vmm", (8,), "capture", gpus=(0, 0, 1), shows_on="from 7.2"),
                   W("vmm", "vmm", (8,), "capture", gpus=(0, 1, 0), shows_on="6.2 to 6.4")])
    CAPTURED_ELSEWHERE_WRONG = Record(
        "all", [WRONG, EARLY, CRASH], "A 2D or 3D copy that is captured on another GPU's stream is lost "
        "between GPUs that are no peers, and from 6.4 is unordered with pinned memory",
        "Refuses to capture it; the header and the guard capture its rows where those are safe", "measured",
        refused_by=[ENGINE, STRICT], part_of="CAPTURED_ON_OTHER_GPU", if_left=USE_OWNER,
        limits=[Limit([DROP_IN, HEADER, GUARD], cover=Cover.PARTLY)],
        witnesses=[W("device", "device", mode="capture", gpus=(0, 1, 0), needs="no peer access"),
                   W("device", "pinned", mode="capture", gpus=(1, 0, 0), needs="no peer access",
                     shows_on="to 6.1"),
                   W("pageable", "vmm", mode="capture", gpus=(0, 0, 1), shows_on="6.2 to 6.3"),
                   W("device", "pinned", mode="capture", gpus=(1, 0, 0), shows_on="from 6.4"),
                   W("device", "pinned", mode="capture", variants="peer_access", gpus=(1, 0, 0),
                     shows_on="from 6.4")])
    CAPTURED_HOST_LINEAR = Record(
        "from 7.0", [CRASH, REFUSAL], "A captured 1D host-to-host copy fails or crashes at instantiation",
        "Captures it as a 2D copy", "measured on 7.2", avoided_by=EVERY_WAY, if_left=CAPTURE_IT,
        limits=[STRICT_IN_NODES, IN_NODES],
        witnesses=[W("pinned", "pinned", (8,), "capture", gpus=(0, 1, 0)),
                   W("pinned", "pinned", (8,), "capture", "node", gpus=(0, 1, 0))])
    CAPTURED_HOST_COPY_UNORDERED = Record(
        "from 6.4", [WRONG, EARLY], "A captured host-to-host copy of memory that was allocated under another "
        "GPU overtakes the graph's earlier nodes", "Uses a kernel; the header captures a host function",
        "measured", avoided_by=EVERY_WAY, if_left="Allocate the host memory under the graph's GPU.",
        limits=[STRICT_IN_NODES, IN_NODES],
        witnesses=[W("pinned", "pinned", mode="capture", variants="earlier_work", gpus=(1, 0, 0)),
                   W("pinned", "pinned", BOX, "capture", "node", "earlier_work", gpus=(1, 0, 0))])
    CAPTURED_HOST_LINEAR_UNORDERED = Record(
        "to 5.2", [WRONG],
        "On any GPU but the first, a captured 1D host-to-host copy overtakes the graph's earlier nodes",
        "Captures it as a 2D copy", "measured", avoided_by=EVERY_WAY, if_left=CAPTURE_IT,
        limits=[STRICT_IN_NODES, IN_NODES],
        witnesses=[W("pinned", "pinned", (8,), "capture", variants="earlier_work", gpus=(1, 1, 1)),
                   W("pinned", "pinned", (8,), "capture", "node", "earlier_work", gpus=(1, 1, 1))])
    LAUNCH_NOT_CAPTURED = Record(
        "to 5.2", [WRONG],
        "A module's kernel runs at once on a stream that is being captured, and is not in the graph",
        "Uses no kernel under capture", "measured", "ROCm/hipamd@91c222c3", unwitnessed=NO_COPY)
    PER_THREAD_LAUNCH_CRASHES = Record(
        "to 5.5", [CRASH], "A module's kernel crashes on the per-thread stream", "Uses no kernel there",
        "measured on 5.2; gone from 5.6's source", unwitnessed=NO_COPY)
    EVENTS_LEAVE_CACHES = Record(
        "5.3 to 5.5", [EARLY], "An event can be done while a kernel's writes to non-coherent host memory "
        "are still in the GPU's cache", "Makes its events with hipEventReleaseToSystem", "source only",
        unwitnessed="source only")
    EVENTS_KEEP_STREAMS = Record(
        "from 5.7", [CRASH, REFUSAL], "Waiting for an event follows a pointer to its stream, even a "
        "destroyed one, and fails if that is now being captured", "Polls with hipEventElapsedTime",
        "measured on 6.3 and 6.4", unwitnessed=NO_COPY)
    WAITS_REFUSED_BESIDE_CAPTURE = Record(
        "5.5 to 6.0", [REFUSAL],
        "Waiting for a stream fails while any other is captured, whatever the capture mode", "Polls an event",
        "measured, from 5.5", unwitnessed=NO_COPY)
    WAITS_INVALIDATE_CAPTURE = Record(
        "from 6.2", [REFUSAL, SIDE_EFFECT],
        "Blocking copies, waits and event queries invalidate a capture on another stream",
        "Uses asynchronous calls, and relaxes the capture mode to wait", "measured, from 6.2; 19b4660cb",
        avoided_by=[ENGINE, DROP_IN],
        witnesses=[W(scenario="copy_beside_capture")])
    # fmt: on
