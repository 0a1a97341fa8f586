"""Bounded reading, so that no size found in a file is trusted."""

import struct
from dataclasses import dataclass
from typing import BinaryIO

from memkind.doctor.errors import DoctorError


class UnreadableError(DoctorError):
    """A file is truncated, damaged or too large. The message continues "FILE ..."."""


def truncated(what: str) -> UnreadableError:
    return UnreadableError(f"is truncated: {what} is cut short. Download or build it again.")


def damaged(why: str) -> UnreadableError:
    return UnreadableError(f"is damaged: {why}. Download or build it again.")


def oversized(what: str, limit: int) -> UnreadableError:
    return UnreadableError(f"is oversized or damaged: it has more than {limit:,} {what}.")


@dataclass
class Region:
    """The unread part of a range of a file."""

    file: BinaryIO
    position: int
    end: int

    @property
    def left(self) -> int:
        return self.end - self.position

    def peek(self, at_most: int) -> bytes:
        self.file.seek(self.position)
        return self.file.read(min(at_most, self.left))

    def read(self, nbytes: int, what: str) -> bytes:
        data = self.peek(nbytes)
        if len(data) < nbytes:
            raise truncated(what)
        self.position += nbytes
        return data

    def unpack(self, layout: struct.Struct, what: str) -> tuple[int, ...]:
        return layout.unpack(self.read(layout.size, what))

    def part(self, offset: int, nbytes: int, what: str) -> "Region":
        if offset + nbytes > self.left:
            raise truncated(what)
        return Region(self.file, self.position + offset, self.position + offset + nbytes)
