"""What the fuzzer tries, as plain data that holds no address and so can be stored and replayed."""

import dataclasses
import enum
import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from memkind._core.operands import integer
from memkind._driver import Kind, Memory
from memkind._driver.symbols import SYMBOL_BYTES

HUGE_BYTES = 2**31  # from here on, 32-bit arithmetic goes wrong
MEMSET_VALUE = 90  # the first byte of an item; the others count up from it
_MEMSET_ALIGNMENT = 8  # on HIP 5.2, a short memset that is aligned any less runs wild
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


class Mode(enum.Enum):
    """How a copy is issued."""

    BLOCKING = "blocking"
    STREAM = "stream"
    CAPTURE = "capture"


class Variant(enum.Enum):
    """A circumstance that must make no difference to a copy."""

    EARLIER_WORK = (
        "earlier_work"  # a memset of each operand's first byte is pending, or a node writes the source's
    )
    SOURCE_REUSED = "source_reused"  # a pageable source is overwritten as soon as the call returns
    MANAGED_AS_DEVICE = "managed_as_device"  # the explicit kind calls managed memory device memory
    POSITION = "position"  # 3D: as much of the offset as fits is passed as hipPos.x
    XSIZE = "xsize"  # 3D: hipPitchedPtr.xsize is the pitch, not 0
    PEER_ACCESS = "peer_access"  # it was enabled between all GPUs before the operands were allocated
    NULL_STREAM = "null_stream"  # the stream is that handle, and not one that was created
    LEGACY_STREAM = "legacy_stream"
    PER_THREAD_STREAM = "per_thread_stream"
    ITEMS_16 = "16_bit_items"  # a memset's. Its shape is still in bytes
    ITEMS_32 = "32_bit_items"
    SET_PARAMS = "set_params"  # a node is added for other blocks, and then given these
    EXEC_SET_PARAMS = "exec_set_params"  # the same, once its graph has been instantiated
    GRAPH_UPDATE = "graph_update"  # a graph for other blocks is instantiated, and updated from this one


ITEM_BYTES = {Variant.ITEMS_16: 2, Variant.ITEMS_32: 4}
SETTERS = frozenset({Variant.SET_PARAMS, Variant.EXEC_SET_PARAMS})
UPDATES = SETTERS | {Variant.GRAPH_UPDATE}

STREAM_HANDLES = {
    Variant.NULL_STREAM: 0,
    Variant.LEGACY_STREAM: _LEGACY_STREAM,
    Variant.PER_THREAD_STREAM: _PER_THREAD_STREAM,
}


class Form(enum.Enum):
    """The family of HIP functions that a raw subject uses. A memset ignores the case's source."""

    PLAIN = "plain"
    PER_THREAD = "per-thread"
    WITH_STREAM = "with-stream"
    DRIVER = "driver-style"
    DRIVER_UNALIGNED = "unaligned driver-style"
    PEER = "peer"
    BATCH = "batch"
    NODE = "node"  # added to a graph by hand, in place of a capture
    DRIVER_NODE = "driver-style node"
    GENERIC_NODE = "generic node"
    SYMBOL = "symbol"  # one operand is the end of a __device__ variable
    PER_THREAD_SYMBOL = "per-thread symbol"
    SYMBOL_NODE = "symbol node"
    MEMSET = "memset"
    PER_THREAD_MEMSET = "per-thread memset"
    DRIVER_MEMSET = "driver-style memset"
    MEMSET_NODE = "memset node"
    DRIVER_MEMSET_NODE = "driver-style memset node"
    GENERIC_MEMSET_NODE = "generic memset node"

    @property
    def is_memset(self) -> bool:
        return "memset" in self.value

    @property
    def is_node(self) -> bool:
        return "node" in self.value

    @property
    def is_driver_style(self) -> bool:
        return "driver-style" in self.value

    @property
    def default_stream(self) -> int:
        """The stream of its blocking calls."""
        return _PER_THREAD_STREAM if "per-thread" in self.value else 0

    @functools.cached_property
    def variants(self) -> frozenset[Variant]:
        """Those that its functions can express."""
        everywhere = frozenset({Variant.EARLIER_WORK, Variant.PEER_ACCESS, *STREAM_HANDLES})
        everywhere |= SETTERS if self.is_node else set()
        if self.is_memset:
            items = ITEM_BYTES if self.is_node or self.is_driver_style else ()
            return everywhere | {Variant.XSIZE, Variant.GRAPH_UPDATE, *items}
        everywhere |= {Variant.SOURCE_REUSED}
        if self is Form.BATCH or "symbol" in self.value:
            return everywhere
        xsize = () if self.is_driver_style else (Variant.XSIZE,)
        return everywhere | {Variant.MANAGED_AS_DEVICE, Variant.POSITION, *xsize}


class Flaw(enum.Enum):
    """Why a copy must be refused."""

    NULL = "a null pointer"
    NARROW_PITCH = "a pitch below the width"
    OVERRUN = "an overrun"
    UNMAPPED = "unmapped memory"
    NEGATIVE_PITCH = "a negative pitch"  # to HIP a huge one, so it may also wrap round and copy upwards


def may_overrun(emulated: bool) -> tuple[Memory, ...]:
    """Memory whose end the runtime knows to the byte, and the rest of whose last page is the fuzzer's."""
    if emulated:
        return Memory.DEVICE, Memory.PINNED, Memory.REGISTERED, Memory.REGISTERED_ALIAS, Memory.MANAGED
    return (Memory.REGISTERED,)


def reach(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> range:
    """The offsets that a layout spans, counted from its first item."""
    if 0 in shape:
        return range(0)
    steps = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return range(sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps) + itemsize)


def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    strides = [itemsize]
    for length in shape[:0:-1]:
        strides.insert(0, strides[0] * max(length, 1))
    return tuple(strides[: len(shape)])


@dataclass(frozen=True)
class Operand:
    """A place in an allocation of `nbytes`, made while GPU `device` was current. Strides are in bytes."""

    memory: Memory
    nbytes: int
    offset: int
    strides: tuple[int, ...]
    device: int = 0
    null: bool = False  # a null pointer is passed in its place
    unmapped: bool = False  # so is an address in virtual memory that has just been unmapped

    @property
    def is_absent(self) -> bool:
        return self.null or self.unmapped

    def __post_init__(self) -> None:
        integer("nbytes", self.nbytes, least=1)
        integer("offset", self.offset)
        integer("device", self.device)


@dataclass(frozen=True)
class Copy:
    """`dst[...] = src`.

    Unless `strided`, it is the geometry form: items are bytes, and the shape is (width,), (height, width)
    or (depth, height, width).
    """

    dst: Operand
    src: Operand
    shape: tuple[int, ...]
    mode: Mode = Mode.BLOCKING
    device: int = 0  # the current GPU, which also owns the stream
    itemsize: int = 1
    strided: bool = False
    shared: bool = False  # both operands lie in one allocation, and may overlap
    variants: frozenset[Variant] = frozenset()
    form: Form = Form.PLAIN

    def __post_init__(self) -> None:
        integer("device", self.device)
        integer("itemsize", self.itemsize, least=1)
        if senseless := self.variants & (UPDATES | ITEM_BYTES.keys()) - self.form.variants:
            object.__setattr__(self, "variants", self.variants - senseless)
        for length in self.shape:
            integer("shape", length)
        for side in self.operands:
            if len(side.strides) != self.ndim or self.span(side).start < 0:
                raise ValueError(
                    f"strides={side.strides} do not fit shape={self.shape} at offset {side.offset}"
                )
            is_one_way = min(side.strides, default=0) > 0 or max(side.strides[:-1], default=0) < 0
            if not self.strided and not (self.ndim <= 3 and side.strides[-1:] == (1,) and is_one_way):
                raise ValueError(f"strides={side.strides} are not pitches followed by 1; pass strided=True")

    @property
    def operands(self) -> tuple[Operand, Operand]:
        return self.dst, self.src

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def extent(self) -> tuple[int, int, int]:
        """Width, height and depth of the geometry form."""
        depth, height, width = (1, 1, 1, *self.shape)[-3:]
        return width, height, depth

    @property
    def empty(self) -> bool:
        return math.prod(self.shape) == 0

    @property
    def moves_bytes(self) -> bool:
        return not self.empty and self.flaw is None

    @property
    def gpus(self) -> set[int]:
        """The current GPU, and the owners of device memory."""
        return {self.device, *(side.device for side in self.operands if side.memory.on_device)}

    @property
    def plain(self) -> bool:
        """Whether one call of hipMemcpy, hipMemcpy2D or hipMemcpy3D can express it."""
        if self.strided or self.shared:
            return False
        return self.ndim < 3 or all(step % pitch == 0 for pitch, step in map(self.pitches, self.operands))

    @property
    def kind(self) -> Kind:
        """The right explicit kind."""
        to_device, from_device = map(self.is_labelled_device, self.operands)
        if from_device:
            return Kind.DEVICE_TO_DEVICE if to_device else Kind.DEVICE_TO_HOST
        return Kind.HOST_TO_DEVICE if to_device else Kind.HOST_TO_HOST

    @property
    def flaw(self) -> Flaw | None:
        if self.empty:
            return None
        if any(side.null for side in self.operands):
            return Flaw.NULL
        if any(side.unmapped for side in self.operands):
            return Flaw.UNMAPPED
        if (
            not self.strided
            and (pitch := min(self.pitches(one)[0] for one in self.operands)) < self.extent[0]
        ):
            return Flaw.NEGATIVE_PITCH if pitch < 0 else Flaw.NARROW_PITCH
        if any(self.span(side).stop > side.nbytes for side in self.operands):
            return Flaw.OVERRUN
        return None

    @property
    def suits_its_form(self) -> bool:
        """Whether it makes sense for that family of functions, if one of them has its axes and its mode."""
        if self.form is Form.PLAIN or self.variants - self.form.variants:
            return self.form is Form.PLAIN
        if max(*self.dst.strides, *self.src.strides, *self.shape) >= HUGE_BYTES:  # some fields have 32 bits
            return False
        if updates := self.variants & UPDATES:  # the graph must first take the same shape elsewhere
            is_sound = not self.empty and self.flaw not in (Flaw.NARROW_PITCH, Flaw.NEGATIVE_PITCH)
            if not (is_sound and self.mode is Mode.CAPTURE and len(updates) == 1):
                return False
        if self.form is Form.PEER:
            return all(side.memory.on_device for side in self.operands)
        if self.form is Form.BATCH:  # of two entries, it may make one and refuse the next
            return self.moves_bytes or (self.ndim == 3 and not self.empty)
        if "symbol" in self.form.value:
            return self.symbol is not None and self.symbol.nbytes <= SYMBOL_BYTES // 4
        is_known = self.dst.memory not in (Memory.PAGEABLE, Memory.PARTLY_REGISTERED, Memory.REGISTERED_PARTS)
        return not self.form.is_memset or (is_known and not self.extent[0] % len(self.item))

    @property
    def item(self) -> bytes:
        """What a memset repeats."""
        size = next((size for variant, size in ITEM_BYTES.items() if variant in self.variants), 1)
        return bytes(range(MEMSET_VALUE, MEMSET_VALUE + size))

    @property
    def symbol(self) -> Operand | None:
        """The operand that is a `__device__` variable."""
        sides = self.operands if "symbol" in self.form.value else ()
        usable = (side for side in sides if side.memory is Memory.DEVICE and not side.is_absent)
        return next((side for side in usable if side.device == self.device), None)

    @property
    def stream_handle(self) -> int | None:
        """The special handle that a queued copy is given, if any."""
        handles = (handle for variant, handle in STREAM_HANDLES.items() if variant in self.variants)
        return next(handles, None) if self.mode is Mode.STREAM else None

    @property
    def default_stream(self) -> int:
        """The stream of a call that is given none or a special handle, as every release can name it."""
        return _PER_THREAD_STREAM if self.stream_handle == _PER_THREAD_STREAM else self.form.default_stream

    def is_labelled_device(self, side: Operand) -> bool:
        return side.memory.on_device or (
            side.memory is Memory.MANAGED and Variant.MANAGED_AS_DEVICE in self.variants
        )

    def pitches(self, side: Operand) -> tuple[int, int]:
        """Pitch and slice pitch of the geometry form; tightly packed where there is no such axis."""
        width, height, _ = self.extent
        pitch = side.strides[-2] if self.ndim > 1 else width
        return pitch, side.strides[-3] if self.ndim > 2 else pitch * height

    def position(self, side: Operand) -> int:
        """The part of the offset that a raw 3D copy passes as hipPos.x."""
        if Variant.POSITION not in self.variants or side.null:
            return 0
        return max(0, min(side.offset, self.pitches(side)[0] - self.extent[0]))

    def has_earlier_work(self, side: Operand) -> bool:
        """Whether EARLIER_WORK touches an operand: only where every runtime's memset is reliable."""
        if Variant.EARLIER_WORK not in self.variants or not self.moves_bytes:
            return False
        if self.mode is Mode.CAPTURE:  # a node copies to the source from the graph's GPU
            is_near = side.memory is Memory.PINNED or (side.memory, side.device) == (
                Memory.DEVICE,
                self.device,
            )
            return is_near and side is self.src and not (self.form.is_memset or self.variants & UPDATES)
        place = side.offset - side.nbytes * (side is self.symbol)
        aligned = side.memory is Memory.DEVICE and place % _MEMSET_ALIGNMENT == 0
        return (aligned or side.memory is Memory.PINNED) and (self.gpus == {side.device} or self.joins_gpus)

    @property
    def may_return_early(self) -> bool:
        """No memset or peer copy promises to be done when it returns."""
        return self.mode is Mode.BLOCKING and (self.form.is_memset or self.form is Form.PEER)

    @property
    def joins_gpus(self) -> bool:
        """Whether it must follow the null streams of its operands' GPUs too."""
        return self.form is Form.PEER and self.mode is Mode.BLOCKING

    @property
    def reuses_source(self) -> bool:
        if Variant.SOURCE_REUSED not in self.variants or self.mode is not Mode.STREAM:
            return False
        if self.form is Form.BATCH:  # a 3D one is told to read it during the call, and a 1D one cannot be
            return self.moves_bytes and self.ndim == 3 and self.src.memory in (Memory.PAGEABLE, Memory.PINNED)
        return self.moves_bytes and self.src.memory is Memory.PAGEABLE and not self.shared

    def span(self, side: Operand) -> range:
        """The offsets in its allocation from an operand's lowest byte to its highest."""
        relative = reach(self.shape, side.strides, self.itemsize)
        return range(side.offset + relative.start, side.offset + relative.stop)

    def __str__(self) -> str:
        lengths = zip(("width", "height", "depth"), self.shape[::-1], strict=False)
        action = "memset" if self.form.is_memset else "copy"
        size = ", ".join([f"{self.ndim}D {action}", *(f"{name} {length}" for name, length in lengths)])
        if self.strided:
            size = f"copy of shape {self.shape}, {self.itemsize}-byte items"
        notes = [self.mode.value, *sorted(variant.value for variant in self.variants)]
        notes += [f"{self.form.value} call"] * (self.form not in (Form.PLAIN, Form.MEMSET))
        notes += [f"GPU {self.device} current"] * (self.gpus != {0}) + ["one allocation"] * self.shared
        source = "" if self.form.is_memset else f"\n  from {self._place(self.src)}"
        return f"{size} ({', '.join(notes)}){source}\n  to   {self._place(self.dst)}"

    def _place(self, side: Operand) -> str:
        if side.null:
            return "a null pointer"
        text = f"offset {side.offset} in a {side.nbytes}-byte {side.memory.value} block"
        text += " that has been unmapped" * side.unmapped
        text += f" (GPU {side.device})" if side.device else ""
        if self.strided:
            return f"{text}, strides {side.strides}"
        named = zip(("pitch", "slice pitch")[: self.ndim - 1], self.pitches(side), strict=False)
        return ", ".join([text, *(f"{name} {value}" for name, value in named)])


def in_form(case: Copy, form: Form, extras: Iterable[Variant] = ()) -> Copy:
    """The same geometry for another family of HIP's functions, with those of the `extras` that it takes."""
    if form.is_memset:
        nbytes, strides = max(1, math.prod(case.shape)), dense_strides(case.shape, 1)
        case = dataclasses.replace(case, src=Operand(Memory.PAGEABLE, nbytes, 0, strides, case.dst.device))
    return dataclasses.replace(case, form=form, variants=case.variants.union(extras) & form.variants)


class Action(enum.Enum):
    ALLOCATE = "allocate"  # frees what the slot held
    REGISTER = "register"
    UNREGISTER = "unregister"
    COPY = "copy"
    CLASSIFY = "classify"
    FREE = "free"


SLOT_BYTES = 8192  # one size for all, so that freed addresses come back
PIECED_MEMORIES = (Memory.PARTLY_REGISTERED, Memory.REGISTERED_PARTS, Memory.VMM_CHUNKS)
_STEP_SHAPE = (3, 8)
_STEP_STRIDES = (16, 1)
LAST_STEP_OFFSET = SLOT_BYTES - len(reach(_STEP_SHAPE, _STEP_STRIDES, 1))


@dataclass(frozen=True)
class Step:
    """An action on a numbered slot. COPY reads slot `source`; it and CLASSIFY use `offset`."""

    action: Action
    slot: int
    memory: Memory = Memory.PAGEABLE
    device: int = 0
    source: int = 0
    offset: int = 0

    def __post_init__(self) -> None:
        for name in ("slot", "device", "source"):
            integer(name, getattr(self, name))
        if self.memory in PIECED_MEMORIES:
            raise ValueError(f"memory={self.memory} is for single copies; give one that is all of a piece")
        if integer("offset", self.offset) > LAST_STEP_OFFSET:
            raise ValueError(f"offset={self.offset} is out of range; give at most {LAST_STEP_OFFSET}")

    def __str__(self) -> str:
        details = {
            Action.ALLOCATE: f": {self.memory.value} memory, GPU {self.device}",
            Action.COPY: f" from slot {self.source}, both at offset {self.offset}",
            Action.CLASSIFY: f" at offset {self.offset}",
        }
        return f"{self.action.value} slot {self.slot}{details.get(self.action, '')}"


@dataclass(frozen=True)
class Sequence:
    """Steps on a few allocations. A step that does not apply is left out, so any subset is valid."""

    steps: tuple[Step, ...]

    def resolved(self) -> list[tuple[Step, Operand | Copy]]:
        """The steps that apply, each with its copy or else with what its slot then holds."""
        slots: dict[int, Operand] = {}
        result: list[tuple[Step, Operand | Copy]] = []
        for step in self.steps:
            held = slots.get(step.slot)
            if step.action is Action.ALLOCATE:
                slots[step.slot] = Operand(step.memory, SLOT_BYTES, 0, _STEP_STRIDES, step.device)
                result.append((step, slots[step.slot]))
            elif held is None:
                continue
            elif step.action is Action.FREE:
                result.append((step, slots.pop(step.slot)))
            elif step.action is Action.CLASSIFY:
                result.append((step, held))
            elif step.action is Action.COPY:
                if step.source != step.slot and step.source in slots:
                    result.append((step, _step_copy(held, slots[step.source], step.offset)))
            elif memory := _REGISTRATIONS.get((step.action, held.memory)):
                slots[step.slot] = dataclasses.replace(held, memory=memory)
                result.append((step, slots[step.slot]))
        return result

    def copies(self) -> list[Copy]:
        return [item for _, item in self.resolved() if isinstance(item, Copy)]

    def __str__(self) -> str:
        runs = [
            (step, len(list(run))) for step, run in itertools.groupby(step for step, _ in self.resolved())
        ]
        return "\n  ".join(
            ["sequence", *(f"{step}{f', {count} times' * (count > 1)}" for step, count in runs)]
        )


_REGISTRATIONS = {
    (Action.REGISTER, Memory.PAGEABLE): Memory.REGISTERED,
    (Action.UNREGISTER, Memory.REGISTERED): Memory.PAGEABLE,
}


def _step_copy(dst: Operand, src: Operand, offset: int) -> Copy:
    dst, src = (dataclasses.replace(side, offset=offset) for side in (dst, src))
    owner = next((side.device for side in (src, dst) if side.memory.on_device), 0)
    return Copy(dst, src, _STEP_SHAPE, device=owner)


@dataclass(frozen=True)
class Scenario(Sequence):
    """A witness whose steps are a function of running/scenarios.py."""

    steps: tuple[Step, ...] = ()
    name: str = ""

    def __str__(self) -> str:
        return f"the scenario {self.name}"


Case = Copy | Sequence


def is_memset(case: Case) -> bool:
    return isinstance(case, Copy) and case.form.is_memset


def to_json(value: object) -> Any:
    """Dataclasses as objects, enumerations by value, and sets in order."""
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, dict):
        return {to_json(key): to_json(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(to_json, value))
    return list(map(to_json, value)) if isinstance(value, list | tuple) else value


def case_from_json(data: dict[str, Any]) -> Case:
    """The case that a report holds under "case"."""
    if "name" in data:
        return Scenario(name=str(data["name"]))
    if "steps" in data:
        return Sequence(tuple(Step(**_convert(step, action=Action, memory=Memory)) for step in data["steps"]))
    sides = dict.fromkeys(("dst", "src"), _operand_from_json)
    others = {"shape": tuple, "mode": Mode, "form": Form, "strided": _flag, "shared": _flag}
    return Copy(**_convert(data, **sides, **others, variants=lambda names: frozenset(map(Variant, names))))


def _operand_from_json(data: dict[str, Any]) -> Operand:
    return Operand(**_convert(data, memory=Memory, strides=tuple, null=_flag, unmapped=_flag))


def _flag(value: object) -> bool:
    if value not in (False, True):
        raise TypeError(f"a flag is a {type(value).__name__}, not true or false")
    return bool(value)


def _convert(data: dict[str, Any], **types: Any) -> dict[str, Any]:
    return {name: types[name](value) if name in types else value for name, value in data.items()}
