"""A call of a HIP function as data, so that the fuzzer and a reproducer make the very same one."""

import ctypes
import functools
from collections.abc import Mapping
from dataclasses import dataclass


class Int(int):
    """A C `int`. Any other number is a `size_t`."""


@dataclass(frozen=True)
class Constant:
    """A member of one of HIP's enumerations."""

    name: str
    value: int
    before_6: int | None = None  # its value on HIP 5, if that differs


@dataclass(frozen=True)
class Variable:
    """A pointer or a handle that is known only when the call is made."""

    name: str
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.name} + {self.offset}" if self.offset else self.name


@dataclass(frozen=True)
class Result:
    """An output parameter."""

    name: str
    is_number: bool = False


Value = int | Constant | Variable


@dataclass(frozen=True)
class Structure:
    """A structure or an array. Nested structures are written out."""

    name: str
    fields: Mapping[str, Value]
    by_value: bool = False


Argument = Value | Result | Structure
NULL = Variable("NULL")


@dataclass(frozen=True)
class Invocation:
    function: str
    arguments: tuple[Argument, ...] = ()

    def words(self, variables: Mapping[str, int], before_6: bool) -> list[object]:
        """The arguments for ctypes. Results are dropped."""

        def number(value: Value) -> int:
            if isinstance(value, Variable):
                return 0 if value == NULL else variables[value.name] + value.offset
            if isinstance(value, Constant):
                return value.before_6 if before_6 and value.before_6 is not None else value.value
            return value

        def word(argument: Argument) -> object:
            if isinstance(argument, Result):
                return ctypes.byref(ctypes.c_size_t())
            if isinstance(argument, Structure):
                values = argument.fields.values()
                record = _record_type(tuple(map(is_int, values)))(*map(number, values))
                return record if argument.by_value else ctypes.byref(record)
            return ctypes.c_size_t(number(argument))

        return list(map(word, self.arguments))


def is_int(argument: Argument) -> bool:
    return isinstance(argument, Int | Constant)


@functools.cache
def _record_type(ints: tuple[bool, ...]) -> type[ctypes.Structure]:
    fields = [(str(index), ctypes.c_int if small else ctypes.c_size_t) for index, small in enumerate(ints)]
    return type("Record", (ctypes.Structure,), {"_fields_": fields})
