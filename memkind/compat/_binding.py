"""What the two drop-ins share: which calls memkind makes, which the runtime judges, and which are refused."""

import abc
import contextlib
import ctypes
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, ClassVar

from memkind import InvalidCopyError, NoRuntimeError, RuntimeCallError
from memkind._core.api import wait_for
from memkind._core.errors import DeadStreamError, UncapturableError
from memkind.compat import _calls
from memkind.compat._calls import Call, Form, Pointer, Side, Status
from memkind.guard.rules import Box, Review

_SIZE_LIMIT = 2**64


class Binding(abc.ABC):
    """A library's module of runtime calls. Subclasses hold its conventions.

    The `copy` methods take a native function's name and arguments, and return a status.
    """

    reexports: ClassVar[tuple[str, ...]] = ()
    """Other modules that hold the same functions."""
    on_cuda: ClassVar[bool] = False

    def __init__(self, module: ModuleType, replacements: Iterable[Callable[..., object]]) -> None:
        self.module = module
        self.replacements = {function.__name__: function for function in replacements}
        # Taken now, since `install` will overwrite them.
        self.originals = {name: getattr(module, name) for name in self.replacements}

    def public_names(self) -> list[str]:
        """What `from module import *` gives."""
        names = getattr(self.module, "__all__", None)
        return list(names or (name for name in vars(self.module) if not name.startswith("_")))

    @abc.abstractmethod
    def to_pointer(self, value: Any) -> Pointer:
        """Reads an argument as the library would, and raises as it would. So do the next two."""

    @abc.abstractmethod
    def to_size(self, value: Any) -> int: ...

    @abc.abstractmethod
    def to_kind(self, value: Any) -> int: ...

    @abc.abstractmethod
    def from_kind(self, kind: int) -> object:
        """A kind as the library wants it."""

    @abc.abstractmethod
    def call_native(self, name: str, *arguments: object) -> int:
        """The status of the library's own function, unless its convention is to raise."""

    @abc.abstractmethod
    def review(self, name: str, arguments: Mapping[str, int]) -> Review:
        """What the guard's rules make of a call that is left to the runtime."""

    @abc.abstractmethod
    def fail(self, status: int, cause: Exception) -> int:
        """Reports a failure as the library would: raises, or returns `status`."""

    @abc.abstractmethod
    def dead_stream_status(self, call: Call) -> int: ...

    def copy(
        self, name: str, dst: Any, src: Any, nbytes: Any, kind: Any, *stream: Any, waits: bool = False
    ) -> int:
        """`waits` marks the call that takes a stream and yet blocks."""
        nbytes, kind = self._size(nbytes), self.to_kind(kind)
        dst, src = self.to_pointer(dst), self.to_pointer(src)
        sides = Side(dst.address, nbytes, 0, dst.end), Side(src.address, nbytes, 0, src.end)
        call = Call(1, *sides, nbytes, 1, 1, kind, self._handle(stream), waits or not stream, Form.VALID)
        geometry = {"dst": dst.address, "src": src.address, "width": nbytes}
        return self._dispatch(call, lambda kind: self._native(name, call.stream, **geometry, kind=kind))

    def copy2d(
        self,
        name: str,
        dst: Any,
        dpitch: Any,
        src: Any,
        spitch: Any,
        width: Any,
        height: Any,
        kind: Any,
        *stream: Any,
    ) -> int:
        dpitch, spitch, width, height = map(self._size, (dpitch, spitch, width, height))
        kind, dst, src = self.to_kind(kind), self.to_pointer(dst), self.to_pointer(src)
        sides = Side(dst.address, dpitch, 0, dst.end), Side(src.address, spitch, 0, src.end)
        call = _calls.pitched(2, *sides, (width, height, 1), kind, self._handle(stream))
        geometry = {"dst": dst.address, "dst_pitch": dpitch, "src": src.address, "src_pitch": spitch}
        geometry |= {"width": width, "height": height}
        return self._dispatch(call, lambda kind: self._native(name, call.stream, **geometry, kind=kind))

    def copy3d(self, name: str, p: Any, *stream: Any) -> int:
        pointer = self.to_pointer(p)
        box = Box(pointer.address, self.on_cuda) if pointer.address else None
        if box and box.has_array:
            return self._native(name, self._handle(stream), parms=pointer.address)
        if not box or box.lacks_side:  # even if it is empty
            missing = InvalidCopyError("the 3D parameters lack a side; give each an array or a pointer")
            return self.fail(Status.INVALID_VALUE, missing)
        call = _calls.pitched(3, Side(*box.dst), Side(*box.src), box.extent, box.kind, self._handle(stream))
        if call.form is Form.VALID and box.is_disputed:
            call.form = Form.DISPUTED

        def native(kind: int) -> int:
            box.new_kind = kind
            return self._native(name, call.stream, parms=ctypes.addressof(box.parms))

        return self._dispatch(call, native)

    def _size(self, value: Any) -> int:
        return value if type(value) is int and 0 <= value < _SIZE_LIMIT else self.to_size(value)

    def _handle(self, stream: tuple[Any, ...]) -> int | None:
        return self.to_pointer(stream[0]).address if stream else None

    def _native(self, name: str, stream: int | None, **arguments: int) -> int:
        """`arguments` are in the native order."""
        arguments |= {} if stream is None else {"stream": stream}
        review = self.review(name, arguments)
        if review.status is not None:
            return review.status
        arguments |= review.changes
        return self.call_native(
            name, *(self.from_kind(value) if role == "kind" else value for role, value in arguments.items())
        )

    def _dispatch(self, call: Call, native: Callable[[int], int]) -> int:
        """`native(kind)` leaves the call to the library, under the rules that make the default kind safe."""
        if call.empty:
            return Status.SUCCESS
        if call.kind not in _calls.KINDS:
            unknown = InvalidCopyError(f"kind={call.kind} is no memcpy kind; pass one of the library's")
            return self.fail(Status.INVALID_DIRECTION, unknown)
        if call.form is Form.MALFORMED:
            return native(call.kind)  # which judges it by this release's own rules
        try:
            return self._carry_out(call, native)
        except DeadStreamError as error:
            return self.fail(self.dead_stream_status(call), error)
        except InvalidCopyError as error:
            return self.fail(Status.INVALID_VALUE, error)
        except RuntimeCallError as error:
            return self.fail(error.code, error)
        except NoRuntimeError:
            return native(call.kind)  # which says so in its own way

    def _carry_out(self, call: Call, native: Callable[[int], int]) -> int:
        _calls.check_buffers(call)
        if call.form is Form.DISPUTED:
            return self._leave_to_runtime(call, native)
        try:
            _calls.perform(call)
        except UncapturableError:
            _calls.check_allocations(call, in_one_call=self.on_cuda)  # on HIP, the guard's rules split it
            return native(_calls.DEFAULT_KIND)
        return Status.SUCCESS

    def _leave_to_runtime(self, call: Call, native: Callable[[int], int]) -> int:
        """Waits afterwards, since the caller's own kind might have made the call wait."""
        _calls.check_allocations(call, in_one_call=True)
        status = native(_calls.DEFAULT_KIND)
        if status == Status.SUCCESS:
            with contextlib.suppress(UncapturableError):
                wait_for(call.stream or _calls.NULL_STREAM)
        return status
