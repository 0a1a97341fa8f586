"""A runtime's calls, with every kind of memory that it offers."""

import functools

from .calls import Calls, DriverError, Graph, Kind, Pitched
from .memory import Block, Memory, allocate

__all__ = ["Driver", "DriverError", "Graph", "Kind", "Pitched"]

_PROBE_BYTES = 4096


class Driver(Calls):
    def allocate(self, memory: Memory, nbytes: int, device: int = 0) -> Block:
        """Allocate with `device` current. The contents are undefined."""
        return allocate(self, memory, nbytes, device)

    def memories(self) -> tuple[Memory, ...]:
        """The kinds of memory that work on this runtime."""
        return tuple(memory for memory in Memory if memory not in self.unavailable)

    @functools.cached_property
    def unavailable(self) -> dict[Memory, str]:
        """The other kinds, each with the reason."""
        reasons = self.unsupported() | self.harmful()
        probed = {memory: self.probe(memory) for memory in Memory if memory not in reasons}
        return reasons | {memory: reason for memory, reason in probed.items() if reason}

    def probe(self, memory: Memory, rounds: int = 1) -> str:
        """Why the runtime refuses to allocate and free it, if it does."""
        try:
            for _ in range(rounds):
                self.allocate(memory, _PROBE_BYTES).free()
        except DriverError as error:
            return str(error)
        return ""

    def features(self) -> list[str]:
        """What a witness may need of the machine."""
        return []

    def unsupported(self) -> dict[Memory, str]:
        """The kinds that may seem to work, but do not."""
        return {} if self.peer_of(0) else {Memory.VMM_OF_PEER: "GPU 0 has no peer"}

    def harmful(self) -> dict[Memory, str]:
        """The kinds that are known to damage the process that allocates them."""
        return {}
