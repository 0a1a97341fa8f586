"""The copy functions that the fuzzer can test."""

import ctypes
import importlib
import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import memkind
from memkind._core.errors import UncapturableError
from memkind._core.runtimes import loaded_libraries, loaded_runtimes
from memkind._driver import Block, Kind, Memory, open_driver
from memkind._driver.hip import Memcpy3DParms
from memkind._driver.symbols import symbol
from memkind._quirks import Way
from memkind.fuzz.cases import HUGE_BYTES, Case, Copy, Flaw, Form, Scenario, Sequence, in_form
from memkind.fuzz.cases.arguments import Constant, Invocation, Result, Structure
from memkind.fuzz.cases.calls import CONTEXT, SYMBOL, invocation, pitched
from memkind.fuzz.running.oracle import Call, Classifier, CopyFunction, check
from memkind.guard import rules
from memkind.guard.launch import built_library

RAW_SUBJECTS = ("default", "explicit")
DEFAULT_SUBJECTS = (*RAW_SUBJECTS, "memkind")
SUBJECT_OF = {way: way.value for way in Way} | {Way.ENGINE: "memkind"}
WAYS = {subject: way for way, subject in SUBJECT_OF.items()}
DECLINED_CAPTURE = "copies that memkind declines to capture"
_IN_FRONT_OF_HIP = ("guard", "strict-guard", "drop-in")  # they get HIP's own calls
_FILLS = {"header": Form.MEMSET, "memkind": Form.DRIVER_MEMSET}


@dataclass(frozen=True)
class Subject:
    copy: CopyFunction
    classify: Classifier | None = None
    explicit_copy: CopyFunction | None = None  # if it takes a kind, and `copy` gives it the default one

    def check(self, case: Case) -> None:
        if type(case) is Sequence and not (self.classify or case.copies()):
            raise NotImplementedError("queries, which this subject does not make")
        for copy in filter(None, (self.copy, self.explicit_copy)):
            check(case, copy, self.classify)


def as_taken_by(subject: str, case: Case) -> Case | None:
    """A subject that does not make HIP's own calls gets the same copy in the plain form."""
    if not isinstance(case, Copy):
        return None if isinstance(case, Scenario) and subject not in (*RAW_SUBJECTS, *WAYS) else case
    if not case.plain:  # only memkind promises NumPy's result for views and overlap
        return case if subject == "memkind" else None
    if subject in (*RAW_SUBJECTS, *_IN_FRONT_OF_HIP):
        return case
    if case.form.is_memset:  # of those forms, only the driver-style one has wide items
        return in_form(case, _FILLS[subject]) if subject in _FILLS else None
    return case if (subject, case.form, case.ndim) == ("header", Form.BATCH, 1) else in_form(case, Form.PLAIN)


def way_of(subject: str, case: Case) -> Way | None:
    """The part of memkind that answers for a subject's call, if any does."""
    is_reviewed = subject == "drop-in" and isinstance(case, Copy) and case.form is not Form.PLAIN
    return Way.GUARD if is_reviewed else WAYS.get(subject)


def _raw_copy(call: Call, kind: Kind) -> None:
    if call.case.form is Form.PLAIN:
        _plain_copy(call, kind)
    else:
        _hip_call(call, kind, _through_ctypes)


def _through_ctypes(made: Invocation, words: list[Any]) -> int:
    return int(getattr(open_driver().lib, made.function)(*words))


def _hip_call(call: Call, kind: Kind, send: Callable[[Invocation, list[Any]], int]) -> None:
    driver, case = open_driver(), call.case
    made = invocation(case, kind, driver.version)
    if not hasattr(driver.lib, made.function):
        raise NotImplementedError(f"{made.function}, which this runtime lacks")
    variables = {"dst": call.dst - case.dst.offset, "src": call.src - case.src.offset}
    variables.update(stream=call.stream or 0, graph=call.graph, node=call.node, executable=call.executable)
    if SYMBOL in made.arguments:
        variables.update(symbol=symbol(driver))
    if CONTEXT in made.arguments:
        variables.update(context=driver.create("get_context"))
    driver.check(made.function, send(made, made.words(variables, driver.version < (6,))))
    _finish(call)


def _finish(call: Call) -> None:
    if call.case.may_return_early:
        open_driver().synchronize_stream(call.case.form.default_stream)


def _plain_copy(call: Call, kind: Kind) -> None:
    case = call.case
    sides = pitched(case, case.dst, call.dst), pitched(case, case.src, call.src)
    _check_status(call, open_driver().copy(*sides, case.extent[: case.ndim], kind, call.stream))


def _check_status(call: Call, status: int) -> None:
    driver = open_driver()
    if status and call.case.ndim > 1 and max(call.dst_pitch, call.src_pitch) >= HUGE_BYTES:
        driver.clear_error()
        raise NotImplementedError("pitches that the runtime refuses as above its stated maximum")
    driver.check(driver.copy_operation(call.case.ndim, call.stream), status)


def default_copy(call: Call) -> None:
    """The raw runtime, left to work out the direction."""
    _raw_copy(call, Kind.DEFAULT)


def explicit_copy(call: Call) -> None:
    """The raw runtime, given the right kind."""
    _raw_copy(call, call.case.kind)


def memkind_copy(call: Call) -> None:
    try:
        if call.case.form.is_memset:
            _memkind_fill(call)
        elif call.case.strided:
            memkind.copy(*call.views(), stream=call.stream, blocking=call.stream is None)
        else:
            _memkind_geometry(call)
        if call.case.stream_handle is not None and len(call.case.gpus) > 1:
            memkind.synchronize()  # to memkind, a special handle is that of the memory's GPU
    except UncapturableError:
        if call.case.flaw or _must_be_capturable(call.case):
            raise
        raise NotImplementedError(DECLINED_CAPTURE) from None


def _memkind_geometry(call: Call) -> None:
    case = call.case
    dst, dst_offset = _memkind_operand(call.dst, call.dst_block)
    src, src_offset = _memkind_operand(call.src, call.src_block)
    options: dict[str, Any] = {"dst_offset": dst_offset, "src_offset": src_offset}
    options.update(stream=call.stream, blocking=call.stream is None)
    if case.ndim == 1:
        memkind.copy(dst, src, nbytes=call.width, **options)
        return
    options.update(width=call.width, height=call.height, dst_pitch=call.dst_pitch, src_pitch=call.src_pitch)
    if case.ndim == 2:
        memkind.copy2d(dst, src, **options)
        return
    options.update(dst_slice_pitch=call.dst_slice_pitch, src_slice_pitch=call.src_slice_pitch)
    memkind.copy3d(dst, src, depth=call.depth, **options)


def _memkind_fill(call: Call) -> None:
    case, size = call.case, len(call.case.item)
    is_vouched_for = case.flaw is Flaw.OVERRUN and case.dst.memory is Memory.REGISTERED
    if is_vouched_for or (case.flaw is Flaw.NARROW_PITCH and call.height == 1):
        raise NotImplementedError("a lone row's pitch or a registration's end, which an array lacks")
    layout = (*case.shape[:-1], call.width // size), (*case.dst.strides[:-1], size)
    dst = memkind.View(call.dst, *layout, size, owner=call.dst_block)
    memkind.fill(dst, case.item, stream=call.stream, blocking=call.stream is None)


def _memkind_operand(address: int, block: Block) -> tuple[Any, int]:
    """A bare address, except where only an array can vouch for the bytes beyond a registration."""
    if address and block.memory is Memory.PARTLY_REGISTERED:
        return block.array(), address - block.address
    return address, 0


def _must_be_capturable(case: Copy) -> bool:
    staged = (Memory.PAGEABLE, Memory.PARTLY_REGISTERED, Memory.VMM_OF_PEER)
    one_gpu = case.device == case.dst.device == case.src.device
    sides = [case.dst] if case.form.is_memset else case.operands
    return case.plain and one_gpu and not any(side.memory in staged for side in sides)


def _classifier(classify: Callable[[int], memkind.PointerInfo]) -> Classifier:
    def type_and_gpu(address: int) -> tuple[str, int | None]:
        info = classify(address)
        return info.type.name.lower(), info.device if info.type is memkind.MemoryType.DEVICE else None

    return type_and_gpu


memkind_classify = _classifier(memkind.classify)


def header_copy(call: Call) -> None:
    """memkind.h, as a library that includes it calls it."""
    case, driver, stream = call.case, open_driver(), call.stream or 0
    arguments = {"stream": stream, "dst": call.dst, "src": call.src, "width": call.width}
    arguments.update(dst_pitch=call.dst_pitch, src_pitch=call.src_pitch, height=call.height)
    if case.form.is_memset:
        arguments.update(value=case.item[0], depth=call.depth, dst_rows=pitched(case, case.dst, 0).rows)
        driver.check("memkind_memset", rules.fill(case.ndim, call.stream is None, **arguments))
        _finish(call)
    elif case.form is Form.BATCH:
        half = call.width // 2
        halves = (call.dst, call.src, half), (call.dst + half, call.src + half, call.width - half)
        driver.check("memkind_memcpy_batch_async", rules.copy_batch(halves, stream))
    else:
        if case.ndim == 3:
            sides = pitched(case, case.dst, call.dst), pitched(case, case.src, call.src)
            parameters = Memcpy3DParms.of(*sides, case.extent, Kind.DEFAULT)
            arguments["parms"] = ctypes.addressof(parameters)
        status = rules.copy(case.ndim, call.stream is None, **arguments)
        driver.check(driver.copy_operation(case.ndim, call.stream), status)


def _on_hip(subject: Subject) -> Subject:
    if open_driver().platform != "hip":
        raise ImportError("memkind.h and the guard are for HIP, and this runtime is CUDA")
    return subject


def _guard() -> Subject:
    if not any(path.endswith(built_library("guard").name) for path in loaded_libraries()):
        raise ImportError("this process is not guarded; start it with `memkind guard`")
    return _on_hip(Subject(default_copy, open_driver().classify, explicit_copy))


def _drop_in() -> Subject:
    """hip-python's drop-in."""
    hip = _started(importlib.import_module("memkind.compat.hip"))

    def convert(argument: object, word: Any) -> object:
        if isinstance(argument, Structure):
            return ctypes.addressof(word if argument.by_value else word._obj)
        return hip.hipMemcpyKind(word.value) if isinstance(argument, Constant) else word.value

    def send(made: Invocation, words: list[Any]) -> int:
        function = getattr(hip, made.function, None)
        given = [pair for pair in zip(made.arguments, words, strict=True) if not isinstance(pair[0], Result)]
        if not function or len(inspect.signature(function).parameters) != len(given):
            raise NotImplementedError(f"{made.function}, which hip-python cannot make")
        return int(function(*itertools.starmap(convert, given))[0])

    return Subject(
        lambda call: _hip_call(call, Kind.DEFAULT, send),
        open_driver().classify,
        lambda call: _hip_call(call, call.case.kind, send),
    )


def _binding_copy(module: Any, prefix: str, kind: object) -> Callable[[Call], Any]:
    """The 1D and 2D copies of a Python binding, whose functions take the C arguments."""

    def copy(call: Call) -> Any:
        if call.case.ndim == 1:
            name, arguments = prefix, [call.dst, call.src, call.width, kind]
        elif call.case.ndim == 2:
            name = f"{prefix}2D"
            arguments = [call.dst, call.dst_pitch, call.src, call.src_pitch, call.width, call.height, kind]
        else:
            raise NotImplementedError("3D copies through a Python binding")
        if call.stream is None:
            return getattr(module, name)(*arguments)
        return getattr(module, f"{name}Async")(*arguments, call.stream)

    return copy


def _require_one_runtime(binding: str) -> None:
    """To a second runtime, the oracle's memory would be foreign."""
    platform, tested = open_driver().platform, open_driver().path
    if others := [path for kind, path in loaded_runtimes() if kind == platform and path != tested]:
        raise ImportError(f"{binding} uses {others[0]}, not {tested}; pass that as --hip-library")


def _started(hip: Any) -> Any:
    hip.hipRuntimeGetVersion()  # makes it load its runtime
    _require_one_runtime("hip-python")
    return hip


def _hip_python() -> Subject:
    hip = _started(importlib.import_module("hip").hip)
    binding = _binding_copy(hip, "hipMemcpy", hip.hipMemcpyKind.hipMemcpyDefault)
    return Subject(lambda call: _check_status(call, int(binding(call)[0])))


def _cupy() -> Subject:
    runtime = importlib.import_module("cupy.cuda.runtime")
    _require_one_runtime("CuPy")
    names = ("pageable", "pinned", "device", "managed")  # by the values of CuPy's memoryType constants

    def classify(address: int) -> tuple[str, int | None]:
        attributes = runtime.pointerGetAttributes(address)
        name = names[attributes.type]
        return name, attributes.device if name == "device" else None

    return Subject(_binding_copy(runtime, "memcpy", runtime.memcpyDefault), classify)


BUILT_IN: dict[str, Callable[[], Subject]] = {
    "default": lambda: Subject(default_copy, open_driver().classify),
    "explicit": lambda: Subject(explicit_copy, open_driver().classify),
    "memkind": lambda: Subject(memkind_copy, memkind_classify),
    "header": lambda: _on_hip(Subject(header_copy, _classifier(rules.classify))),
    "guard": _guard,
    "strict-guard": _guard,
    "drop-in": _drop_in,
    "hip-python": _hip_python,
    "cupy": _cupy,
}


def load_subject(name: str) -> Subject:
    """A built-in subject, or the copy function that `module:function` names."""
    if name in BUILT_IN:
        return BUILT_IN[name]()
    module, _, function = name.partition(":")
    copy = getattr(importlib.import_module(module), function)
    if not callable(copy):
        raise TypeError(f"{name} is a {type(copy).__name__}, not a function")
    return Subject(copy)
