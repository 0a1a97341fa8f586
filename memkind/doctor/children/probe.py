"""Loads one runtime, and describes it and its GPUs."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import asdict

from memkind._core.errors import KernelError, NoRuntimeError
from memkind._core.kernels import comgr_beside
from memkind._core.runtimes import loaded_libraries, loader
from memkind._quirks import decode_version
from memkind.doctor.children import answer
from memkind.doctor.model import Gpu, Library

_TEXT_BYTES = 256
_CUDA_MAJOR, _CUDA_MINOR = 1000, 10
_COMPUTE_CAPABILITY = (75, 76)
_AGENT_DEVICE_TYPE, _AGENT_ISA = 17, 19
_AGENT_PCI_LOCATION, _AGENT_PRODUCT_NAME, _AGENT_PCI_DOMAIN = 0xA006, 0xA009, 0xA00F
_DEVICE_TYPE_GPU = 1
_ISA_NAME = 1
_VISITOR = ctypes.CFUNCTYPE(c_int, c_uint64, c_void_p)


class _Api:
    """Calls that answer through a pointer. What a failed call did not write reads as zero or empty."""

    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)

    def number(self, function: str, *arguments: int) -> int:
        value = c_size_t()
        self.library[function](byref(value), *arguments)
        return value.value

    def text(self, function: str, device: int) -> str:
        text = ctypes.create_string_buffer(_TEXT_BYTES)
        self.library[function](text, len(text) - 1, device)
        return text.value.decode(errors="replace")

    def peers(self, function: str, device: int, count: int) -> list[int]:
        return [other for other in range(count) if other != device and self.number(function, device, other)]


def _hsa_gpus(hsa: ctypes.CDLL) -> Iterator[Gpu]:
    """HSA sees the GPUs that HIP hides, and HIP_VISIBLE_DEVICES counts in its order."""

    def info(function: str, handle: int, attribute: int) -> bytes:
        value = ctypes.create_string_buffer(_TEXT_BYTES)
        hsa[function](c_uint64(handle), attribute, value)
        return value.raw

    def number(agent: int, attribute: int, kind: type[c_uint32 | c_uint64] = c_uint32) -> int:
        return kind.from_buffer_copy(info("hsa_agent_get_info", agent, attribute)).value

    def text(function: str, handle: int, attribute: int) -> str:
        return info(function, handle, attribute).partition(b"\0")[0].decode(errors="replace")

    def visit(agent: int, _: object) -> int:
        if number(agent, _AGENT_DEVICE_TYPE) == _DEVICE_TYPE_GPU:
            agents.append(agent)
        return 0

    agents: list[int] = []
    if hsa.hsa_init() == 0:
        hsa.hsa_iterate_agents(_VISITOR(visit), None)
    for ordinal, agent in enumerate(agents):
        isa = text("hsa_isa_get_info_alt", number(agent, _AGENT_ISA, c_uint64), _ISA_NAME)
        domain, location = number(agent, _AGENT_PCI_DOMAIN), number(agent, _AGENT_PCI_LOCATION)
        pci = f"{domain:04x}:{location >> 8 & 0xFF:02x}:{location >> 3 & 0x1F:02x}.{location & 7}"
        yield Gpu(
            text("hsa_agent_get_info", agent, _AGENT_PRODUCT_NAME), isa.rpartition("--")[2], pci, ordinal
        )


def _describe_hip(runtime: Library) -> None:
    hip, count = _Api(runtime.path), c_int()
    runtime.version = decode_version(hip.number("hipRuntimeGetVersion"))
    if status := hip.library.hipGetDeviceCount(byref(count)):
        hip.library.hipGetErrorName.restype = c_char_p
        runtime.start_error = hip.library.hipGetErrorName(status).decode()
        try:
            ctypes.CDLL(comgr_beside(runtime.path))
        except (KernelError, OSError) as error:
            runtime.comgr_error = str(error)
    hsa_paths = [path for path in loaded_libraries() if "hsa-runtime64" in os.path.basename(path)]
    if hsa_paths:
        runtime.hsa_path = os.path.realpath(hsa_paths[-1])  # any earlier one was preloaded
        runtime.gpus = list(_hsa_gpus(ctypes.CDLL(hsa_paths[-1])))
    for device in range(count.value):
        pci = hip.text("hipDeviceGetPCIBusId", device).lower()
        # Partitions of one card differ in the last digit, which old releases always give as 0.
        on_card = [gpu for gpu in runtime.gpus if gpu.device is None and gpu.pci[:-1] == pci[:-1]]
        if not on_card:
            on_card = [Gpu(hip.text("hipDeviceGetName", device), "unknown", pci, device)]
            runtime.gpus += on_card
        gpu = min(on_card, key=lambda gpu: gpu.pci != pci)
        gpu.device = device
        gpu.memory_bytes = hip.number("hipDeviceTotalMem", device)
        gpu.peers = hip.peers("hipDeviceCanAccessPeer", device, count.value)


def _describe_cuda(runtime: Library) -> None:
    cuda = _Api(runtime.path)
    major, rest = divmod(cuda.number("cuDriverGetVersion"), _CUDA_MAJOR)
    runtime.version = (major, rest // _CUDA_MINOR)
    if status := cuda.library.cuInit(0):
        name = c_char_p()
        cuda.library.cuGetErrorName(status, byref(name))
        runtime.start_error = name.value.decode() if name.value else f"error {status}"
        return
    count = cuda.number("cuDeviceGetCount")
    for device in range(count):
        major, minor = (cuda.number("cuDeviceGetAttribute", part, device) for part in _COMPUTE_CAPABILITY)
        gpu = Gpu(
            name=cuda.text("cuDeviceGetName", device),
            architecture=f"sm_{major}{minor}",
            pci=cuda.text("cuDeviceGetPCIBusId", device).lower(),
            ordinal=device,
            device=device,
            memory_bytes=cuda.number("cuDeviceTotalMem_v2", device),
            peers=cuda.peers("cuDeviceCanAccessPeer", device, count),
        )
        runtime.gpus.append(gpu)


def describe(platform: str, candidates: list[str]) -> dict[str, object]:
    """The fields of a Library, for the first candidate that loads."""
    try:
        runtime = Library(platform, os.path.realpath(loader.load(platform, candidates)))
    except NoRuntimeError as error:
        reason = str(error).strip().removeprefix(f"{candidates[0]}: ")
        return asdict(Library(platform, candidates[0], load_error=reason))
    (_describe_hip if platform == "hip" else _describe_cuda)(runtime)
    return asdict(runtime)


if __name__ == "__main__":
    answer(describe)
