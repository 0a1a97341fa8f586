"""Launches a kernel through HSA. Its code object has only metadata, which is all that the agent reads."""

import ctypes
import struct
from ctypes import byref, c_uint64

from rocm import agents, hsa

ELF_HEADER, SEGMENT_HEADER = struct.Struct("<4s28xQ14xHH6x"), struct.Struct("<I4xQ16xQ16x")
NOTE_SEGMENT, METADATA_NOTE, DISPATCH_PACKET, KERNEL_OBJECT = 4, 32, 2, 22
ARGUMENTS = {"p": {".value_kind": "global_buffer", ".size": 8}, "i": {".value_kind": "by_value", ".size": 4}}


def msgpack(value):
    if isinstance(value, int):
        return struct.pack(">BI", 0xCE, value)
    if isinstance(value, str):
        return struct.pack(">BH", 0xDA, len(value)) + value.encode()
    if isinstance(value, list):
        return struct.pack(">BH", 0xDC, len(value)) + b"".join(map(msgpack, value))
    return struct.pack(">BH", 0xDE, len(value)) + b"".join(msgpack(k) + msgpack(v) for k, v in value.items())


def code_object(name, signature):
    kernel = {".name": name, ".symbol": f"{name}.kd", ".args": [ARGUMENTS[letter] for letter in signature]}
    metadata = msgpack({"amdhsa.kernels": [kernel]})
    note = struct.pack("<III8s", len(b"AMDGPU\0"), len(metadata), METADATA_NOTE, b"AMDGPU") + metadata
    file_header = ELF_HEADER.pack(b"\x7fELF", ELF_HEADER.size, SEGMENT_HEADER.size, 1)
    return (
        file_header
        + SEGMENT_HEADER.pack(NOTE_SEGMENT, ELF_HEADER.size + SEGMENT_HEADER.size, len(note))
        + note
    )


def launch(name, signature):
    gpu, image = agents()[1], code_object(name, signature)
    reader = hsa.get("hsa_code_object_reader_create_from_memory", image, len(image))
    executable = hsa.get("hsa_executable_create_alt", 0, 0, 0)
    hsa.hsa_executable_load_agent_code_object(executable, gpu, reader, 0, 0)
    symbol = hsa.get(
        "hsa_executable_get_symbol_by_name", executable, f"{name}.kd".encode(), byref(c_uint64(gpu))
    )
    kernel = hsa.get("hsa_executable_symbol_get_info", symbol, KERNEL_OBJECT)

    queue = hsa.get("hsa_queue_create", gpu, 64, 0, 0, 0, 0, 0)
    ring, doorbell = struct.unpack("<8xQQ", ctypes.string_at(queue, 24))
    packet = struct.pack("<H30xQ24x", DISPATCH_PACKET, kernel)
    hsa.status("hsa_queue_add_write_index_screlease", queue, 1)
    ctypes.memmove(ring, packet, len(packet))
    hsa.status("hsa_signal_store_screlease", doorbell, 0)
