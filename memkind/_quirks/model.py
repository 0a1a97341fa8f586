"""What a record of a fault holds."""

import enum
import functools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

NEWEST_RUN = (7, 2)  # the newest HIP that memkind has ever run on
NEWEST_READ = (7, 18)  # the newest whose source was read; later versions count as this one
VERSION = re.compile(r"([0-9]{1,2})\.([0-9]{1,2})(\.[0-9]{1,9})?")  # as a user gives it


class Symptom(enum.Enum):
    """Worst first: silent faults, then those that end a process, then those that give an error."""

    WRONG_BYTES = "wrong bytes"
    MISSED_REFUSAL = "missed refusal"
    EARLY_RETURN = "early return"
    CRASH = "crash"
    HANG = "hang"
    FALSE_REFUSAL = "false refusal"
    MISCLASSIFICATION = "misclassification"
    SIDE_EFFECT = "side effect"
    SLOW = "slow"

    @property
    def fatal(self) -> bool:
        return self in (Symptom.CRASH, Symptom.HANG)


class Way(enum.Enum):
    """A way of using memkind."""

    ENGINE = "engine"
    DROP_IN = "drop-in"
    HEADER = "header"
    GUARD = "guard"
    STRICT_GUARD = "strict-guard"


class Cover(enum.Enum):
    """What becomes of a fault under one way. It remains if that way has no such call."""

    AVOIDED = "avoided"  # a valid call is right, and an invalid one gets an error
    REFUSED = "refused"  # a valid call gets an error, and no byte is written
    UNMEASURED = "unmeasured"
    PARTLY = "partly"  # it remains in some cases
    REMAINS = "remains"

    @property
    def is_safe(self) -> bool:
        return self in (Cover.AVOIDED, Cover.REFUSED)

    @classmethod
    def overall(cls, covers: Iterable["Cover"]) -> "Cover":
        seen = set(covers)
        if cls.REMAINS in seen and any(cover.is_safe or cover is cls.PARTLY for cover in seen):
            return cls.PARTLY
        return max(seen, key=list(cls).index, default=cls.UNMEASURED)


@functools.cache
def bounds(versions: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The first and last of "all", "to 5.7", "from 7.0", "5.6 to 6.0" or "6.1"."""
    named = [tuple(map(int, word.split("."))) for word in versions.split() if "." in word]
    first = (0, 0) if versions.startswith(("all", "to")) else named[0]
    return first, NEWEST_READ if versions.startswith(("all", "from")) else named[-1]


def is_among(version: tuple[int, ...], versions: str) -> bool:
    first, last = bounds(versions)
    return first <= min(version[:2], NEWEST_READ) <= last


class Witness(NamedTuple):
    """A small case that shows a fault. Words are those of the fuzzer's cases, and a memset has no `src`."""

    dst: str = ""
    src: str = "pageable"
    shape: tuple[int, ...] = (2, 4)  # with no axes, it is a query of `dst`
    mode: str = "blocking"
    form: str = "plain"
    variants: str = ""
    strides: tuple[int, ...] = ()  # the destination's; by default both sides have padded rows and slices
    offset: int = 0  # the destination's
    src_offset: int = 0
    slack: int = 0  # bytes of its allocation after the copy's last; below 0, an overrun
    null: bool = False  # a null pointer in its place
    unmapped: bool = False
    gpus: tuple[int, int, int] = (0, 0, 0)  # the current one, the destination's and the source's
    scenario: str = ""  # in place of all that, a function of fuzz/running/scenarios.py
    needs: str = ""  # of the machine: "no peer access", "XNACK", "aliases", "partitions" or "emulator"
    shows_on: str = "all"  # among the record's versions


class Limit(NamedTuple):
    """Where some ways do worse than a record otherwise says: in cases with a trait, or on some versions.

    PARTLY stands for cases that no trait sets apart, and REFUSED allows that some are avoided.
    """

    ways: Collection[Way]
    trait: str = ""
    versions: str = "all"
    cover: Cover = Cover.REMAINS

    @property
    def place(self) -> str:
        return f"{self.trait or 'any call'} {self.versions}".removesuffix(" all")


@dataclass(eq=False)
class Record:
    """All that is known of one fault. "Measured" means seen on the real runtime in the emulator."""

    versions: str  # empty if only CUDA has it
    effects: Sequence[Symptom]
    summary: str
    workaround: str
    evidence: str  # a bare commit is one of ROCm/clr
    fix: str = ""
    _: KW_ONLY
    witnesses: Sequence[Witness] = ()
    unwitnessed: str = ""  # why it has none
    avoided_by: Collection[Way] = ()
    refused_by: Collection[Way] = ()
    limits: Sequence[Limit] = ()
    advice: str = ""  # what a user must do, if no way is enough
    if_left: str = ""  # what the guard tells a user, where it leaves or refuses a call
    part_of: str = ""  # a fault of which this is a remnant, a return or a worse form
    on_cuda: Symptom | None = None  # how CUDA does the same, by design

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def affects(self, version: tuple[int, ...]) -> bool:
        return bool(self.versions and version) and is_among(version, self.versions)

    def witnesses_on(self, version: tuple[int, ...], features: Collection[str]) -> list[Witness]:
        """Those that show the fault on such a machine. If the version lacks it, those that must not."""
        possible = [witness for witness in self.witnesses if witness.needs in ("", *features)]
        return [one for one in possible if is_among(version, one.shows_on) or not self.affects(version)]

    def cover_of_case(self, way: Way, version: tuple[int, ...], traits: Collection[str]) -> Cover:
        for limit in self.limits:
            if way in limit.ways and is_among(version, limit.versions) and limit.trait in ("", *traits):
                return limit.cover
        if way in self.avoided_by or way in self.refused_by:
            return Cover.AVOIDED if way in self.avoided_by else Cover.REFUSED
        return Cover.REMAINS if self.witnesses else Cover.UNMEASURED

    def cover(self, way: Way, version: tuple[int, ...] = ()) -> Cover:
        """Over all cases, and without a `version`, over all versions."""
        edges = (edge for limit in self.limits for edge in bounds(limit.versions) if self.affects(edge))
        versions = [version] if version else [*bounds(self.versions or "all"), *edges]
        traits = ["", *(limit.trait for limit in self.limits)]
        return Cover.overall(self.cover_of_case(way, one, [trait]) for one in versions for trait in traits)
