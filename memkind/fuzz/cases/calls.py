"""Which HIP function makes a case, and with what arguments. The structures follow HIP's driver_types.h."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from memkind._driver import Kind, Pitched
from memkind._driver.symbols import SYMBOL_BYTES
from memkind.fuzz.cases import SETTERS, Copy, Form, Mode, Operand, Variant

from .arguments import NULL, Argument, Constant, Int, Invocation, Result, Structure, Value, Variable

STREAM, GRAPH, CONTEXT = Variable("stream"), Variable("graph"), Variable("context")
SYMBOL, _NODE, _EXECUTABLE = Variable("symbol"), Variable("node"), Variable("executable")
_DESTINATION, _SOURCE = Variable("dst"), Variable("src")
_HOST = Constant("hipMemoryTypeHost", 1, before_6=0)
_DEVICE = Constant("hipMemoryTypeDevice", 2, before_6=1)
_UNIFIED = Constant("hipMemoryTypeUnified", 11, before_6=3)
_DIRECTIONS = {Kind.HOST_TO_DEVICE: "HtoD", Kind.DEVICE_TO_HOST: "DtoH", Kind.DEVICE_TO_DEVICE: "DtoD"}
_NODE_WORDS = 32  # of hipGraphNodeParams
_COPY_OR_FILL = re.compile(r"hip(?!.*(GetParams|CopyAttributes)).*(Mem[cC]py|Memset|Copy|Fill)")

Arguments = list[Argument]
Fields = dict[str, Value]


def kind_constant(kind: Kind) -> Constant:
    return Constant("hipMemcpy" + kind.name.title().replace("_", ""), kind.value)


def pitched(case: Copy, side: Operand, address: int) -> Pitched:
    """One side of a raw copy."""
    pitch, slice_pitch = case.pitches(side)
    if case.ndim < 3:
        return Pitched(address, pitch, case.extent[1])
    x, xsize = case.position(side), pitch * (Variant.XSIZE in case.variants)
    return Pitched(address - x, pitch, slice_pitch // pitch, (x, 0, 0), xsize)


@dataclass(frozen=True)
class _Side:
    name: str
    pointer: Variable
    x: int
    pitch: int
    rows: int
    xsize: int
    gpu: Int
    type: Constant  # as a driver-style call is told

    @classmethod
    def of(cls, case: Copy, name: str, block: Variable, is_unified: bool) -> "_Side":
        side: Operand = getattr(case, name)
        layout = pitched(case, side, side.offset)
        pointer = NULL if side.null else Variable(block.name, layout.address)
        told = _UNIFIED if is_unified else _DEVICE if case.is_labelled_device(side) else _HOST
        x = layout.position[0]
        return cls(name, pointer, x, layout.pitch, layout.rows, layout.xsize, Int(side.device), told)

    def fields(self, **fields: Value) -> Fields:
        return {self.name + name: value for name, value in fields.items()}

    def pitched_pointer(self) -> Fields:
        return self.fields(Ptr=self.pointer, Pitch=self.pitch, XSize=self.xsize, YSize=self.rows)

    def place_3d(self) -> Fields:
        return self.fields(Array=NULL, X=self.x, Y=0, Z=0) | self.pitched_pointer()

    def typed_pointer(self) -> Fields:
        """Only the pointer that the type selects is set."""
        host, device = (self.pointer, NULL) if self.type is _HOST else (NULL, self.pointer)
        return self.fields(MemoryType=self.type, Host=host, Device=device, Array=NULL)


@dataclass(frozen=True)
class _Request:
    dst: _Side
    src: _Side
    width: int
    height: int
    depth: int
    kind: Constant
    version: tuple[int, ...]
    case: Copy

    @property
    def value(self) -> Int:
        return Int(int.from_bytes(self.case.item, "little"))

    @property
    def items(self) -> int:
        """A memset's, in a row."""
        return self.width // len(self.case.item)

    @property
    def extent(self) -> Fields:
        return {"width": self.width, "height": self.height, "depth": self.depth}

    @property
    def parms(self) -> Fields:
        return {**self.src.place_3d(), **self.dst.place_3d(), **self.extent, "kind": self.kind}


def _linear(copy: _Request) -> Arguments:
    return [copy.dst.pointer, copy.src.pointer, copy.width, copy.kind]


def _pitched(copy: _Request) -> Arguments:
    dst, src = copy.dst, copy.src
    return [dst.pointer, dst.pitch, src.pointer, src.pitch, copy.width, copy.height, copy.kind]


def _box(copy: _Request) -> Arguments:
    return [Structure("hipMemcpy3DParms", copy.parms)]


def _driver_linear(copy: _Request) -> Arguments:
    return _linear(copy)[:-1]


def _driver_pitched(copy: _Request) -> Arguments:
    fields: Fields = {}
    for side in (copy.src, copy.dst):
        fields |= side.fields(XInBytes=0, Y=0) | side.typed_pointer() | side.fields(Pitch=side.pitch)
    return [Structure("hip_Memcpy2D", {**fields, "WidthInBytes": copy.width, "Height": copy.height})]


def _driver_box(copy: _Request) -> Arguments:
    size = Int if copy.version < (6,) else int
    fields: Fields = {}
    for side in (copy.src, copy.dst):
        fields |= side.fields(XInBytes=size(side.x), Y=size(0), Z=size(0), LOD=size(0))
        fields |= side.typed_pointer() | side.fields(Pitch=size(side.pitch), Height=size(side.rows))
    fields |= {"WidthInBytes": size(copy.width), "Height": size(copy.height), "Depth": size(copy.depth)}
    return [Structure("HIP_MEMCPY3D", fields)]


def _peer_linear(copy: _Request) -> Arguments:
    return [copy.dst.pointer, copy.dst.gpu, copy.src.pointer, copy.src.gpu, copy.width]


def _peer_box(copy: _Request) -> Arguments:
    src, dst = (side.place_3d() | side.fields(Device=side.gpu) for side in (copy.src, copy.dst))
    return [Structure("hipMemcpy3DPeerParms", src | dst | copy.extent)]


def _batch_linear(copy: _Request) -> Arguments:
    """The two halves are its entries."""
    half = copy.width // 2
    sizes: Fields = {"first": half, "second": copy.width - half} if half else {"first": copy.width}
    tables = [
        Structure(f"{side.name}s", {name: Variable(side.pointer.name, side.pointer.offset + start)
                                    for name, start in zip(sizes, (0, half), strict=False)})
        for side in (copy.dst, copy.src)
    ]  # fmt: skip
    return [*tables, Structure("sizes", sizes), len(sizes), NULL, NULL, 0, Result("failed", is_number=True)]


def _batch_box(copy: _Request) -> Arguments:
    fields: Fields = {}
    for side in (copy.src, copy.dst):
        fields |= side.fields(Type=Constant("hipMemcpyOperandTypePointer", 1), Ptr=side.pointer)
        fields |= side.fields(RowLength=side.pitch, LayerHeight=side.rows, LocHint=0)
    order = ("DuringApiCall", 2) if copy.case.reuses_source else ("Stream", 1)
    fields |= {
        **copy.extent,
        "order": Constant(f"hipMemcpySrcAccessOrder{order[0]}", order[1]),
        "flags": Int(0),
    }
    return [1, Structure("hipMemcpy3DBatchOp", fields), Result("failed", is_number=True), 0]


def _driver_node(copy: _Request) -> Arguments:
    return [*_driver_box(copy), CONTEXT]


def _any_node(type: Constant, fields: Fields) -> Arguments:
    fields = {"type": type, "pad": 0, **fields}
    return [
        Structure(
            "hipGraphNodeParams", fields | {f"pad{word}": 0 for word in range(len(fields), _NODE_WORDS)}
        )
    ]


def _generic_node(copy: _Request) -> Arguments:
    return _any_node(Constant("hipGraphNodeTypeMemcpy", 1), {"flags": 0, "reserved": 0, **copy.parms})


def _symbol(copy: _Request) -> Arguments:
    """Its kind is always explicit, since most releases take no other."""
    variable = copy.case.symbol
    assert variable
    sides = (SYMBOL, copy.src.pointer) if variable is copy.case.dst else (copy.dst.pointer, SYMBOL)
    return [
        *sides,
        copy.width,
        SYMBOL_BYTES - variable.nbytes + variable.offset,
        kind_constant(copy.case.kind),
    ]


def _memset_linear(copy: _Request) -> Arguments:
    return [copy.dst.pointer, copy.value, copy.items]


def _memset_pitched(copy: _Request) -> Arguments:
    """The width is in bytes for any size of item, as HIP's code and tests have it."""
    return [copy.dst.pointer, copy.dst.pitch, copy.value, copy.width, copy.height]


def _memset_box(copy: _Request) -> Arguments:
    pointer = Structure("hipPitchedPtr", copy.dst.pitched_pointer(), by_value=True)
    return [pointer, copy.value, Structure("hipExtent", copy.extent, by_value=True)]


def _memset_fields(copy: _Request) -> Fields:
    fields: Fields = {"dst": copy.dst.pointer, "elementSize": Int(len(copy.case.item)), "height": copy.height}
    return fields | {"pitch": copy.dst.pitch * (copy.case.ndim > 1), "value": copy.value, "width": copy.items}


def _memset_node(copy: _Request) -> Arguments:
    return [Structure("hipMemsetParams", _memset_fields(copy))]


def _driver_memset_node(copy: _Request) -> Arguments:
    if copy.version >= (7,):
        return [*_memset_node(copy), CONTEXT]
    fields, order = _memset_fields(copy), ("dst", "pitch", "value", "elementSize", "width", "height")
    return [Structure("HIP_MEMSET_NODE_PARAMS", {name: fields[name] for name in order}), CONTEXT]


def _generic_memset_node(copy: _Request) -> Arguments:
    return _any_node(Constant("hipGraphNodeTypeMemset", 2), _memset_fields(copy))


_ANY, _BLOCKING, _QUEUED, _IN_GRAPH = tuple(Mode), (Mode.BLOCKING,), (Mode.STREAM,), (Mode.CAPTURE,)

# By form and axes. In a name, * stands for "Async" unless the call blocks, and {} for a word of _WORDS.
_FUNCTIONS: dict[tuple[Form, int], tuple[str, Callable[[_Request], Arguments], tuple[Mode, ...]]] = {
    (Form.PLAIN, 1): ("hipMemcpy*", _linear, _ANY),
    (Form.PLAIN, 2): ("hipMemcpy2D*", _pitched, _ANY),
    (Form.PLAIN, 3): ("hipMemcpy3D*", _box, _ANY),
    (Form.PER_THREAD, 1): ("hipMemcpy*_spt", _linear, _ANY),
    (Form.PER_THREAD, 2): ("hipMemcpy2D*_spt", _pitched, _ANY),
    (Form.PER_THREAD, 3): ("hipMemcpy3D*_spt", _box, _ANY),
    (Form.WITH_STREAM, 1): ("hipMemcpyWithStream", _linear, _QUEUED),
    (Form.DRIVER, 1): ("hipMemcpy{direction}*", _driver_linear, _ANY),
    (Form.DRIVER, 2): ("hipMemcpyParam2D*", _driver_pitched, _ANY),
    (Form.DRIVER, 3): ("hipDrvMemcpy3D*", _driver_box, _ANY),
    (Form.DRIVER_UNALIGNED, 2): ("hipDrvMemcpy2DUnaligned", _driver_pitched, _BLOCKING),
    (Form.PEER, 1): ("hipMemcpyPeer*", _peer_linear, _ANY),
    (Form.PEER, 3): ("hipMemcpy3DPeer*", _peer_box, _ANY),
    (Form.BATCH, 1): ("hipMemcpyBatchAsync", _batch_linear, _QUEUED + _IN_GRAPH),
    (Form.BATCH, 3): ("hipMemcpy3DBatchAsync", _batch_box, _QUEUED + _IN_GRAPH),
    (Form.SYMBOL, 1): ("hipMemcpy{symbol}*", _symbol, _ANY),
    (Form.PER_THREAD_SYMBOL, 1): ("hipMemcpy{symbol}*_spt", _symbol, _ANY),
    (Form.NODE, 1): ("hipGraphAddMemcpyNode1D", _linear, _IN_GRAPH),
    (Form.NODE, 3): ("hipGraphAddMemcpyNode", _box, _IN_GRAPH),
    (Form.DRIVER_NODE, 3): ("hipDrvGraphAddMemcpyNode", _driver_node, _IN_GRAPH),
    (Form.GENERIC_NODE, 3): ("hipGraphAddNode", _generic_node, _IN_GRAPH),
    (Form.SYMBOL_NODE, 1): ("hipGraphAddMemcpyNode{symbol}", _symbol, _IN_GRAPH),
    (Form.MEMSET, 1): ("hipMemset*", _memset_linear, _ANY),
    (Form.MEMSET, 2): ("hipMemset2D*", _memset_pitched, _ANY),
    (Form.MEMSET, 3): ("hipMemset3D*", _memset_box, _ANY),
    (Form.PER_THREAD_MEMSET, 1): ("hipMemset*_spt", _memset_linear, _ANY),
    (Form.PER_THREAD_MEMSET, 2): ("hipMemset2D*_spt", _memset_pitched, _ANY),
    (Form.PER_THREAD_MEMSET, 3): ("hipMemset3D*_spt", _memset_box, _ANY),
    (Form.DRIVER_MEMSET, 1): ("hipMemsetD{bits}*", _memset_linear, _ANY),
    (Form.DRIVER_MEMSET, 2): ("hipMemsetD2D{bits}*", _memset_pitched, _ANY),
    **{
        (form, ndim): (function, arguments, _IN_GRAPH)
        for form, function, arguments in (
            (Form.MEMSET_NODE, "hipGraphAddMemsetNode", _memset_node),
            (Form.DRIVER_MEMSET_NODE, "hipDrvGraphAddMemsetNode", _driver_memset_node),
            (Form.GENERIC_MEMSET_NODE, "hipGraphAddNode", _generic_memset_node),
        )
        for ndim in (1, 2)
    },
}
_WORDS = {"direction": _DIRECTIONS.values(), "symbol": ("ToSymbol", "FromSymbol"), "bits": ("8", "16", "32")}


def _spelled(pattern: str, mode: Mode, variants: Collection[Variant], **words: str) -> str:
    name = pattern.replace("*", "" if mode is Mode.BLOCKING else "Async").format(**words)
    if SETTERS.isdisjoint(variants):
        return name
    return re.sub("Add(.*Node)", "Exec" * (Variant.EXEC_SET_PARAMS in variants) + r"\1SetParams", name)


def every_call() -> Iterator[tuple[Form, int, Mode, str]]:
    """Each way to make a case, with each of its functions."""
    for (form, ndim), (pattern, _, modes) in _FUNCTIONS.items():
        setters = [(), *([setter] for setter in SETTERS & form.variants)]
        words = [{key: word} for key in _WORDS if key in pattern for word in _WORDS[key]] or [{}]
        for mode, variants, word in itertools.product(modes, setters, words):
            yield form, ndim, mode, _spelled(pattern, mode, variants, **word)


def unknown_calls(exported: Iterable[str]) -> tuple[str, ...]:
    """Those of a runtime's functions that copy or fill by their names, and that no case makes."""
    known = {function for *_, function in every_call()}
    return tuple(sorted({name for name in exported if _COPY_OR_FILL.match(name)} - known))


def function_for(case: Copy) -> str | None:
    """None if no function of the case's form is meant for it."""
    pattern, _, modes = _FUNCTIONS.get((case.form, case.ndim), ("", None, ()))
    if case.mode not in modes or not case.plain or not case.suits_its_form:
        return None
    if "direction" in pattern and case.kind not in _DIRECTIONS:
        return None
    words = {"direction": _DIRECTIONS.get(case.kind, ""), "bits": str(8 * len(case.item))}
    words["symbol"] = "ToSymbol" if case.symbol is case.dst else "FromSymbol"
    return _spelled(pattern, case.mode, case.variants, **words)


def invocation(
    case: Copy, kind: Kind, version: tuple[int, ...], dst: Variable = _DESTINATION, src: Variable = _SOURCE
) -> Invocation:
    """`dst` and `src` are the starts of the blocks. Raises NotImplementedError if there is no function."""
    function = function_for(case)
    if function is None:
        raise NotImplementedError(f"cases that no {case.form.value} call is meant for")
    sides = (_Side.of(case, *side, kind is Kind.DEFAULT) for side in (("dst", dst), ("src", src)))
    request = _Request(next(sides), next(sides), *case.extent, kind_constant(kind), version, case)
    arguments = _FUNCTIONS[case.form, case.ndim][1](request)
    if Variant.EXEC_SET_PARAMS in case.variants:
        return Invocation(function, (_EXECUTABLE, _NODE, *arguments))
    if Variant.SET_PARAMS in case.variants:
        return Invocation(function, (_NODE, *(one for one in arguments if one != CONTEXT)))
    if case.form.is_node:
        earlier = (Structure("nodes", {"first": _NODE}), 1) if case.has_earlier_work(case.src) else (NULL, 0)
        return Invocation(function, (Result("node"), GRAPH, *earlier, *arguments))
    return Invocation(function, (*arguments, *[STREAM] * (case.mode is not Mode.BLOCKING)))
