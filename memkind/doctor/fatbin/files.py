"""Finds the GPU code in a library, an executable, a bundle or a code object."""

import os
import re
import stat
from pathlib import Path

from elftools.common.utils import struct_parse
from elftools.elf.elffile import ELFFile

from memkind.doctor.errors import DoctorError
from memkind.doctor.fatbin.bundles import COMPRESSED_MAGIC, LONGEST_ID, PLAIN_MAGIC, read_bundles
from memkind.doctor.fatbin.region import Region, UnreadableError, oversized
from memkind.doctor.fatbin.targets import Bundle

_ELF_MAGIC = b"\x7fELF"
_MOST_SECTIONS = 1 << 16
_MOST_NAME_BYTES = 1 << 24
_MOST_NOTE_BYTES = 1 << 26
# A MessagePack key, and the header of its string: the length is in the low bits, or in the bytes that follow.
_TARGET_KEY = re.compile(rb"\xadamdhsa\.target(?:([\xa0-\xbf])|\xd9(.)|\xda(..))", re.DOTALL)
_SHORT_STRING = 0xA0
_BARE_ISA_NAME = re.compile(rb"amdg(?:cn|pu)[\w.]{0,16}-amd-amdhsa[!-~]*")  # as in code objects of version 2
_SECTIONS = (b".hip_fatbin", b".rocm_kpack_ref", b".nv_fatbin", b".note")


class NoGpuCodeError(DoctorError):
    """A file is sound, but holds no HIP code."""


class CodeElsewhereError(NoGpuCodeError):
    """A library's HIP code has been moved to other files."""


def read_file(path: Path, *, host_only: bool = False) -> list[Bundle]:
    """The bundles in a file: at least one. With `host_only`, a file of GPU code alone has none.

    That is for the files of a package, whose libraries choose among loose code objects at run time.
    """
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would block
            raise NoGpuCodeError("is not a regular file. Give a library, an executable or a bundle.")
        with path.open("rb") as file:
            bundles = _read(Region(file, 0, os.fstat(file.fileno()).st_size), host_only)
        if not bundles:
            raise NoGpuCodeError("has no HIP code. Give the library that holds the kernels.")
    except OSError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror}.") from None
    except DoctorError as error:
        raise type(error)(f"{path} {error}") from None
    return bundles


def _read(whole: Region, host_only: bool) -> list[Bundle]:
    start = whole.peek(len(PLAIN_MAGIC))
    if start.startswith((PLAIN_MAGIC, COMPRESSED_MAGIC)):
        return [] if host_only else read_bundles(whole)
    if not start.startswith(_ELF_MAGIC):
        raise NoGpuCodeError("is neither an ELF file nor an offload bundle. Give a Linux library or program.")
    machine, sections = _read_elf(whole)
    if machine == "EM_AMDGPU":
        return [] if host_only else [Bundle.of_code_object(_isa_name(sections.get(b".note")))]
    if b".rocm_kpack_ref" in sections:
        raise CodeElsewhereError(
            "keeps its GPU code in .kpack archives, which memkind cannot read. Their names give the targets."
        )
    if b".hip_fatbin" in sections:
        return read_bundles(sections[b".hip_fatbin"])
    if b".nv_fatbin" in sections:
        raise NoGpuCodeError("has CUDA code but no HIP code. On an AMD GPU, install a ROCm build.")
    return []


def _isa_name(section: Region | None) -> str:
    """What a code object's notes say that it was built for."""
    notes = section.peek(_MOST_NOTE_BYTES) if section else b""
    if key := _TARGET_KEY.search(notes):
        length = key[1][0] - _SHORT_STRING if key[1] else int.from_bytes(key[2] or key[3])
        name = notes[key.end() : key.end() + length]
    elif bare := _BARE_ISA_NAME.search(notes):
        name = bare[0]
    else:
        raise UnreadableError("is a GPU code object, but its target cannot be read: no note names one.")
    return name[:LONGEST_ID].decode("latin-1")


def _read_elf(whole: Region) -> tuple[str, dict[bytes, Region]]:
    """The machine, and the sections that matter. pyelftools' own section objects would parse them all."""
    try:
        elf = ELFFile(whole.file)
        count = elf.num_sections()
        if count > _MOST_SECTIONS:
            raise oversized("sections", _MOST_SECTIONS)
        offsets = (elf["e_shoff"] + index * elf["e_shentsize"] for index in range(count))
        headers = [struct_parse(elf.structs.Elf_Shdr, whole.file, offset) for offset in offsets]
        table = headers[elf.get_shstrndx()] if headers else {"sh_offset": 0, "sh_size": 0}
    except DoctorError:
        raise
    except Exception:  # on bad input, pyelftools raises many types besides its own
        raise UnreadableError(
            "is truncated or damaged: its ELF headers cannot be read. Download or build it again."
        ) from None
    names = whole.part(table["sh_offset"], table["sh_size"], "the list of sections").peek(_MOST_NAME_BYTES)
    return elf["e_machine"], {
        name: whole.part(header["sh_offset"], header["sh_size"], f"section {name.decode()}")
        for header in headers
        for name in _SECTIONS
        if names.startswith(name + b"\0", header["sh_name"]) and header["sh_type"] != "SHT_NOBITS"
    }
