"""Writes offload bundles and ELF files that hold them."""

import hashlib
import struct
import zlib

import zstandard

ALIGNMENT = 4096
HOST = "host-x86_64-unknown-linux-gnu-"
_METHODS = {"zlib": (0, zlib.compress), "zstd": (1, zstandard.compress)}
_ELF_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
_PROGBITS, _STRTAB, _SHARED_OBJECT = 1, 3, 3
X86_64, AMDGPU = 62, 224


def entry_id(target):
    """A whole ID is left as it is."""
    return target if target.startswith("hip") else f"hipv4-amdgcn-amd-amdhsa--{target}"


def pad(data, alignment=ALIGNMENT):
    return data + bytes(-len(data) % alignment)


def plain(code, alignment=ALIGNMENT):
    """A bundle of `code`, which maps target IDs to bytes."""
    entries = {HOST: b"", **{entry_id(target): image for target, image in code.items()}}
    index = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    start = len(pad(index + b"".join(bytes(24) + name.encode() for name in entries), alignment))
    body = b""
    for name, image in entries.items():
        body = pad(body, alignment)
        index += struct.pack("<QQQ", start + len(body), len(image), len(name)) + name.encode()
        body += image
    return pad(index, alignment) + body


def compressed(bundle, version=2, method="zstd"):
    number, compress = _METHODS[method]
    payload = compress(bundle)
    sizes = {
        1: struct.pack("<I", len(bundle)),
        2: struct.pack("<II", 24 + len(payload), len(bundle)),
        3: struct.pack("<QQ", 32 + len(payload), len(bundle)),
    }[version]
    return b"CCOB" + struct.pack("<HH", version, number) + sizes + hashlib.md5(bundle).digest()[:8] + payload


def elf(sections, machine=X86_64):
    """An ELF file that has `sections`, which maps names to bytes, and nothing else."""
    names = "".join(f"\0{name}" for name in (*sections, ".shstrtab")).encode() + b"\0"
    headers, body = [bytes(_SECTION_HEADER.size)], b""
    for name, data in {**sections, ".shstrtab": names}.items():
        kind = _STRTAB if name == ".shstrtab" else _PROGBITS
        place = (_ELF_HEADER.size + len(body), len(data))
        headers.append(
            _SECTION_HEADER.pack(names.index(f"{name}\0".encode()), kind, 0, 0, *place, 0, 0, 1, 0)
        )
        body += data
    table = (_SECTION_HEADER.size, len(headers), len(headers) - 1)
    identity = (b"\x7fELF\2\1\1", _SHARED_OBJECT, machine, 1)
    header = _ELF_HEADER.pack(
        *identity, 0, 0, _ELF_HEADER.size + len(body), 0, _ELF_HEADER.size, 0, 0, *table
    )
    return header + body + b"".join(headers)


def code_object(isa_name):
    """A code object whose metadata holds only its target."""
    name = isa_name.encode()
    header = bytes([0xA0 + len(name)] if len(name) < 32 else [0xD9, len(name)])
    return elf({".note": b"\xadamdhsa.target" + header + name + b"\xaeamdhsa.version"}, AMDGPU)


def library(*bundles):
    """A library with one bundle for each list of targets."""
    made = (plain(dict.fromkeys(targets, b"code")) for targets in bundles)
    return elf({".hip_fatbin": b"".join(map(pad, made))})
