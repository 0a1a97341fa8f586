"""Compiles HIP source with comgr, the compiler library that every ROCm runtime comes with.

hiprtc would be simpler, but it is not always installed, and some builds of it end the process.
"""

import contextlib
import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint64

from memkind._core.errors import KernelError

_SOURCE, _LOG, _EXECUTABLE = 1, 5, 8
# The numbers of the language HIP, and of the actions that compile, generate code and link.
_BEFORE_VERSION_3 = (4, 2, 6, 9)
_FROM_VERSION_3 = (3, 2, 4, 7)
# The first copy waits for the build. Optimising once, and for size, halves that time.
_COMPILING = (b"-Os", b"-std=c++17", b"-nogpuinc", b"-nogpulib")
_GENERATING = (b"-O2", b"-Xclang", b"-disable-llvm-passes", b"-nogpulib")


class Comgr:
    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            raise KernelError(str(error)) from None
        self._handles = contextlib.ExitStack()

    def build(self, source: bytes, architecture: str) -> bytes:
        """A code object that runs whether or not XNACK and ECC are on."""
        major = c_size_t()
        self._function("get_version")(byref(major), byref(c_size_t()))
        language, compiling, generating, linking = _FROM_VERSION_3 if major.value >= 3 else _BEFORE_VERSION_3
        with self._handles:
            text = self._own("release_data", "create_data", _SOURCE)
            self._call("set_data", text, c_size_t(len(source)), source)
            self._call("set_data_name", text, b"memkind.hip")
            files = self._own("destroy_data_set", "create_data_set")
            self._call("data_set_add", files, text)
            settings = self._own("destroy_action_info", "create_action_info")
            self._call("action_info_set_isa_name", settings, f"amdgcn-amd-amdhsa--{architecture}".encode())
            self._call("action_info_set_language", settings, language)
            self._call("action_info_set_logging", settings, True)
            for action, options in ((compiling, _COMPILING), (generating, _GENERATING), (linking, ())):
                files = self._run(action, settings, options, files)
            return self._read(files, _EXECUTABLE)

    def _run(self, action: int, settings: c_uint64, options: tuple[bytes, ...], inputs: c_uint64) -> c_uint64:
        count = len(options)
        self._call("action_info_set_option_list", settings, (c_char_p * count)(*options), c_size_t(count))
        outputs = self._own("destroy_data_set", "create_data_set")
        if self._function("do_action")(action, settings, inputs, outputs):
            log = self._read(outputs, _LOG).decode(errors="replace").splitlines()
            errors = [line for line in log if "error:" in line]
            raise KernelError(f"comgr could not build them: {(errors or log or ['it gave no reason'])[0]}")
        return outputs

    def _read(self, files: c_uint64, kind: int) -> bytes:
        file, size = self._own("release_data", "action_data_get_data", files, kind, c_size_t(0)), c_size_t()
        self._call("get_data", file, byref(size), None)
        contents = ctypes.create_string_buffer(size.value)
        self._call("get_data", file, byref(size), contents)
        return contents.raw

    def _own(self, release: str, create: str, *arguments: object) -> c_uint64:
        """A new handle, which is released when the build ends."""
        handle = c_uint64()
        self._call(create, *arguments, byref(handle))
        self._handles.callback(self._function(release), handle)
        return handle

    def _call(self, name: str, *arguments: object) -> None:
        if status := self._function(name)(*arguments):
            raise KernelError(f"amd_comgr_{name} failed with status {status}")

    def _function(self, name: str) -> "ctypes._NamedFuncPointer":
        try:
            return self._library[f"amd_comgr_{name}"]
        except AttributeError as error:
            raise KernelError(str(error)) from None
