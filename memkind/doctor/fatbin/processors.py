"""AMD's processors and their generic families, under the names that LLVM gives them."""

import re

SPIRV = "amdgcnspirv"  # compiled for the GPU when it is loaded

# As in LLVM's GCNProcessors.td. gfx908 and gfx90a belong to no family.
# Debian's ROCm 5.7.1 also runs gfx1030 code on a gfx1036. The doctor follows AMD's rules, and finds no code.
FAMILIES = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": ("gfx1010", "gfx1011", "gfx1012", "gfx1013"),
    "gfx10-3-generic": ("gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"),
    "gfx11-generic": (
        *("gfx1100", "gfx1101", "gfx1102", "gfx1103"),
        *("gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154"),
    ),
    "gfx11-7-generic": ("gfx1170", "gfx1171", "gfx1172"),
    "gfx12-generic": ("gfx1200", "gfx1201"),
    "gfx12-5-generic": ("gfx1250", "gfx1251"),
    "gfx13-generic": ("gfx1310",),
}

_ONE_PROCESSOR = re.compile(r"gfx[0-9]{2,3}[0-9a-f](-strict)?")
_SUBARCH_OF_ONE = re.compile(r"([0-9]{1,2})\.([0-9][0-9a-f])(s?)")


def named(subarch: str, name: str) -> str | None:
    """The processor or family that a triple's subarchitecture and the name after the triple agree on.

    Either may be empty. None if they disagree, or if memkind cannot tell which GPUs are meant.
    """
    if not subarch:
        return name if name == SPIRV or name in FAMILIES or _ONE_PROCESSOR.fullmatch(name) else None
    if match := _SUBARCH_OF_ONE.fullmatch(subarch):  # 9.0a is gfx90a
        implied = f"gfx{match[1]}{match[2]}{'-strict' if match[3] else ''}"
    elif (implied := f"gfx{subarch.replace('.', '-')}-generic") not in FAMILIES:  # 9.4 is gfx9-4-generic
        return None
    if name in ("", "generic", implied):
        return implied
    return name if name in FAMILIES.get(implied, ()) else None
