"""Words and numbers in the tools' reports."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """One line with no control characters. Paths, errors and stored files can hold any."""
    line = text.replace("\n", " ").replace("\t", " ")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def tabulated(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each cell but the last of its row is padded to its column."""
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return [[*map(str.ljust, row[:-1], widths), row[-1]] for row in rows]
