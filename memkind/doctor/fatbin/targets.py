"""Target IDs, such as gfx90a:sramecc+:xnack-, and which GPU runs which."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from memkind.doctor.fatbin import processors
from memkind.doctor.fatbin.processors import FAMILIES, SPIRV

FIRST_PORTABLE_HIP = (6, 4)  # the first to load generic and SPIR-V code
# A lower bound: 5.2 to 7.2 were measured to fail, and the LLVM of ROCm 10.0 (HIP 7.15) lacks the triple.
# 6.4.3 does load such a bundle if it is compressed, but the doctor advises a rebuild there too.
FIRST_AMDGPU_TRIPLE_HIP = (7, 16)

# The triple; its environment, which may be empty or absent; the processor, which amdgpu9.08 makes optional.
_ISA_NAME = re.compile(
    r"(?:amdgcn|spirv64|amdgpu(?P<subarch>[0-9][0-9a-z.]*)?)-amd-amdhsa"
    r"(?:-[a-z]*)??(?:-(?P<name>gfx[^:]*|amdgcnspirv|generic|))?(?P<features>(?::(?:sramecc|xnack)[+-])*)"
)
_HIP_KINDS = ("hip", "hipv4", "hcc")
_NOT_FOR_HIP_ON_AMD = re.compile(r"(host|openmp|cuda|sycl)-|hip(v4)?-nvptx")


@dataclass(frozen=True, order=True)
class Target:
    """Code that leaves a feature out runs with it on or off. A GPU leaves out those that it lacks."""

    processor: str
    features: tuple[str, ...] = ()
    amdgpu_entry: bool = False
    """Whether a bundle lists it under the amdgpu triple. A code object's own note makes no difference."""

    @classmethod
    def parse(cls, target_id: str) -> Self:
        processor, *features = target_id.split(":")
        return cls(processor, tuple(sorted(features)))

    @classmethod
    def of_isa(cls, isa_name: str) -> Self | None:
        """The target of a name such as amdgcn-amd-amdhsa--gfx90a:xnack-, or None if it cannot be read."""
        match = _ISA_NAME.fullmatch(isa_name)
        if match and (processor := processors.named(match["subarch"] or "", match["name"] or "")):
            return cls.parse(processor + match["features"])
        return None

    @classmethod
    def of_entry(cls, entry_id: str) -> Self | None:
        """The target of a bundle's entry, or None if that is not HIP's or cannot be read."""
        kind, _, isa_name = entry_id.partition("-")
        if kind in _HIP_KINDS and (target := cls.of_isa(isa_name)):
            return replace(target, amdgpu_entry=isa_name.startswith("amdgpu"))
        return None

    def __str__(self) -> str:
        return ":".join((self.processor, *self.features))

    @property
    def is_portable(self) -> bool:
        return self.processor == SPIRV or self.processor.endswith("-generic")

    def runs_on(self, gpu: "Target", hip_version: tuple[int, ...]) -> bool:
        if self.is_portable and hip_version < FIRST_PORTABLE_HIP:
            return False
        if self.amdgpu_entry and hip_version < FIRST_AMDGPU_TRIPLE_HIP:
            return False
        members = FAMILIES.get(self.processor, (self.processor,))
        fits = self.processor == SPIRV or gpu.processor in members
        return fits and set(self.features) <= set(gpu.features)


@dataclass(frozen=True)
class Bundle:
    """The kernels of one source file, compiled for several targets."""

    targets: frozenset[Target]
    first_hip: tuple[int, ...] = ()
    """The oldest HIP that can unpack it."""
    unreadable: frozenset[str] = frozenset()
    """The IDs of code whose target is unknown, escaped for printing."""

    @classmethod
    def of_entries(cls, entry_ids: Iterable[str], first_hip: tuple[int, ...] = ()) -> Self:
        found = {each: Target.of_entry(each) for each in entry_ids if not _NOT_FOR_HIP_ON_AMD.match(each)}
        unreadable = frozenset(escaped(each) for each, target in found.items() if not target)
        return cls(frozenset(filter(None, found.values())), first_hip, unreadable)

    @classmethod
    def of_code_object(cls, isa_name: str) -> Self:
        if target := Target.of_isa(isa_name):
            return cls(frozenset({target}))
        return cls(frozenset(), unreadable=frozenset({escaped(isa_name)}))

    def runs_on(self, gpu: Target, hip_version: tuple[int, ...]) -> bool:
        return hip_version >= self.first_hip and any(code.runs_on(gpu, hip_version) for code in self.targets)

    def may_run_on(self, gpu: Target, hip_version: tuple[int, ...]) -> bool:
        return bool(self.unreadable) or self.runs_on(gpu, hip_version)


def escaped(text: str) -> str:
    """An ID from a file, as printable ASCII."""
    return text.encode("unicode_escape").decode()
