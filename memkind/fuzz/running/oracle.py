"""Runs a case on a copy function, and holds the result against NumPy's."""

import contextlib
import functools
import mmap
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from memkind import View
from memkind._driver import Block, Driver, DriverError, Graph, Kind, Memory, open_driver
from memkind._driver.memory import Bytes
from memkind._driver.symbols import end_of_symbol
from memkind._quirks import Symptom
from memkind.fuzz import cases
from memkind.fuzz.cases import Action, Case, Copy, Flaw, Mode, Operand, Scenario, Sequence, Variant
from memkind.fuzz.cases.batches import Batch, BatchCall
from memkind.fuzz.running.mirror import MARK, Mirror, windows
from memkind.fuzz.running.scenarios import SCENARIOS, Bench

EARLIER_VALUE = MARK - 1  # what the work queued before the copy writes
DECLINED_PITCH = "negative pitches, which it refuses"
_SCRIBBLE = np.uint8(0x55)  # XORed into a pageable source once the call has returned


class Failure(AssertionError):
    """The function under test got a case wrong."""

    def __init__(self, symptom: Symptom, detail: str, picture: str = "") -> None:
        super().__init__(symptom, detail, picture)
        self.symptom = symptom
        self.detail = detail
        self.picture = picture

    def __str__(self) -> str:
        return f"{self.symptom.value}: {self.detail}\n{self.picture}".rstrip()


@dataclass(frozen=True)
class Call:
    """The copy to make. Sizes are in bytes, and addresses include their offsets.

    With `stream` None the bytes must be there on return; otherwise the copy is queued on that stream.
    """

    case: Copy
    dst: int
    src: int
    width: int
    height: int
    depth: int
    dst_pitch: int
    src_pitch: int
    dst_slice_pitch: int
    src_slice_pitch: int
    stream: int | None
    dst_block: Block
    src_block: Block
    graph: int = 0  # for a case that adds a node by hand
    node: int = 0  # whose parameters are set, or which a new node follows
    executable: int = 0

    def views(self) -> tuple[View, View]:
        """Destination and source as array operands: the only description of a strided case."""
        case = self.case
        return (
            View(self.dst, case.shape, case.dst.strides, case.itemsize, owner=self.dst_block),
            View(self.src, case.shape, case.src.strides, case.itemsize, owner=self.src_block),
        )


CopyFunction = Callable[[Call], object]
Classifier = Callable[[int], tuple[str, int | None]]


@overload
def check(case: Case, copy: CopyFunction, classify: Classifier | None = None) -> None: ...
@overload
def check(case: Batch, copy: Callable[[BatchCall], object], classify: Classifier | None = None) -> None: ...
def check(case: Case | Batch, copy: Callable[[Any], object], classify: Classifier | None = None) -> None:
    """Run `case` in this process, and raise Failure if `copy` or `classify` gets it wrong.

    `copy` gets a Call, or for a Batch a BatchCall, and refuses by raising. NotImplementedError means
    "not tested": `copy` may raise it, and so does `check` when this machine cannot run the case.
    `classify` gives an address's type ("pageable", "pinned", "device" or "managed") and, for device
    memory, its GPU.
    """
    driver = open_driver()
    if isinstance(case, Scenario):
        if case.name not in SCENARIOS or driver.platform != "hip":
            raise NotImplementedError("scenarios of another memkind or platform")
        if problem := SCENARIOS[case.name](Bench(driver, check, copy, classify or driver.classify)):
            raise Failure(*problem)
        return
    if isinstance(case, Sequence):
        _require_runnable(driver, case)
        _check_sequence(driver, case, copy, classify)
        return
    with contextlib.ExitStack() as blocks:
        pairs, decoy = [], None
        if isinstance(case, Copy) and Variant.PEER_ACCESS in case.variants:
            driver.set_peer_access(True)
            blocks.callback(driver.set_peer_access, False)
        for pools in case.pools() if isinstance(case, Batch) else [case]:
            _require_runnable(driver, pools)
            decoy = _new_pair(driver, _decoy_of(pools), blocks) if pools.variants & cases.UPDATES else None
            pairs.append(_new_pair(driver, pools, blocks))
        _Trial(driver, case, pairs, copy, decoy).run()


def _new_pair(driver: Driver, case: Copy, blocks: contextlib.ExitStack) -> "_Pair":
    def new(side: Operand, is_symbol: bool) -> Block:
        if is_symbol:
            return end_of_symbol(driver, side.nbytes, side.device)
        return blocks.enter_context(_allocate(driver, side))

    dst = new(case.dst, case.symbol is case.dst)
    is_from_symbol = case.symbol is case.src and case.symbol is not case.dst
    return _Pair(case, dst, dst if case.shared else new(case.src, is_from_symbol))


def _decoy_of(case: Copy) -> Copy:
    """What a graph holds before an update: the same shape, between other blocks that are sound."""
    dst, src = (
        replace(side, nbytes=max(side.nbytes, case.span(side).stop), null=False, unmapped=False)
        for side in case.operands
    )
    if case.symbol:  # there is one variable, so it gets an earlier part of that
        dst, src = (replace(side, nbytes=2 * side.nbytes) for side in (dst, src))
    return replace(case, dst=dst, src=src, variants=case.variants - cases.UPDATES - {Variant.EARLIER_WORK})


def _require_runnable(driver: Driver, case: Case) -> None:
    """A stored or shrunk case may want more than this machine has, or may do harm on it."""
    if isinstance(case, Copy):
        sides, current = list(case.operands), case.device
        if not case.suits_its_form:
            raise NotImplementedError(f"cases that no {case.form.value} call is meant for")
    else:
        sides, current = [item for _, item in case.resolved() if isinstance(item, Operand)], 0
    for side in sides:
        if (memory := Memory.VMM if side.unmapped else side.memory) in driver.unavailable:
            raise NotImplementedError(f"{memory.value} memory: {driver.unavailable[memory]}")
        if max(side.device, current) >= driver.device_count:
            raise NotImplementedError("cases that need another GPU")
        if isinstance(case, Copy) and _overruns_foreign_memory(case, side, driver.emulated):
            raise NotImplementedError("overruns into memory that the fuzzer does not own")


def _overruns_foreign_memory(case: Copy, side: Operand, emulated: bool) -> bool:
    span = case.span(side)
    if not span or span.stop <= side.nbytes:
        return False
    same_page = (span.stop - 1) // mmap.PAGESIZE == (side.nbytes - 1) // mmap.PAGESIZE
    return not (same_page and span.start < side.nbytes and side.memory in cases.may_overrun(emulated))


def _allocate(driver: Driver, side: Operand) -> Block:
    try:
        return driver.allocate(side.memory, side.nbytes, side.device)
    except (DriverError, OSError) as error:
        if side.nbytes < cases.HUGE_BYTES:
            raise
        raise NotImplementedError(f"huge pitches in {side.memory.value} memory: {error}") from None


def _address(block: Block, side: Operand) -> int:
    if side.unmapped:  # the driver keeps the addresses reserved for a long time
        with open_driver().allocate(Memory.VMM, side.nbytes, side.device) as block:
            pass
    return 0 if side.null else block.address + side.offset


class _Pair:
    """The two live blocks of a copy, and what they should hold."""

    def __init__(self, case: Copy, dst: Block, src: Block) -> None:
        self._case = case
        self._src = Mirror(src, windows(case, case.src), is_source=True)
        self.dst = self._src if case.shared else Mirror(dst, windows(case, case.dst), is_source=False)
        self._addresses = _address(dst, case.dst), _address(src, case.src)

    def call(self, stream: int | None, *handles: int) -> Call:
        case, dst, src = self._case, self.dst.block, self._src.block
        dst_pitch, dst_slice_pitch = case.pitches(case.dst)
        src_pitch, src_slice_pitch = case.pitches(case.src)
        return Call(
            case,
            *self._addresses,
            *case.extent,
            dst_pitch,
            src_pitch,
            dst_slice_pitch,
            src_slice_pitch,
            stream,
            dst,
            src,
            *handles,
        )

    def queue_earlier_work(self, stream: int) -> None:
        """Set each operand's first byte on the stream, so that a copy that jumps the queue shows."""
        case = self._case
        for mirror, side in ((self.dst, case.dst), (self._src, case.src)):
            if case.has_earlier_work(side) and case.mode is not Mode.CAPTURE:
                with mirror.block.driver.on_device(side.device):
                    mirror.block.driver.memset_async(
                        mirror.block.address + side.offset, EARLIER_VALUE, 1, stream
                    )
                mirror.model[side.offset] = EARLIER_VALUE

    @property
    def follows_a_node(self) -> bool:
        return self._case.has_earlier_work(self._case.src)

    def add_earlier_node(self, graph: Graph, stream: int, byte: Block) -> None:
        """Has the graph copy `byte` to the source's first, before the case's own copy."""
        case, driver = self._case, self._src.block.driver
        arguments = self._addresses[1], byte.address, 1, Kind.DEFAULT
        if case.form.is_node:
            driver.create("graph_add_copy", graph.handle, 0, 0, *arguments)
        else:
            driver.check("memcpy_async", driver.memcpy(*arguments, stream))

    def prepare_launch(self) -> None:
        self.dst.fill()  # only what the launch does may count
        if self.follows_a_node:
            self._src.model[self._case.src.offset] = EARLIER_VALUE

    def expect(self, dst_index: Any = ..., src_index: Any = ...) -> None:
        """Makes the copy in the model."""
        case = self._case
        if not case.empty and case.form.is_memset:
            self.dst.view(case, case.dst)[...] = np.resize(list(case.item), (case.extent[0], 1))
        elif not case.empty:
            self.dst.view(case, case.dst)[dst_index] = self._src.view(case, case.src)[src_index].copy()

    def toggle_source(self) -> None:
        for window in windows(self._case, self._case.src) if self._case.reuses_source else ():
            self._src.block.array()[window.start : window.stop] ^= _SCRIBBLE

    def judge(self, when_promised: Bytes, was_refused: bool) -> None:
        expected, actual = self.dst.expected(), self.dst.actual()
        wrong = actual != expected
        if wrong.any():
            self._src.block.read(0, 1)  # raises if the call has unmapped it, which damages the process
        if self._case.reuses_source:
            self.toggle_source()
            if wrong.any() and np.array_equal(actual[wrong], expected[wrong] ^ _SCRIBBLE):
                detail = "the pageable source was read after the call had returned"
                raise Failure(Symptom.EARLY_RETURN, detail, self.dst.picture(actual))
        if wrong.any():
            detail = f"the destination differs in {np.count_nonzero(wrong)} of {wrong.size} places"
            if was_refused:
                detail = f"the copy was refused, yet {detail}"
            elif (actual >= MARK).all():
                detail = "the copy succeeded, and wrote nothing"
            raise Failure(Symptom.WRONG_BYTES, detail, self.dst.picture(actual))
        if not self._src.is_right():
            raise Failure(Symptom.WRONG_BYTES, "the source changed", self._src.picture(self._src.actual()))
        if not np.array_equal(when_promised, expected):
            moment = (
                "the call returned" if self._case.mode is Mode.BLOCKING else "the stream was synchronised"
            )
            detail = f"the bytes arrived only after {moment}"
            raise Failure(Symptom.EARLY_RETURN, detail, self.dst.picture(when_promised))


class _Trial:
    """One call of the function under test."""

    def __init__(
        self,
        driver: Driver,
        case: Copy | Batch,
        pairs: list[_Pair],
        copy: Callable[[Any], object],
        decoy: _Pair | None = None,
    ) -> None:
        self._driver = driver
        self._case = case
        self._pairs = pairs
        self._decoy = decoy
        self._copy = copy
        self._refusal: Exception | None = None
        self._first = case if isinstance(case, Copy) else case.parts[0].pools

    def run(self) -> None:
        driver, case = self._driver, self._case
        issue = {Mode.BLOCKING: self._block, Mode.STREAM: self._queue, Mode.CAPTURE: self._capture}[case.mode]
        with driver.on_device(case.device):
            try:
                when_promised = issue()
            finally:
                driver.synchronize()
        self._judge_refusal()
        for number, pair in enumerate(self._pairs):
            if isinstance(case, Copy) and not self._refusal:
                pair.expect()
            elif isinstance(case, Batch) and not self._refusal:
                pair.expect(list(case.parts[number].dst_index), list(case.parts[number].src_index))
            pair.judge(when_promised[number], self._refusal is not None)
        if self._refusal and case.flaw is Flaw.NEGATIVE_PITCH:
            raise NotImplementedError(DECLINED_PITCH)

    # Each way to issue the copy returns the destinations as they are when it should be complete.

    def _block(self) -> list[Bytes]:
        with self._driver.delay(self._first.default_stream):
            self._call(None, self._first.default_stream)
            return self._destinations()

    def _queue(self) -> list[Bytes]:
        handle, default = self._first.stream_handle, contextlib.nullcontext(self._first.default_stream)
        lent = self._driver.stream(self._case.device) if handle is None else default
        with lent as stream, self._driver.delay(stream):
            self._call(stream if handle is None else handle, stream)
            for pair in self._pairs:
                pair.toggle_source()
            self._driver.synchronize_stream(stream)
            return self._destinations()

    def _capture(self) -> list[Bytes]:
        driver = self._driver
        try:
            with driver.stream(self._case.device) as stream, contextlib.ExitStack() as cleanup:
                graph = self._build(stream, cleanup)
                if not self._refusal:
                    driver.synchronize()
                    for pair in self._pairs:
                        pair.prepare_launch()
                    with driver.delay(stream):
                        graph.launch(stream)
                        driver.synchronize_stream(stream)
                        return self._destinations()
        except DriverError as error:
            if self._refusal is None or isinstance(self._refusal, NotImplementedError):
                self._refusal = error
        return self._destinations()

    def _build(self, stream: int, cleanup: contextlib.ExitStack) -> Graph:
        """The instantiated graph that is to make the copy."""
        driver, variants = self._driver, self._first.variants
        begin = driver.new_graph if self._first.form.is_node else functools.partial(driver.capture, stream)
        follows = [pair for pair in self._pairs if pair.follows_a_node]
        if follows:
            byte = cleanup.enter_context(driver.allocate(Memory.DEVICE, 1, self._case.device))
            byte.write(bytes([EARLIER_VALUE]))
        with begin() as graph:
            for pair in follows:
                pair.add_earlier_node(graph, stream, byte)
            earlier = graph.first_node() if follows and self._first.form.is_node else 0
            self._call(stream, stream, graph.handle, earlier, pairs=[self._decoy] if self._decoy else ())
            if Variant.SET_PARAMS in variants and not self._refusal:
                self._call(stream, stream, graph.handle, graph.first_node())
        cleanup.callback(graph.destroy)
        if Variant.EXEC_SET_PARAMS in variants and not self._refusal:
            self._call(stream, stream, graph.handle, graph.first_node(), graph.executable)
        if Variant.GRAPH_UPDATE in variants and not self._refusal:
            with begin() as newer:
                self._call(stream, stream, newer.handle)
            cleanup.callback(newer.destroy)
            if not self._refusal:
                graph.update(newer)
        return graph

    def _destinations(self) -> list[Bytes]:
        return [pair.dst.actual() for pair in self._pairs]

    def _call(self, stream: int | None, meant: int, *handles: int, pairs: Collection[_Pair] = ()) -> None:
        """`meant` is the stream that a call with `stream` must follow."""
        for pair in self._pairs:
            pair.queue_earlier_work(meant)
        calls = [pair.call(stream, *handles) for pair in pairs or self._pairs]
        call: Call | BatchCall = calls[0]
        if isinstance(self._case, Batch):
            call = BatchCall(self._case, tuple(each.views() for each in calls), stream)
        try:
            self._copy(call)
        except Exception as error:
            self._refusal = error

    def _judge_refusal(self) -> None:
        refusal, flaw = self._refusal, self._case.flaw
        if isinstance(refusal, NotImplementedError):
            raise refusal
        if refusal and not flaw:
            changed = [pair.dst.picture(pair.dst.actual()) for pair in self._pairs if not pair.dst.is_right()]
            detail = f"{type(refusal).__name__}: {refusal}"
            raise Failure(Symptom.FALSE_REFUSAL, detail, *changed[:1]) from refusal
        if flaw and not refusal and flaw is not Flaw.NEGATIVE_PITCH:
            raise Failure(Symptom.MISSED_REFUSAL, f"{flaw.value} was accepted")


def _check_sequence(driver: Driver, case: Sequence, copy: CopyFunction, classify: Classifier | None) -> None:
    slots: dict[int, Block] = {}
    try:
        for step, item in case.resolved():
            if isinstance(item, Copy):
                _Trial(driver, item, [_Pair(item, slots[step.slot], slots[step.source])], copy).run()
            elif step.action in (Action.ALLOCATE, Action.FREE):
                if step.slot in slots:
                    slots.pop(step.slot).free()
                if step.action is Action.ALLOCATE:
                    slots[step.slot] = _allocate(driver, item)
            elif step.action is Action.REGISTER:
                slots[step.slot].register()
            elif step.action is Action.UNREGISTER:
                slots[step.slot].unregister()
            elif classify:
                _check_type(slots[step.slot], step.offset, classify)
    finally:
        for block in slots.values():
            block.free()


def _check_type(block: Block, offset: int, classify: Classifier) -> None:
    expected = block.memory.type_name, block.owner if block.memory.on_device else None
    try:
        answer: object = classify(block.address + offset)
    except Exception as error:
        answer = error
    if answer != expected:
        detail = f"{block.memory.value} memory is reported as {answer!r}, not as {expected!r}"
        raise Failure(Symptom.MISCLASSIFICATION, detail)
