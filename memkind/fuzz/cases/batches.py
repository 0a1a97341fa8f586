"""Cases of many copies in one call, as `copy_blocks` and `copy_many` make them."""

import enum
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from memkind import View
from memkind.fuzz.cases import Copy, Mode, Operand


class BatchFlaw(enum.Enum):
    """Why a batch must be refused."""

    INDEX = "an index out of range"
    WRITTEN_TWICE = "a destination that is written twice"
    WRITTEN_AND_READ = "a destination that overlaps a source"


@dataclass(frozen=True)
class Blocks:
    """`dst[dst_index] = src[src_index]`, where `pools` gives the two arrays. Each index is one entry."""

    pools: Copy
    dst_index: tuple[int, ...]
    src_index: tuple[int, ...]

    def __post_init__(self) -> None:
        if not self.pools.ndim or self.pools.flaw or len(self.dst_index) != len(self.src_index):
            raise ValueError("give a valid copy of at least one axis, and indices of one length")

    @property
    def flaw(self) -> BatchFlaw | None:
        length = self.pools.shape[0]
        if not all(-length <= index < length for index in self.dst_index + self.src_index):
            return BatchFlaw.INDEX
        written = self._offsets(self.pools.dst, self.dst_index)
        if np.unique(written).size < written.size:
            return BatchFlaw.WRITTEN_TWICE
        if self.pools.shared and np.isin(written, self._offsets(self.pools.src, self.src_index)).any():
            return BatchFlaw.WRITTEN_AND_READ
        return None

    def _offsets(self, side: Operand, index: tuple[int, ...]) -> NDArray[np.intp]:
        """Of every byte in the indexed blocks."""
        steps = np.indices((*self.pools.shape, self.pools.itemsize))
        offsets: NDArray[np.intp] = side.offset + np.tensordot((*side.strides, 1), steps, 1)
        return offsets[list(index)].ravel()


@dataclass(frozen=True)
class Batch:
    """The entries of all `parts`, in one call. Each part has allocations of its own."""

    parts: tuple[Blocks, ...]

    def __post_init__(self) -> None:
        if len({(part.pools.mode, part.pools.device) for part in self.parts}) != 1:
            raise ValueError("give one or more parts, all with the same mode and current GPU")

    @property
    def mode(self) -> Mode:
        return self.parts[0].pools.mode

    @property
    def device(self) -> int:
        return self.parts[0].pools.device

    @property
    def flaw(self) -> BatchFlaw | None:
        return next(filter(None, (part.flaw for part in self.parts)), None)

    def pools(self) -> list[Copy]:
        """Of each part. One that moves no byte need wait for nothing, so its variants do not apply."""
        idle = [self.flaw or not part.dst_index or part.pools.empty for part in self.parts]
        return [
            replace(part.pools, variants=frozenset()) if is_idle else part.pools
            for part, is_idle in zip(self.parts, idle, strict=True)
        ]


@dataclass(frozen=True)
class BatchCall:
    """The batch to copy. `pools` holds the destination and the source of each part.

    With `stream` None the bytes must be there on return; otherwise the copies are queued on that stream.
    """

    case: Batch
    pools: tuple[tuple[View, View], ...]
    stream: int | None

    def entries(self) -> tuple[list[View], list[View]]:
        """The destination of each entry, and the source. Raises IndexError for an index out of range."""
        parts = list(zip(self.case.parts, self.pools, strict=True))
        dsts = [dst[index] for part, (dst, _) in parts for index in part.dst_index]
        return dsts, [src[index] for part, (_, src) in parts for index in part.src_index]
