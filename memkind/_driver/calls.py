"""The interface that HIP and CUDA share: devices, streams, graphs and raw copies."""

import abc
import collections
import contextlib
import ctypes
import enum
import itertools
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

from .names import NAMES

_NON_BLOCKING = 1
_GLOBAL_CAPTURE = 0
PORTABLE_AND_MAPPED = 3
_DELAY_MICROSECONDS = 5000


class Kind(enum.IntEnum):
    """hipMemcpyKind, with the DEFAULT that memkind itself never passes."""

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


class Pitched(NamedTuple):
    """One side of a 3D copy. `rows` is the slice pitch in rows, and `position` is (bytes, rows, slices)."""

    address: int
    pitch: int
    rows: int
    position: tuple[int, int, int] = (0, 0, 0)
    xsize: int = 0


class DriverError(RuntimeError):
    """A runtime call returned an error."""

    def __init__(self, function: str, status: int, name: str = "") -> None:
        super().__init__(f"{function} returned error {status}{f' ({name})' if name else ''}")
        self.function = function
        self.status = status


class Graph:
    """What a capture recorded, or what was added by hand. It can be launched once that has ended."""

    def __init__(self, driver: "Calls", handle: int = 0) -> None:
        self._driver = driver
        self.handle = handle
        self.executable = 0

    def instantiate(self, graph: int) -> None:
        self.handle = graph
        self.executable = self._driver.create("graph_instantiate", graph, 0, 0, 0)

    def launch(self, stream: int) -> None:
        self._driver.call("graph_launch", self.executable, stream)

    def first_node(self) -> int:
        node = ctypes.c_size_t()
        self._driver.call("graph_nodes", self.handle, ctypes.byref(node), ctypes.byref(ctypes.c_size_t(1)))
        return node.value

    def update(self, newer: "Graph") -> None:
        outputs = (ctypes.byref(ctypes.c_size_t()) for _ in ("node", "result"))
        self._driver.call("executable_update", self.executable, newer.handle, *outputs)

    def destroy(self) -> None:
        if self.executable:
            self._driver.call("executable_destroy", self.executable)
        if self.handle:
            self._driver.call("graph_destroy", self.handle)
        self.handle = self.executable = 0


class Calls(abc.ABC):
    """One runtime library. The copies return its status; all others raise DriverError."""

    platform: ClassVar[str]
    version: tuple[int, ...]

    def __init__(self, library: ctypes.CDLL, path: str) -> None:
        self.lib = library
        self.path = path
        self.functions = {operation: names[self.platform == "cuda"] for operation, names in NAMES.items()}
        self.emulated = self.platform == "hip" and _emulator_is_active()
        self._service_streams: dict[int, int] = {}
        self._idle_streams: dict[tuple[int, bool], list[int]] = collections.defaultdict(list)
        self._postponed: dict[int, collections.deque[Callable[[], object]]] = {}
        self.call("init", 0)
        self.device_count = self.create("device_count")

    def status(self, operation: str, *arguments: object) -> int:
        """Call the runtime. Integers travel as full words, which suits every parameter that we pass."""
        words = [ctypes.c_void_p(value) if isinstance(value, int) else value for value in arguments]
        status: int = getattr(self.lib, self.functions[operation])(*words)
        return status

    def call(self, operation: str, *arguments: object) -> None:
        self.check(operation, self.status(operation, *arguments))

    def check(self, operation: str, status: int) -> None:
        """`operation` may also be the vendor's name for a function."""
        if status:
            self.clear_error()
            raise DriverError(self.functions.get(operation, operation), status, self.error_name(status))

    @abc.abstractmethod
    def error_name(self, status: int) -> str: ...

    def create(self, operation: str, *arguments: object) -> int:
        """Call a function that returns a number or a handle through its first parameter."""
        result = ctypes.c_size_t()
        self.call(operation, ctypes.byref(result), *arguments)
        return result.value

    @abc.abstractmethod
    def clear_error(self) -> int:
        """Read and reset the thread's last error."""

    @abc.abstractmethod
    def get_device(self) -> int: ...

    @abc.abstractmethod
    def set_device(self, device: int) -> None: ...

    @contextlib.contextmanager
    def on_device(self, device: int) -> Iterator[None]:
        previous = self.get_device()
        self.set_device(device)
        try:
            yield
        finally:
            self.set_device(previous)

    def bus_ids(self) -> list[str]:
        texts = [ctypes.create_string_buffer(32) for _ in range(self.device_count)]
        for device, text in enumerate(texts):
            self.call("bus_id", text, len(text), device)
        return [text.value.decode() for text in texts]

    def peer_of(self, device: int) -> int:
        """The next GPU whose memory `device` can reach, or else itself."""
        others = ((device + step) % self.device_count for step in range(1, self.device_count))
        return next((other for other in others if self.create("can_reach", device, other)), device)

    def set_peer_access(self, enabled: bool) -> None:
        """Between all peers, whatever it was. On HIP it is off unless a case asks for it."""
        for device, peer in itertools.permutations(range(self.device_count * (self.platform == "hip")), 2):
            with self.on_device(device):
                self.status("enable_peer" if enabled else "disable_peer", peer, 0)
                self.clear_error()

    def synchronize(self) -> None:
        """Wait for every GPU."""
        for device in range(self.device_count):
            with self.on_device(device):
                self.call("synchronize")

    @contextlib.contextmanager
    def stream(self, device: int = 0, non_blocking: bool = True) -> Iterator[int]:
        """Lend an idle stream.

        Streams are kept for reuse, since HIP 5.2 hangs in hipStreamDestroy once a pool holds a block.
        One whose user raised may be in any state, and is abandoned.
        """
        idle = self._idle_streams[device, non_blocking]
        stream = idle.pop() if idle else self._new_stream(device, non_blocking)
        yield stream
        self.synchronize_stream(stream)
        idle.append(stream)

    def postpone(self, release: Callable[[], object], turns: int) -> None:
        """Gives addresses back only once `turns` others are waiting.

        HIP keeps the objects of an unmapped range or a closed IPC handle until its streams have moved on,
        and then disturbs whatever has that address by then.
        """
        waiting = self._postponed.setdefault(turns, collections.deque())
        waiting.append(release)
        if len(waiting) > turns:
            waiting.popleft()()

    def service_stream(self, device: int) -> int:
        """The driver's own stream on a GPU, which waits for nobody else's work."""
        if device not in self._service_streams:
            self._service_streams[device] = self._new_stream(device, non_blocking=True)
        return self._service_streams[device]

    def _new_stream(self, device: int, non_blocking: bool) -> int:
        with self.on_device(device):
            return self.create("stream_create", _NON_BLOCKING if non_blocking else 0)

    def synchronize_stream(self, stream: int) -> None:
        self.call("stream_synchronize", stream)

    @contextlib.contextmanager
    def capture(self, stream: int) -> Iterator[Graph]:
        """Capture the block's work in global mode. Raises DriverError if the capture was invalidated."""
        graph, handle = Graph(self), ctypes.c_size_t()
        self.call("capture_begin", stream, _GLOBAL_CAPTURE)
        try:
            yield graph
        finally:
            status = self.status("capture_end", stream, ctypes.byref(handle))
        self.check("capture_end", status)
        graph.instantiate(handle.value)

    @contextlib.contextmanager
    def new_graph(self) -> Iterator[Graph]:
        """An empty graph, which is instantiated once the block has added its nodes."""
        graph = Graph(self, self.create("graph_create", 0))
        yield graph
        graph.instantiate(graph.handle)

    @contextlib.contextmanager
    def delay(self, stream: int) -> Iterator[None]:
        """Keep work queued on `stream` pending until it is waited for or, on hardware, for a moment."""
        if self.emulated:
            from memkind.emulator import control

            with control.held():
                yield
        else:
            # A C function, because a Python callback would wait for the GIL.
            self.call("launch_host_function", stream, ctypes.CDLL(None).usleep, _DELAY_MICROSECONDS)
            yield

    def memset_async(self, address: int, value: int, nbytes: int, stream: int) -> None:
        self.call("memset_async", address, value, nbytes, stream)

    @staticmethod
    def copy_operation(ndim: int, stream: int | None) -> str:
        """The key in `functions` of a copy."""
        return ("memcpy", "memcpy2d", "memcpy3d")[ndim - 1] + ("" if stream is None else "_async")

    @abc.abstractmethod
    def copy(self, dst: Pitched, src: Pitched, extent: tuple[int, ...], kind: int, stream: int | None) -> int:
        """The blocking call, or with a stream the asynchronous one. `extent` has 1 to 3 axes, width first."""

    def _issue(self, operation: str, stream: int | None, *arguments: object) -> int:
        if stream is None:
            return self.status(operation, *arguments)
        return self.status(f"{operation}_async", *arguments, stream)

    # fmt: off
    def memcpy(self, dst: int, src: int, nbytes: int, kind: int, stream: int | None = None) -> int:
        return self.copy(Pitched(dst, 0, 0), Pitched(src, 0, 0), (nbytes,), kind, stream)

    def memcpy2d(self, dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, height: int, kind: int,
                 stream: int | None = None) -> int:
        sides = Pitched(dst, dst_pitch, 0), Pitched(src, src_pitch, 0)
        return self.copy(*sides, (width, height), kind, stream)

    def memcpy3d(self, dst: Pitched, src: Pitched, width: int, height: int, depth: int, kind: int,
                 stream: int | None = None) -> int:
        return self.copy(dst, src, (width, height, depth), kind, stream)
    # fmt: on

    @abc.abstractmethod
    def classify(self, address: int) -> tuple[str, int | None]:
        """What the runtime says of an address: the type in lower case, and the GPU of device memory."""

    def register(self, address: int, nbytes: int) -> int:
        """Register host memory, and return its device alias."""
        with self.on_device(self.get_device()):
            self.call("register", address, nbytes, PORTABLE_AND_MAPPED)
            return self.create("device_alias", address, 0)

    def unregister(self, address: int) -> None:
        with self.on_device(self.get_device()):
            self.call("unregister", address)


def _emulator_is_active() -> bool:
    try:
        from memkind.emulator import control
    except ImportError:
        return False
    return control.active()
