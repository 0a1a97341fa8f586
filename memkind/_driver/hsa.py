"""Allocates through HSA, the layer below HIP, as OpenMP offload does. HIP does not know such memory."""

from ctypes import CDLL, CFUNCTYPE, byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from .calls import DriverError

# How to list each, and the attribute that sorts them: an agent's type, and a pool's segment.
_AGENTS = "hsa_iterate_agents", "hsa_agent_get_info", 17
_POOLS = "hsa_amd_agent_iterate_memory_pools", "hsa_amd_memory_pool_get_info", 0
_CPU, _GPU, _GLOBAL_SEGMENT = 0, 1, 0


def _call(hsa: CDLL, function: str, *arguments: object) -> None:
    if status := getattr(hsa, function)(*arguments):
        raise DriverError(function, status)


def _select(hsa: CDLL, among: tuple[str, str, int], wanted: int, *owner: c_uint64) -> list[c_uint64]:
    (iterate, describe, attribute), found = among, []

    def visit(handle: int, _: object) -> int:
        value = c_uint32()
        status: int = getattr(hsa, describe)(c_uint64(handle), attribute, byref(value))
        if value.value == wanted:
            found.append(c_uint64(handle))
        return status

    _call(hsa, iterate, *owner, CFUNCTYPE(c_int, c_uint64, c_void_p)(visit), None)
    return found


def allocate(hsa: CDLL, nbytes: int, device: int | None) -> int:
    """Memory of a GPU's pool, or with `device` None, of the host's."""
    agent = _select(hsa, _AGENTS, _CPU if device is None else _GPU)[device or 0]
    pool, address = _select(hsa, _POOLS, _GLOBAL_SEGMENT, agent)[0], c_uint64()
    _call(hsa, "hsa_amd_memory_pool_allocate", pool, c_size_t(nbytes), 0, byref(address))
    return address.value


def free(hsa: CDLL, address: int) -> None:
    _call(hsa, "hsa_amd_memory_pool_free", c_void_p(address))
