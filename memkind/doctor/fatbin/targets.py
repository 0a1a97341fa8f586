"""Target IDs, such as gfx90a:sramecc+:xnack-, and which GPU runs which."""

import re
from dataclasses import dataclass
from typing import Self

SPIRV = "amdgcnspirv"  # compiled for the GPU when it is loaded
FIRST_PORTABLE_HIP = (6, 4)  # the first to load generic and SPIR-V code

# As in HIP's hip_fatbin.cpp. gfx908 and gfx90a belong to no family.
_FAMILIES = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": ("gfx1010", "gfx1011", "gfx1012", "gfx1013"),
    "gfx10-3-generic": ("gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"),
    "gfx11-generic": ("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}

TARGET_ID = rf"(?:gfx[0-9a-f]+(?:-[0-9]+)?(?:-generic)?|{SPIRV})(?::[a-z]+[+-])*"
# The offload kind, the triple, and the environment, which may be empty or absent.
_BUNDLE_ENTRY = re.compile(rf"(?:hip|hipv4|hcc)-(?:amdgcn|spirv64)-amd-amdhsa-(?:[a-z]*-)?({TARGET_ID})")


@dataclass(frozen=True, order=True)
class Target:
    """Code that leaves a feature out runs with it on or off. A GPU leaves out those that it lacks."""

    processor: str
    features: tuple[str, ...] = ()

    @classmethod
    def parse(cls, target_id: str) -> Self:
        processor, *features = target_id.split(":")
        return cls(processor, tuple(sorted(features)))

    @classmethod
    def of_entry(cls, entry_id: str) -> Self | None:
        """The target of a bundle's entry, or None if HIP would not use that entry."""
        match = _BUNDLE_ENTRY.fullmatch(entry_id)
        return cls.parse(match[1]) if match else None

    def __str__(self) -> str:
        return ":".join((self.processor, *self.features))

    @property
    def is_portable(self) -> bool:
        return self.processor == SPIRV or self.processor.endswith("-generic")

    def runs_on(self, gpu: "Target", hip_version: tuple[int, ...]) -> bool:
        if self.is_portable and hip_version < FIRST_PORTABLE_HIP:
            return False
        processors = _FAMILIES.get(self.processor, (self.processor,))
        fits = self.processor == SPIRV or gpu.processor in processors
        return fits and set(self.features) <= set(gpu.features)


@dataclass(frozen=True)
class Bundle:
    """The kernels of one source file, compiled for several targets."""

    targets: frozenset[Target]
    first_hip: tuple[int, ...] = ()
    """The oldest HIP that can unpack it."""

    def runs_on(self, gpu: Target, hip_version: tuple[int, ...]) -> bool:
        return hip_version >= self.first_hip and any(code.runs_on(gpu, hip_version) for code in self.targets)
