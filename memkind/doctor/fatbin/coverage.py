"""Which GPUs have code in a set of files. A file is given as its bundles."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memkind.doctor.fatbin.targets import Bundle, Target
from memkind.doctor.model import Gpu

File = Sequence[Bundle]


class Verdict(NamedTuple):
    lacking: list[Gpu]
    unused: int
    """How many bundles none of the GPUs can run."""
    undecided: list[Gpu]
    """The GPUs that have code only if an unreadable ID is theirs."""


def judge(file: File, gpus: Sequence[Gpu], version: tuple[int, ...]) -> Verdict:
    """Unused bundles count only if there are no others: libraries build some kernels for a few GPUs alone."""
    targets = [Target.parse(gpu.architecture) for gpu in gpus]
    fits = [[bundle.may_run_on(target, version) for target in targets] for bundle in file]
    used = [row for row in fits if any(row)]
    without = [gpu for index, gpu in enumerate(gpus) if not (used and all(row[index] for row in used))]
    undecided = [
        gpu
        for gpu, target in zip(gpus, targets, strict=True)
        if gpu not in without and any(each.unreadable and not each.runs_on(target, version) for each in file)
    ]
    return Verdict(without, len(file) - len(used), undecided)


def lacking(files: Iterable[File], gpus: Sequence[Gpu], version: tuple[int, ...]) -> list[Gpu]:
    verdicts = [judge(file, gpus, version) for file in files]
    return [gpu for gpu in gpus if any(gpu in verdict.lacking for verdict in verdicts)]


def _unproven(files: Iterable[File], gpus: Sequence[Gpu], version: tuple[int, ...]) -> list[Gpu]:
    verdicts = [judge(file, gpus, version) for file in files]
    return [gpu for gpu in gpus if any(gpu in verdict.lacking + verdict.undecided for verdict in verdicts)]


def working(
    files: Sequence[File], visible: list[Gpu], every: list[Gpu], version: tuple[int, ...]
) -> list[Gpu]:
    """GPUs on which, with the rest hidden, all the files work. Visible ones are preferred."""
    for gpus in (visible, every):
        without = _unproven(files, gpus, version)
        choices = [[gpu for gpu in gpus if gpu not in without]]
        # When each has kernels that another lacks, one architecture at a time may still work.
        choices += [[gpu for gpu in gpus if gpu.architecture == first.architecture] for first in gpus]
        for choice in choices:
            if choice and not _unproven(files, choice, version):
                return choice
    return []
