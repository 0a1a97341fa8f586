"""The emulated hardware, and how its description reaches the agent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields

DEFAULT_ARCHITECTURE = "gfx90a"
MAX_GPUS = 16
GPUS_VARIABLE = "MEMKIND_EMULATED_GPUS"
SWITCHES_VARIABLE = "MEMKIND_EMULATED_SWITCHES"

_ARCHITECTURE = re.compile(r"gfx[0-9]{1,2}[0-9a-f]{2}")


@dataclass(frozen=True)
class Machine:
    """One host with some GPUs."""

    gpus: tuple[str, ...] = (DEFAULT_ARCHITECTURE,) * 2
    """The architecture of each GPU."""
    peer_access: bool = True
    """GPUs can be given access to each other's memory."""
    hmm: bool = True
    """The driver supports heterogeneous memory management. Without it, managed memory is pinned."""
    xnack: bool = False
    """GPUs retry page faults, so with HMM they reach pageable memory."""
    large_bar: bool = False
    """The CPU can read and write device memory."""
    hold: bool = False
    """Queued work waits until someone waits for it, as inside `control.held()`."""
    trace: bool = False
    """Each allocation, transfer and kernel is logged to stderr."""
    interpret: bool = False
    """HIP's own copy and fill kernels run as machine code too, and not as their quicker models."""
    svm: bool = False
    """Registered memory keeps its host address on the GPUs, as it does with most drivers. It needs `hmm`."""
    partitions: bool = False
    """The GPUs are partitions, eight to a card, whose PCI addresses differ only in the function digit."""

    def __post_init__(self) -> None:
        if not isinstance(self.gpus, tuple | list):
            raise TypeError(f"gpus={self.gpus!r} must be a sequence of architectures, like ('gfx90a',)")
        object.__setattr__(self, "gpus", tuple(self.gpus))
        if self.svm and not self.hmm:
            raise ValueError("svm needs hmm, since one part of the driver provides both")
        if len(self.gpus) > MAX_GPUS:
            raise ValueError(f"gpus has {len(self.gpus)} entries; give at most {MAX_GPUS}")
        for gpu in self.gpus:
            if not (isinstance(gpu, str) and _ARCHITECTURE.fullmatch(gpu)):
                raise ValueError(f"gpus has {gpu!r}; give architectures like gfx90a or gfx1100")


_SWITCHES = tuple(field.name for field in fields(Machine) if field.type is bool)


def to_environment(machine: Machine) -> dict[str, str]:
    return {
        GPUS_VARIABLE: ",".join(machine.gpus),
        SWITCHES_VARIABLE: ",".join(name for name in _SWITCHES if getattr(machine, name)),
    }


def from_environment(environment: Mapping[str, str]) -> Machine:
    gpus = tuple(filter(None, environment.get(GPUS_VARIABLE, "").split(",")))
    switched_on = environment.get(SWITCHES_VARIABLE, "").split(",")
    return Machine(gpus, **{name: name in switched_on for name in _SWITCHES})
