"""A case as statements that read the same in C++ and Python. The templates define what they call."""

from dataclasses import dataclass

from memkind._driver import Kind, Memory
from memkind._driver.memory import registered_parts
from memkind.fuzz.cases import Action, Case, Copy, Mode, Operand, Sequence
from memkind.fuzz.mirror import MARK, windows
from memkind.fuzz.oracle import EARLIER_VALUE, Symptom
from memkind.fuzz.subjects import pitched

_FREE = {
    Memory.PINNED: "check(hipHostFree({name}))",
    Memory.MANAGED: "check(hipFree({name}))",
    Memory.DEVICE: "check(hipFree({name}))",
    Memory.PITCHED: "check(hipFree({name}))",
    Memory.POOL: "free_pool({name})",
    Memory.VMM: "free_vmm({name}, {nbytes}, {device})",
}


@dataclass(frozen=True)
class Statement:
    """An expression, perhaps assigned to a new variable; or else a note that starts a paragraph."""

    code: str = ""
    variable: str = ""
    note: str = ""


def statements(case: Case, symptom: Symptom, explicit: bool) -> list[Statement]:
    program = _Program(symptom, explicit)
    if isinstance(case, Sequence):
        program.sequence(case)
    else:
        program.allocate("dst", case.dst)
        program.allocate("src", case.src)
        program.copy(case, "dst", "src", "")
    return program.statements


def _at(name: str, offset: int) -> str:
    return f"{name} + {offset}" if offset else name


def _contents(name: str, side: Operand) -> str:
    """The variable through which an operand is filled and read."""
    return f"{name}_host" if side.memory is Memory.REGISTERED_ALIAS else name


class _Program:
    def __init__(self, symptom: Symptom, explicit: bool) -> None:
        self.statements: list[Statement] = []
        self._symptom = symptom
        self._explicit = explicit
        self._device = 0

    def _do(self, code: str, variable: str = "") -> None:
        self.statements.append(Statement(code, variable))

    def _note(self, note: str) -> None:
        self.statements.append(Statement(note=note))

    def _use(self, device: int) -> None:
        if device != self._device:
            self._do(f"check(hipSetDevice({device}))")
        self._device = device

    def allocate(self, name: str, side: Operand) -> None:
        self._use(side.device)
        parts = registered_parts(side.memory, side.nbytes)
        if not parts:
            owner = f", {side.device}" if side.memory in (Memory.VMM, Memory.VMM_CHUNKS) else ""
            self._do(f"allocate_{side.memory.value}({side.nbytes}{owner})", name)
            return
        host = _contents(name, side)
        self._do(f"allocate_pageable({side.nbytes})", host)
        for part in parts:
            self._register(_at(host, part.start), len(part))
        if side.memory is Memory.REGISTERED_ALIAS:
            self._do(f"device_alias({host})", name)

    def _register(self, address: str, nbytes: int) -> None:
        self._do(f"check(hipHostRegister({address}, {nbytes}, PORTABLE_AND_MAPPED))")

    def _free(self, name: str, side: Operand) -> None:
        self._use(side.device)
        if registered_parts(side.memory, side.nbytes):
            self._do(f"check(hipHostUnregister({_contents(name, side)}))")
        call = _FREE.get(side.memory, "free_pageable({name}, {nbytes})")
        self._do(call.format(name=_contents(name, side), nbytes=side.nbytes, device=side.device))

    def sequence(self, case: Sequence) -> None:
        slots: dict[int, tuple[str, Operand]] = {}
        for number, (step, item) in enumerate(case.resolved()):
            if isinstance(item, Copy):
                self.copy(item, slots[step.slot][0], slots[step.source][0], str(number))
                continue
            if step.action in (Action.ALLOCATE, Action.FREE) and step.slot in slots:
                self._free(*slots.pop(step.slot))
            name = slots[step.slot][0] if step.slot in slots else f"block{number}"
            if step.action is not Action.FREE:
                slots[step.slot] = name, item
            if step.action is Action.ALLOCATE:
                self.allocate(name, item)
            elif step.action is Action.REGISTER:
                self._use(item.device)
                self._register(name, item.nbytes)
            elif step.action is Action.UNREGISTER:
                self._do(f"check(hipHostUnregister({name}))")
            elif step.action is Action.CLASSIFY:
                self._do(f'expect_type({_at(name, step.offset)}, "{item.memory.type_name}", {item.device})')

    def copy(self, case: Copy, dst: str, src: str, tag: str) -> None:
        """`tag` keeps the variables of several copies apart."""
        self._fill(case, case.src, src, 0)
        self._fill(case, case.dst, dst, MARK)
        expected = f"expected{tag}"
        self._model(case, expected)
        self._note("The copy.")
        self._use(case.device)
        stream = "NULL" if case.mode is Mode.BLOCKING else f"stream{tag}"
        if case.mode is not Mode.BLOCKING:
            self._do("new_stream()", stream)
        if case.mode is Mode.CAPTURE:
            self._captured(case, dst, src, stream, f"graph{tag}")
        else:
            self._direct(case, dst, src, stream)
        if case.mode is not Mode.BLOCKING:
            self._do(f"check(hipStreamSynchronize({stream}))")
        if self._symptom is not Symptom.EARLY_RETURN:
            self._do("wait_for_every_gpu()")
        self._compare(case, dst, expected)

    def _fill(self, case: Copy, side: Operand, name: str, first: int) -> None:
        for window in windows(case, side):
            arguments = f"{_contents(name, side)}, {window.start}, {window.stop}, {first}"
            self._do(
                f"fill_device({arguments}, {side.device})" if side.memory.on_device else f"fill({arguments})"
            )

    def _model(self, case: Copy, expected: str) -> None:
        self._note("What the destination should hold afterwards.")
        self._do(f"allocate_pageable({case.dst.nbytes})", expected)
        for window in windows(case, case.dst):
            self._do(f"fill({expected}, {window.start}, {window.stop}, {MARK})")
        sides = (number for side in case.operands for number in (side.offset, *case.pitches(side)))
        if case.moves_bytes:
            self._do(f"reference_copy({expected}, {', '.join(map(str, (*sides, *case.extent)))})")
        if case.has_earlier_work(case.src):
            self._do(f"memset({_at(expected, case.dst.offset)}, {EARLIER_VALUE}, 1)")

    def _direct(self, case: Copy, dst: str, src: str, stream: str) -> None:
        pending = [
            _at(name, side.offset)
            for name, side in ((dst, case.dst), (src, case.src))
            if case.has_earlier_work(side)
        ]
        if pending or self._symptom is Symptom.EARLY_RETURN:
            self._do(f"keep_busy({stream})")
        for address in pending:
            self._do(f"check(hipMemsetAsync({address}, {EARLIER_VALUE}, 1, {stream}))")
        self._call(case, dst, src, stream)
        if case.reuses_source:
            self._fill(case, case.src, src, 1)

    def _captured(self, case: Copy, dst: str, src: str, stream: str, graph: str) -> None:
        self._do(f"check(hipStreamBeginCapture({stream}, GLOBAL_CAPTURE))")
        self._call(case, dst, src, stream)
        self._do(f"instantiate_capture({stream})", graph)
        self._note("Only what the launch does may count.")
        self._do("wait_for_every_gpu()")
        self._fill(case, case.dst, dst, MARK)
        if self._symptom is Symptom.EARLY_RETURN:
            self._delay_launch(case, stream)
        self._do(f"check(hipGraphLaunch({graph}, {stream}))")

    def _delay_launch(self, case: Copy, stream: str) -> None:
        """HIP may move a captured copy to the null stream of the GPU that owns the memory."""
        owners = sorted(case.gpus - {case.device})
        for owner in owners:
            self._use(owner)
            self._do("keep_busy(NULL)")
        self._use(case.device)
        if not owners:
            self._do(f"keep_busy({stream})")

    def _call(self, case: Copy, dst: str, src: str, stream: str) -> None:
        to, start = (
            "NULL" if side.null else _at(name, side.offset - case.position(side))
            for name, side in ((dst, case.dst), (src, case.src))
        )
        width, height, depth = case.extent
        kind = "hipMemcpy" + (case.kind if self._explicit else Kind.DEFAULT).name.title().replace("_", "")
        if case.ndim == 1:
            function, arguments = "hipMemcpy", f"{to}, {start}, {width}, {kind}"
        elif case.ndim == 2:
            dst_pitch, src_pitch = (case.pitches(side)[0] for side in case.operands)
            function, arguments = (
                "hipMemcpy2D",
                f"{to}, {dst_pitch}, {start}, {src_pitch}, {width}, {height}, {kind}",
            )
        else:
            sides = f"{_pitched_side(case, case.dst, to)}, {_pitched_side(case, case.src, start)}"
            function, arguments = "hipMemcpy3D", f"parameters({sides}, {width}, {height}, {depth}, {kind})"
        call = (
            f"{function}({arguments})"
            if case.mode is Mode.BLOCKING
            else f"{function}Async({arguments}, {stream})"
        )
        self._do(f"expect_refusal({call})" if case.flaw else f"check({call})")

    def _compare(self, case: Copy, dst: str, expected: str) -> None:
        for window in windows(case, case.dst):
            arguments = f"{_contents(dst, case.dst)}, {expected}, {window.start}, {window.stop}"
            on_device = case.dst.memory.on_device
            self._do(
                f"compare_device({arguments}, {case.dst.device})" if on_device else f"compare({arguments})"
            )


def _pitched_side(case: Copy, side: Operand, address: str) -> str:
    layout = pitched(case, side, 0)
    return f"pitched_side({address}, {layout.position[0]}, {layout.pitch}, {layout.xsize}, {layout.rows})"
