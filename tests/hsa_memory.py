"""Allocates through HSA directly, as OpenMP offload does. For emulated processes."""

import numpy as np

from memkind._driver import hsa
from memkind.emulator import control


class HsaBlock:
    """Memory of a GPU's pool, or with `device` None, of the host's."""

    def __init__(self, library, nbytes, device):
        self._library, self.nbytes = library, nbytes
        self.address = hsa.allocate(library, nbytes, device)

    def read(self):
        return np.frombuffer(control.read(self.address, self.nbytes), np.uint8)

    def write(self, data):
        control.write(self.address, data)

    def free(self):
        hsa.free(self._library, self.address)
