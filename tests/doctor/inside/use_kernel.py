"""Registers a fat binary as a compiled program does, and prints what each GPU says of one of its kernels."""

import ctypes
import os
import sys
from pathlib import Path

KERNEL = b"_ZN12rocrand_host6detailL19init_engines_kernelEPN14rocrand_device13xorwow_engineEjyy"
WRAPPER_MAGIC, WRAPPER_VERSION = 0x48495046, 1


class Wrapper(ctypes.Structure):
    _fields_ = (("magic", ctypes.c_uint), ("version", ctypes.c_uint), ("bundle", ctypes.c_char_p))


hip = ctypes.CDLL(os.environ["MEMKIND_HIP_LIBRARY"])
hip.__hipRegisterFatBinary.restype = ctypes.c_void_p
hip.hipGetErrorName.restype = ctypes.c_char_p

wrapper = Wrapper(WRAPPER_MAGIC, WRAPPER_VERSION, Path(sys.argv[1]).read_bytes())
module = ctypes.c_void_p(hip.__hipRegisterFatBinary(ctypes.byref(wrapper)))
stub = ctypes.byref(ctypes.c_int())  # a kernel is known by the address of its host stub
hip.__hipRegisterFunction(module, stub, KERNEL, KERNEL, -1, None, None, None, None, None)

count = ctypes.c_int()
hip.hipGetDeviceCount(ctypes.byref(count))
for device in range(count.value):
    hip.hipSetDevice(device)
    status = hip.hipFuncGetAttributes(ctypes.create_string_buffer(256), stub)
    print(hip.hipGetErrorName(status).decode(), flush=True)
os._exit(0)
