"""What the guard adds to the host time of hipMemcpy2DAsync. The target is at most 1.25 times the raw call.

    memkind emulate --guard 6.0.2 benchmarks/guard_cost.py

Both run in this process: the raw function's address comes from the library's file. In the "held" cases
the emulated GPU does not start until the calls have been made, so that the raw call is at its cheapest.
"""

import contextlib
import ctypes
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from memkind._driver import Driver, Memory, open_driver

TARGET, ROUNDS, CALLS = 1.25, 1001, 32
# name: (destination, source, the source's offset)
CASES = {
    "pinned to device": (Memory.DEVICE, Memory.PINNED, 0),
    "the same, at an offset": (Memory.DEVICE, Memory.PINNED, 64),
    "device to device": (Memory.DEVICE, Memory.DEVICE, 0),
}


def entry_points(driver: Driver) -> dict[str, int]:
    def loaded(name: str) -> int:
        return ctypes.cast(getattr(driver.lib, name), ctypes.c_void_p).value or 0

    with open(driver.path, "rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        assert isinstance(table, SymbolTableSection)
        stored = {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}
    raw = loaded("hipInit") - stored["hipInit"] + stored["hipMemcpy2DAsync"]
    if raw == loaded("hipMemcpy2DAsync"):
        raise SystemExit("This process is not guarded. Run it with `memkind emulate --guard RELEASE`.")
    return {"raw": raw, "guarded": loaded("hipMemcpy2DAsync")}


def build_loop() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("guard_loop.c"), Path(folder, "loop.so")
        subprocess.run(
            [os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", source, "-o", library], check=True
        )
        return ctypes.CDLL(str(library))


def main() -> int:
    driver, loop = open_driver(), build_loop()
    functions, worst = entry_points(driver), 0.0
    for is_held, (name, (dst_memory, src_memory, offset)) in itertools.product((False, True), CASES.items()):
        dst, src = driver.allocate(dst_memory, 4096), driver.allocate(src_memory, 4096)
        samples: dict[str, list[float]] = {subject: [] for subject in functions}
        with driver.stream() as stream:
            for subject in [*functions] * ROUNDS:
                words = functions[subject], CALLS, dst.address, src.address + offset, stream
                arguments = [*map(ctypes.c_size_t, words)]
                with driver.delay(stream) if is_held else contextlib.nullcontext():
                    start = perf_counter()
                    status = loop.copy_tiles(*arguments)
                    samples[subject].append((perf_counter() - start) / CALLS * 1e6)
                driver.check("memcpy2d_async", status)
                driver.synchronize_stream(stream)
        raw, guarded = map(median, samples.values())
        worst = max(worst, guarded / raw)
        name += ", held" * is_held
        print(f"{name:30} raw {raw:6.2f} µs   guarded {guarded:6.2f} µs   {guarded / raw:.2f}x")
    print(f"At most {TARGET}x: {'met' if worst <= TARGET else 'MISSED'}")
    return worst > TARGET


if __name__ == "__main__":
    sys.exit(main())
