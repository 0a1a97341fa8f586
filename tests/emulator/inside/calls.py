"""HIP and HSA through ctypes, with nothing of memkind's in between."""

import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT = range(5)
OUT_OF_MEMORY, NOT_READY = 2, 600
NON_BLOCKING = 1
PAGE = 4096
RELEASE = os.environ["MEMKIND_EMULATED_RELEASE"]


class Library:
    """`library.name(...)` must succeed. Python integers are passed as 64 bits."""

    def __init__(self, path):
        self.handle = ctypes.CDLL(str(path))

    def status(self, name, *arguments):
        return self.handle[name](*(c_uint64(a) if isinstance(a, int) else a for a in arguments))

    def __getattr__(self, name):
        def call(*arguments):
            status = self.status(name, *arguments)
            assert status == 0, f"{name} returned {status}"

        return call

    def new(self, name, *arguments):
        """The result of a call that returns it through its first argument."""
        result = c_uint64()
        getattr(self, name)(byref(result), *arguments)
        return result.value

    def get(self, name, *arguments):
        """The result of a call that returns it through its last argument."""
        result = c_uint64()
        getattr(self, name)(*arguments, byref(result))
        return result.value


hip = Library(os.environ["MEMKIND_HIP_LIBRARY"])
hsa = Library("libhsa-runtime64.so.1")
_kept = []


def device(size, gpu=0):
    hip.hipSetDevice(gpu)
    address = hip.new("hipMalloc", size)
    hip.hipSetDevice(0)
    return address


def pinned(size):
    return hip.new("hipHostMalloc", size, 0)


def managed(size):
    return hip.new("hipMallocManaged", size, 1)


def pageable(size):
    _kept.append(ctypes.create_string_buffer(size + 2 * PAGE))
    return -(-ctypes.addressof(_kept[-1]) // PAGE) * PAGE


def registered(size):
    address = pageable(size)
    hip.hipHostRegister(address, size, 0)
    return address


def stream():
    return hip.new("hipStreamCreateWithFlags", NON_BLOCKING)


def mapped(size, chunks=1):
    """Virtual memory on GPU 0, made of equal chunks."""
    pinned_type, on_device, read_write = 1, 1, 3
    properties = (c_int * 16)(pinned_type, 0, on_device, 0)
    address, chunk = hip.new("hipMemAddressReserve", size, 0, 0, 0), size // chunks
    for start in range(address, address + size, chunk):
        hip.hipMemMap(start, chunk, 0, hip.new("hipMemCreate", chunk, properties, 0), 0)
        hip.hipMemSetAccess(start, chunk, (c_int * 3)(on_device, 0, read_write), 1)
    return address


def _listed(name, *arguments):
    handles = []
    visit = ctypes.CFUNCTYPE(c_int, c_uint64, c_uint64)(lambda handle, _: handles.append(handle) or 0)
    getattr(hsa, name)(*arguments, visit, 0)
    return handles


def agents():
    """The CPU, then the GPUs."""
    hsa.hsa_init()
    return _listed("hsa_iterate_agents")


def pools(agent):
    return _listed("hsa_amd_agent_iterate_memory_pools", agent)


def hsa_allocate(agent, size):
    return hsa.get("hsa_amd_memory_pool_allocate", pools(agent)[0], size, 0)


def allow(agent, address):
    hsa.hsa_amd_agents_allow_access(1, byref(c_uint64(agent)), 0, address)


def dma(gpu, destination, source, size):
    """Has one GPU's copy engine copy, and waits."""
    equal, for_ever = 0, 2**64 - 1
    done = hsa.get("hsa_signal_create", 1, 0, 0)
    hsa.hsa_amd_memory_async_copy(destination, gpu, source, gpu, size, 0, 0, done)
    hsa.hsa_signal_wait_scacquire(done, equal, 0, for_ever, 0)


class PointerInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("type", c_uint32),
        ("agent_base", c_uint64),
        ("host_base", c_uint64),
        ("size", c_size_t),
        ("user_data", c_uint64),
        ("owner", c_uint64),
    )


def pointer_info(address, library=hsa):
    """What HSA knows of an address, and the agents that can reach it."""
    info, count, listed = PointerInfo(ctypes.sizeof(PointerInfo)), c_uint32(), ctypes.POINTER(c_uint64)()
    library.hsa_amd_pointer_info(address, byref(info), ctypes.CDLL(None).malloc, byref(count), byref(listed))
    return info, listed[: count.value] if listed else []


KERNEL_PRELUDE = """
#define KERNEL extern "C" __attribute__((global)) void
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
"""


def kernel(source, name="test"):
    """Compiles HIP source for GPU 0. The result launches it with 64-bit arguments, on the null stream."""
    from memkind._core import kernels

    hip.hipMemset(device(PAGE), 0, PAGE)  # so that HIP has loaded its compiler
    path = os.environ["MEMKIND_HIP_LIBRARY"]
    compiler = kernels.Comgr(kernels.comgr_beside(path))
    image = compiler.build((KERNEL_PRELUDE + source).encode(), kernels.architecture(path, 0))
    _kept.append(image)
    function = hip.new("hipModuleGetFunction", hip.new("hipModuleLoadData", image), name.encode())

    def launch(*arguments, groups=(1, 1, 1), lanes=(1, 1, 1), stream=0):
        values = [c_uint64(argument) for argument in arguments]
        places = (c_uint64 * len(values))(*map(ctypes.addressof, values))
        hip.hipModuleLaunchKernel(function, *groups, *lanes, 0, stream, places, 0)

    return launch
