"""What is known of the runtimes and GPUs. The checks only read it."""

from dataclasses import dataclass, field


@dataclass
class Gpu:
    name: str
    architecture: str
    pci: str
    ordinal: int
    """Its number in HIP_VISIBLE_DEVICES."""
    device: int | None = None
    """The runtime's number for it, unless it is hidden or unsupported."""
    memory_bytes: int | None = None
    peers: list[int] = field(default_factory=list)
    """The devices whose memory it can be given access to."""


@dataclass
class Library:
    """A HIP runtime, an HSA runtime or the CUDA driver."""

    platform: str
    path: str
    loaded: bool = False
    loaded_by: str | None = None
    package: str | None = None
    version: tuple[int, ...] = ()
    hsa_path: str | None = None
    load_error: str | None = None
    start_error: str | None = None
    comgr_error: str | None = None
    """Why ROCm's compiler library cannot be loaded, if HIP did not start."""
    gpus: list[Gpu] = field(default_factory=list)
    needs: dict[str, str] = field(default_factory=dict)
    """Environment variables without which a child cannot load it."""

    @property
    def visible_gpus(self) -> list[Gpu]:
        return sorted((gpu for gpu in self.gpus if gpu.device is not None), key=lambda gpu: gpu.device or 0)


@dataclass
class System:
    libraries: list[Library]
    runtime: Library | None
    """The one that memkind uses in this process, or would load."""
    environment: dict[str, str]

    @property
    def platform(self) -> str | None:
        return self.runtime.platform if self.runtime else None

    @property
    def gpus(self) -> list[Gpu]:
        return self.runtime.gpus if self.runtime else []

    @property
    def visible_gpus(self) -> list[Gpu]:
        return self.runtime.visible_gpus if self.runtime else []

    @property
    def emulated_release(self) -> str | None:
        return self.environment.get("MEMKIND_EMULATED_RELEASE")
