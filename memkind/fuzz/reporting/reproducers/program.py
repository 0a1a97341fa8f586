"""A case as statements that mean the same in C++ and Python. The templates define the helpers."""

import itertools
from dataclasses import dataclass

from memkind._driver import Kind, Memory
from memkind._driver.memory import UNCACHED_FLAGS, registered_parts
from memkind._quirks import Symptom
from memkind.fuzz.cases import (
    MEMSET_VALUE,
    UPDATES,
    Action,
    Case,
    Copy,
    Flaw,
    Mode,
    Operand,
    Sequence,
    Step,
    Variant,
)
from memkind.fuzz.cases.calls import CONTEXT, GRAPH, STREAM, invocation, kind_constant
from memkind.fuzz.running.mirror import windows
from memkind.fuzz.running.oracle import EARLIER_VALUE

from ...cases.arguments import NULL, Argument, Constant, Int, Invocation, Result, Structure, Variable

_UNTOUCHED = 255
_PITCHED_ROW = 512
_PORTABLE_AND_MAPPED = Constant("portableAndMapped", 3)
_UNCACHED = Constant("portableMappedAndUncached", _PORTABLE_AND_MAPPED.value | UNCACHED_FLAGS["hip"])
_NON_BLOCKING = Constant("hipStreamNonBlocking", 1)
_ATTACH_GLOBAL = Constant("hipMemAttachGlobal", 1)
_CAPTURE_GLOBAL = Constant("hipStreamCaptureModeGlobal", 0)
_PER_THREAD_STREAM = Variable("hipStreamPerThread")
_UPLOAD, _DOWNLOAD = kind_constant(Kind.HOST_TO_DEVICE), kind_constant(Kind.DEVICE_TO_HOST)


@dataclass(frozen=True)
class Expression:
    code: str
    variable: str = ""  # which it is assigned to


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Checked:
    """A call of HIP's, which must succeed if it is valid and must fail if not."""

    call: Invocation
    is_valid: bool = True


@dataclass(frozen=True)
class Loop:
    counter: str
    count: int
    body: list["Statement"]


Statement = Expression | Note | Checked | Loop


def can_stand_alone(case: Case) -> bool:
    """IPC memory needs a second process, a symbol a compiler, and an update or an earlier node more blocks.

    A negative pitch has two right outcomes.
    """
    if isinstance(case, Sequence):
        return type(case) is Sequence and all(step.memory is not Memory.IPC for step in case.steps)
    if case.flaw is Flaw.NEGATIVE_PITCH or case.symbol or case.variants & UPDATES:
        return False
    if case.mode is Mode.CAPTURE and case.has_earlier_work(case.src):
        return False
    return all(one.memory is not Memory.IPC for one in case.operands)


def statements(case: Case, symptom: Symptom, explicit: bool, version: tuple[int, ...]) -> list[Statement]:
    program = _Program(symptom, explicit, version)
    if isinstance(case, Sequence):
        program.sequence(case)
        return program.statements
    if Variant.PEER_ACCESS in case.variants:
        program.enable_peer_access(case)
    if not case.dst.null:
        program.allocate("dst", case.dst)
    if not case.form.is_memset and not case.src.null:
        program.allocate("src", case.src)
    program.copy(case, "dst", "src")
    return program.statements


def _on_host(name: str, side: Operand) -> str:
    """The variable through which the CPU fills and reads an operand."""
    return f"{name}_host" if side.memory is Memory.REGISTERED_ALIAS or side.memory.on_device else name


class _Program:
    def __init__(self, symptom: Symptom, explicit: bool, version: tuple[int, ...]) -> None:
        self.statements: list[Statement] = []
        self._is_race = symptom is Symptom.EARLY_RETURN
        self._explicit = explicit
        self._version = version
        self._device = 0
        self._slots: dict[int, Operand] = {}

    def _do(self, code: str, variable: str = "") -> None:
        self.statements.append(Expression(code, variable))

    def _hip(self, function: str, *arguments: Argument) -> None:
        self.statements.append(Checked(Invocation(function, arguments)))

    def _use(self, device: int) -> None:
        if device != self._device:
            self._hip("hipSetDevice", Int(device))
        self._device = device

    def _new_stream(self, name: str) -> Variable:
        self._hip("hipStreamCreateWithFlags", Result(name), _NON_BLOCKING)
        return Variable(name)

    def enable_peer_access(self, case: Copy) -> None:
        for device, peer in itertools.permutations(sorted(case.gpus), 2):
            self._use(device)
            self._hip("hipDeviceEnablePeerAccess", Int(peer), Int(0))

    def allocate(self, name: str, side: Operand) -> None:
        self._use(side.device)
        block, nbytes = Result(name), side.nbytes
        match side.memory:
            case _ if side.unmapped:
                self._do(f"allocate_unmapped({nbytes}, {side.device})", name)
            case Memory.PINNED | Memory.UNCACHED:
                flags = _PORTABLE_AND_MAPPED if side.memory is Memory.PINNED else _UNCACHED
                self._hip("hipHostMalloc", block, nbytes, flags)
            case Memory.MANAGED:
                self._hip("hipMallocManaged", block, nbytes, _ATTACH_GLOBAL)
            case Memory.DEVICE:
                self._hip("hipMalloc", block, nbytes)
            case Memory.PITCHED:
                rows = -(-nbytes // _PITCHED_ROW)
                self._hip("hipMallocPitch", block, Result("pitch", is_number=True), _PITCHED_ROW, rows)
            case Memory.POOL:
                self._hip("hipMallocAsync", block, nbytes, stream := self._new_stream("pool_stream"))
                self._hip("hipStreamSynchronize", stream)
            case Memory.VMM | Memory.VMM_CHUNKS | Memory.VMM_OF_PEER:
                self._do(f"allocate_{side.memory.value}({nbytes}, {side.device})", name)
            case _:
                self._do(f"pageable({nbytes})", host := _on_host(name, side))
                for part in registered_parts(side.memory, nbytes):
                    self._hip("hipHostRegister", Variable(host, part.start), len(part), _PORTABLE_AND_MAPPED)
                if side.memory is Memory.REGISTERED_ALIAS:
                    self._hip("hipHostGetDevicePointer", block, Variable(host), Int(0))

    def _free(self, name: str, side: Operand) -> None:
        self._use(side.device)
        match side.memory:
            case Memory.PINNED | Memory.UNCACHED:
                self._hip("hipHostFree", Variable(name))
            case Memory.MANAGED | Memory.DEVICE | Memory.PITCHED:
                self._hip("hipFree", Variable(name))
            case Memory.POOL:
                self._hip("hipFreeAsync", Variable(name), stream := self._new_stream("pool_stream"))
                self._hip("hipStreamSynchronize", stream)
            case Memory.VMM | Memory.VMM_OF_PEER:
                self._do(f"free_vmm({name}, {side.nbytes}, {side.device})")
            case _:
                if side.memory is not Memory.PAGEABLE:
                    self._hip("hipHostUnregister", Variable(_on_host(name, side)))
                self._do(f"munmap({_on_host(name, side)}, {side.nbytes})")

    def sequence(self, case: Sequence) -> None:
        for (step, item), repeats in itertools.groupby(case.resolved()):
            self._step(step, item)
            if more := len(list(repeats)) - 1:
                device, outer, self.statements = self._device, self.statements, []
                self._step(step, item)
                self._use(device)
                self.statements = [*outer, Loop("turn", more, self.statements)]

    def _step(self, step: Step, item: Operand | Copy) -> None:
        name = f"block{step.slot}"
        if isinstance(item, Copy):
            self.copy(item, name, f"block{step.source}")
            return
        if step.action in (Action.ALLOCATE, Action.FREE) and step.slot in self._slots:
            self._free(name, self._slots.pop(step.slot))
        if step.action is not Action.FREE:
            self._slots[step.slot] = item
        if step.action is Action.ALLOCATE:
            self.allocate(name, item)
        elif step.action is Action.REGISTER:
            self._use(item.device)
            self._hip("hipHostRegister", Variable(name), item.nbytes, _PORTABLE_AND_MAPPED)
        elif step.action is Action.UNREGISTER:
            self._hip("hipHostUnregister", Variable(name))
        elif step.action is Action.CLASSIFY:
            self._do(f'expect_type({Variable(name, step.offset)}, "{item.memory.type_name}", {item.device})')

    def copy(self, case: Copy, dst: str, src: str) -> None:
        kind = case.kind if self._explicit else Kind.DEFAULT
        call = invocation(case, kind, self._version, Variable(dst), Variable(src))
        if any(isinstance(one, Structure) and one.name == "HIP_MEMCPY3D" for one in call.arguments):
            self._do(f"require_layout_before_6({int(self._version < (6,))})")
        if not case.form.is_memset:
            self._fill(case, case.src, src, is_source=True)
        if case.mode is not Mode.CAPTURE:
            self._fill(case, case.dst, dst, is_source=False)
        if self._is_race and case.dst.memory.on_device:  # to read the result without waiting for the copy
            self._use(case.dst.device)
            self._new_stream("reader")
        self._use(case.device)
        if case.mode is Mode.CAPTURE:
            self._through_graph(case, call, dst)
        else:
            self._directly(case, call, dst, src)
        if case.mode is not Mode.CAPTURE or not case.flaw:
            self._wait(case)
            self._compare(case, dst)

    def _fill(self, case: Copy, side: Operand, name: str, is_source: bool) -> None:
        if side.is_absent:
            return
        host = _on_host(name, side)
        if side.memory.on_device:
            self._use(side.device)
            self._do(f"pageable({side.nbytes})", host)
        for window in windows(case, side):
            start, count = Variable(host, window.start), len(window)
            self._do(
                f"fill({start}, {window.start}, {count})"
                if is_source
                else f"memset({start}, {_UNTOUCHED}, {count})"
            )
            if side.memory.on_device:
                self._hip("hipMemcpy", Variable(name, window.start), start, count, _UPLOAD)

    def _under_test(self, case: Copy, call: Invocation) -> None:
        refusal = f", which has {case.flaw.value} and must fail" if case.flaw else ""
        self.statements += [Note(f"The call under test{refusal}:"), Checked(call, is_valid=not case.flaw)]

    def _stream_of(self, case: Copy) -> Variable:
        if case.mode is not Mode.BLOCKING and case.stream_handle is None:
            return STREAM
        return _PER_THREAD_STREAM if case.default_stream else NULL

    def _directly(self, case: Copy, call: Invocation, dst: str, src: str) -> None:
        stream = self._stream_of(case)
        if stream == STREAM:
            self._new_stream(STREAM.name)
        elif case.stream_handle is not None:
            self._do(f"special_stream({case.stream_handle})", STREAM.name)
        sides = (dst, case.dst), (src, case.src)
        pending = [(name, side) for name, side in sides if case.has_earlier_work(side)]
        for name, side in pending:
            self._use(side.device)
            self._do(f"keep_busy({stream})")
            self._hip("hipMemsetAsync", Variable(name, side.offset), Int(EARLIER_VALUE), 1, stream)
        self._use(case.device)
        if self._is_race and not pending:  # a copy that outlasts the wait for its stream ran on another
            self._do(f"keep_busy({stream if case.reuses_source or stream != STREAM else NULL})")
        self._under_test(case, call)
        for window in windows(case, case.src) if case.reuses_source else ():
            self._do(f"fill({Variable(src, window.start)}, {window.start + 1}, {len(window)})")

    def _through_graph(self, case: Copy, call: Invocation, dst: str) -> None:
        self._new_stream(STREAM.name)
        if case.form.is_node:
            self._hip("hipGraphCreate", Result(GRAPH.name), Int(0))
        else:
            self._hip("hipStreamBeginCapture", STREAM, _CAPTURE_GLOBAL)
        if CONTEXT in call.arguments:
            self._hip("hipCtxGetCurrent", Result(CONTEXT.name))
        self._under_test(case, call)
        if case.flaw:
            return
        if not case.form.is_node:
            self._hip("hipStreamEndCapture", STREAM, Result(GRAPH.name))
        self._hip("hipGraphInstantiate", Result("executable"), GRAPH, NULL, NULL, 0)
        self._wait_for_gpus(case)
        self._fill(case, case.dst, dst, is_source=False)  # only what the launch does may count
        owners = sorted(case.gpus - {case.device}) if self._is_race else []
        for owner in owners:  # HIP may move the copy to the null stream of the GPU that owns the memory
            self._use(owner)
            self._do("keep_busy(NULL)")
        self._use(case.device)
        if self._is_race and not owners:
            self._do(f"keep_busy({STREAM})")
        self._hip("hipGraphLaunch", Variable("executable"), STREAM)

    def _wait(self, case: Copy) -> None:
        if not self._is_race:
            self._wait_for_gpus(case)
        elif case.mode is not Mode.BLOCKING or case.may_return_early:
            self._hip("hipStreamSynchronize", self._stream_of(case))

    def _wait_for_gpus(self, case: Copy) -> None:
        for device in sorted({case.device, case.dst.device, case.src.device}):
            self._use(device)
            self._hip("hipDeviceSynchronize")

    def _compare(self, case: Copy, dst: str) -> None:
        if case.dst.is_absent:
            return
        host, watched = _on_host(dst, case.dst), windows(case, case.dst)
        for window in watched if case.dst.memory.on_device else ():
            self._use(case.dst.device)
            download = Variable(host, window.start), Variable(dst, window.start), len(window), _DOWNLOAD
            if self._is_race:
                self._hip("hipMemcpyAsync", *download, Variable("reader"))
                self._hip("hipStreamSynchronize", Variable("reader"))
            else:
                self._hip("hipMemcpy", *download)
        self._do(f"pageable({case.dst.nbytes})", "expected")
        for window in watched:
            self._do(f"memset({Variable('expected', window.start)}, {_UNTOUCHED}, {len(window)})")
        if case.moves_bytes:
            self.statements.append(_reference(case))
        if case.has_earlier_work(case.src):
            self._do(f"memset({Variable('expected', case.dst.offset)}, {EARLIER_VALUE}, 1)")
        for window in watched:
            self._do(f"compare({host}, expected, {window.start}, {window.stop})")


def _reference(case: Copy) -> Statement:
    """Writes to `expected` what the call should have written."""
    width, *lengths = case.extent
    axes = [(index, counter) for index, counter in enumerate("yz") if lengths[index] > 1]

    def row(start: object, side: Operand) -> str:
        return " + ".join(
            [str(start), *(f"{counter} * {case.pitches(side)[index]}" for index, counter in axes)]
        )

    target = row(Variable("expected", case.dst.offset), case.dst)
    statement: Statement = Expression(f"fill({target}, {row(case.src.offset, case.src)}, {width})")
    if (size := len(case.item)) > 1:
        statement = Loop(
            "x", width // size, [Expression(f"fill({target} + x * {size}, {MEMSET_VALUE}, {size})")]
        )
    elif case.form.is_memset:
        statement = Expression(f"memset({target}, {MEMSET_VALUE}, {width})")
    for index, counter in axes:
        statement = Loop(counter, lengths[index], [statement])
    return statement
