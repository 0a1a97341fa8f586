"""Allocates through HSA directly, as OpenMP offload does. For emulated processes."""

import ctypes
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np

from memkind.emulator import control

_VISITOR = ctypes.CFUNCTYPE(ctypes.c_int, c_uint64, c_void_p)
_AGENT_DEVICE_TYPE, _POOL_SEGMENT, _GLOBAL_SEGMENT, _GPU = 17, 0, 0, 1


def _handles(iterate, *arguments):
    found = []
    assert iterate(*arguments, _VISITOR(lambda handle, _: found.append(handle) or 0), None) == 0
    return found


def _info(get, handle, attribute):
    value = c_uint32()
    assert get(c_uint64(handle), attribute, byref(value)) == 0
    return value.value


class HsaBlock:
    """Memory of a GPU's pool, or with `device` None, of the host's."""

    def __init__(self, hsa, nbytes, device):
        self._hsa, self.nbytes = hsa, nbytes
        agents = _handles(hsa.hsa_iterate_agents)
        gpus = [agent for agent in agents if _info(hsa.hsa_agent_get_info, agent, _AGENT_DEVICE_TYPE) == _GPU]
        agent = next(agent for agent in agents if agent not in gpus) if device is None else gpus[device]
        pool = next(
            pool
            for pool in _handles(hsa.hsa_amd_agent_iterate_memory_pools, c_uint64(agent))
            if _info(hsa.hsa_amd_memory_pool_get_info, pool, _POOL_SEGMENT) == _GLOBAL_SEGMENT
        )
        address = c_void_p()
        assert hsa.hsa_amd_memory_pool_allocate(c_uint64(pool), c_size_t(nbytes), 0, byref(address)) == 0
        self.address = address.value

    def read(self):
        return np.frombuffer(control.read(self.address, self.nbytes), np.uint8)

    def write(self, data):
        control.write(self.address, data)

    def free(self):
        assert self._hsa.hsa_amd_memory_pool_free(c_void_p(self.address)) == 0
