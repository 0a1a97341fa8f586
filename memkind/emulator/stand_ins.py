"""Stand-ins for the HSA calls that a newer release imports and the agent has never heard of.

The loader refuses a library with an undefined symbol, even one that is never called. Each stand-in stops the
process and names its call.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

from memkind.emulator.errors import EmulatorError

_HSA_CALL = re.compile(r"hsa_\w+", re.ASCII)
_DECLARATION = "void memkind_agent_stop(const char*);\n"
_STAND_IN = 'void {0}(void) {{ memkind_agent_stop("{0}"); }}\n'


def dynamic_symbols(library: Path, *, imported: bool) -> set[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        with library.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".dynsym")
            symbols = list(table.iter_symbols()) if isinstance(table, SymbolTableSection) else []
    except ELFError as error:
        raise EmulatorError(f"{library} is damaged ({error}). Give the path of a libamdhip64.") from error
    return {symbol.name for symbol in symbols if (symbol["st_shndx"] == "SHN_UNDEF") == imported}


def build(runtime: Path, agent: Path, output: Path) -> bool:
    """Compiles the stand-ins that `runtime` needs into the library `output`. False if it needs none."""
    lacking = dynamic_symbols(runtime, imported=True) - dynamic_symbols(agent, imported=False)
    unknown = sorted(filter(_HSA_CALL.fullmatch, lacking))
    if not unknown:
        return False
    compiler = shlex.split(os.environ.get("CC") or "cc")
    source = _DECLARATION + "".join(map(_STAND_IN.format, unknown))
    try:
        command = [*compiler, "-shared", "-fPIC", "-pipe", "-xc", "-", "-o", str(output)]
        subprocess.run(command, input=source, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise EmulatorError(
            f"{runtime} imports HSA calls that are not modelled ({', '.join(unknown)}), and their stand-ins "
            f"did not compile: {error}. Install a C compiler, or name one in CC."
        ) from error
    return True
