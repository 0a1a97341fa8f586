"""Makes one small copy through any of HIP's entry points. The structures are written from HIP's headers."""

import ctypes
from typing import NamedTuple

from memkind._driver import Kind, Pitched, open_driver
from memkind._driver.base import Graph
from memkind._driver.hip import Memcpy3DParms
from memkind.guard import rules

WIDTH, HEIGHT, DST_PITCH, SRC_PITCH = 8, 4, 16, 24
MEMORIES = ("pageable", "pinned", "registered", "managed", "device")
_MEMCPY_NODE = 1


class Request(NamedTuple):
    dst: int
    src: int
    kind: Kind
    is_old: bool  # before 6.0


def call(driver, name, *arguments):
    words = [ctypes.c_size_t(value) if isinstance(value, int) else value for value in arguments]
    return getattr(driver.lib, name)(*words)


def _linear(request):
    return request.dst, request.src, WIDTH, request.kind


def _pitched(request):
    return request.dst, DST_PITCH, request.src, SRC_PITCH, WIDTH, HEIGHT, request.kind


def _parms(request):
    sides = Pitched(request.dst, DST_PITCH, HEIGHT), Pitched(request.src, SRC_PITCH, HEIGHT)
    return Memcpy3DParms.of(*sides, (WIDTH, HEIGHT, 1), request.kind)


def _node_parms(request):
    node = (ctypes.c_char * 256)(_MEMCPY_NODE)
    node[32:192] = bytes(_parms(request))
    return (node,)


def _place(request, address, on_device):
    """The type, and the one pointer that goes with it."""
    host, device, unified = (0, 1, 3) if request.is_old else (1, 2, 11)
    if request.kind is Kind.DEFAULT:
        return unified, 0, address, 0
    return (device, 0, address, 0) if on_device else (host, address, 0, 0)


def _places(request):
    return _place(request, request.src, request.kind & 2), _place(request, request.dst, request.kind & 1)


def _driver_2d(request):
    src, dst = _places(request)
    return ((ctypes.c_size_t * 16)(0, 0, *src, SRC_PITCH, 0, 0, *dst, DST_PITCH, WIDTH, HEIGHT),)


def _driver_3d(request):
    size = ctypes.c_uint if request.is_old else ctypes.c_size_t
    side = [*[size] * 4, ctypes.c_int, *[ctypes.c_size_t] * 3, size, size]
    fields = [(f"field{index}", field) for index, field in enumerate([*side, *side, size, size, size])]
    structure = type("Memcpy3D", (ctypes.Structure,), {"_fields_": fields})
    src, dst = _places(request)
    sides = 0, 0, 0, 0, *src, SRC_PITCH, HEIGHT, 0, 0, 0, 0, *dst, DST_PITCH, HEIGHT
    return (ctypes.pointer(structure(*sides, WIDTH, HEIGHT, 1)),)


def _three_d(request):
    return (ctypes.pointer(_parms(request)),)


_SUFFIXES = ("", "Async", "_spt", "Async_spt")
# name: its arguments, less the stream, or less the graph's
COPIES = {
    **{f"hipMemcpy{suffix}": _linear for suffix in (*_SUFFIXES, "WithStream")},
    **{f"hipMemcpy2D{suffix}": _pitched for suffix in _SUFFIXES},
    **{f"hipMemcpy3D{suffix}": _three_d for suffix in _SUFFIXES},
    **dict.fromkeys(("hipMemcpyParam2D", "hipMemcpyParam2DAsync", "hipDrvMemcpy2DUnaligned"), _driver_2d),
    **dict.fromkeys(("hipDrvMemcpy3D", "hipDrvMemcpy3DAsync"), _driver_3d),
}
NODES = {
    "hipGraphAddMemcpyNode": _three_d,
    "hipGraphAddMemcpyNode1D": _linear,
    "hipDrvGraphAddMemcpyNode": lambda request: (*_driver_3d(request), _context()),
    "hipGraphAddNode": _node_parms,
}
# HIP's call: the axes of the header's that stands for it
HEADER = {
    f"hipMemcpy{name}{suffix}": axes
    for axes, name in enumerate(("", "2D", "3D"), 1)
    for suffix in ("", "Async")
}


def _context():
    context = ctypes.c_size_t()
    call(open_driver(), "hipCtxGetCurrent", ctypes.byref(context))
    return context.value


def rows_of(name):
    return 1 if (COPIES | NODES)[name] is _linear else HEIGHT


def takes_stream(name):
    return "Async" in name or "WithStream" in name


def copy(driver, name, request, stream):
    return call(driver, name, *COPIES[name](request), *[stream] * takes_stream(name))


def copy_through_header(name, request, stream):
    parms = _parms(request._replace(kind=Kind.DEFAULT))
    geometry = {"dst_pitch": DST_PITCH, "src_pitch": SRC_PITCH, "width": WIDTH, "height": HEIGHT}
    geometry |= {"dst": request.dst, "src": request.src, "parms": ctypes.addressof(parms)}
    return rules.copy(HEADER[name], not takes_stream(name), stream=stream, **geometry)


def add_node(driver, name, request):
    """The status, and the graph if that is 0."""
    handle, node = ctypes.c_size_t(), ctypes.c_size_t()
    call(driver, "hipGraphCreate", ctypes.byref(handle), 0)
    if status := call(driver, name, ctypes.byref(node), handle.value, 0, 0, *NODES[name](request)):
        return status, None
    graph = Graph(driver)
    graph.instantiate(handle.value)
    return 0, graph
