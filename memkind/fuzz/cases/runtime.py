"""What a runtime and its machine offer, which decides the cases that can be made there."""

from dataclasses import dataclass

from memkind._driver import Memory
from memkind._quirks import Record, quirks_for
from memkind._text import counted, dotted


@dataclass(frozen=True)
class Runtime:
    platform: str
    version: tuple[int, ...]
    gpus: int
    emulated: bool
    unavailable: dict[Memory, str]
    missing_calls: tuple[str, ...] = ()
    unknown_calls: tuple[str, ...] = ()  # copies and fills that it exports, and the fuzzer cannot make
    features: tuple[str, ...] = ()  # of those that a witness may need

    @property
    def memories(self) -> list[Memory]:
        return [memory for memory in Memory if memory not in self.unavailable]

    @property
    def quirks(self) -> list[Record]:
        return quirks_for(self.version, self.platform)

    def __str__(self) -> str:
        gpus = counted(self.gpus, "emulated GPU" if self.emulated else "GPU")
        return f"{self.platform.upper()} {dotted(self.version)}, {gpus}"
