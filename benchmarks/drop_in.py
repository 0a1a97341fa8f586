"""Times CuPy and PyTorch with and without `install(arrays=True)`. Exits with 1 on a missed target."""

import argparse
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cases import KIB, MIB, size_name
from subjects import cupy, optional, torch
from timing import side_by_side

from memkind import compat

SIZES = (4, KIB, 64 * KIB, MIB, 2 * MIB, 4 * MIB, 16 * MIB, 64 * MIB)
LAYERS, WIDTH = 60, 4096  # 2 GB of bfloat16
ROUNDS = 21
MICROSECOND = 1e-6


@dataclass(frozen=True)
class Job:
    """It must be `least` times as fast with the drop-in, or else no more than `slack` seconds slower."""

    name: str
    call: Callable[[], Any]
    least: float
    slack: float = 0


def _any_transfer(name: str, call: Callable[[], Any]) -> Job:
    return Job(name, call, 0.95, MICROSECOND)


def _passed_on(name: str, call: Callable[[], Any]) -> Job:
    return Job(f"passed on: {name}", call, 1, MICROSECOND / 2)


def _torch_jobs(folder: Path) -> Iterator[Job]:
    layers = [torch.nn.Linear(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16) for _ in range(LAYERS)]
    model = torch.nn.Sequential(*layers)

    def to_cpu() -> dict[str, Any]:
        return {name: tensor.cpu() for name, tensor in model.state_dict().items()}

    state, images = to_cpu(), torch.randint(0, 256, (256, 224, 224, 3), dtype=torch.uint8)
    yield Job("load_state_dict of 2 GB", lambda: model.load_state_dict(state), 3.5)
    yield Job("a state dict to the CPU", to_cpu, 2.5)
    yield Job("256 images to the GPU", lambda: images.to("cuda"), 3.5)
    yield Job("256 images to the GPU, as float32", lambda: images.to("cuda", torch.float32), 3.5)
    yield Job("256 images by as_tensor", lambda: torch.as_tensor(images.numpy(), device="cuda"), 3.5)
    torch.save(state, path := folder / "model.pt")
    os.sync()  # or the kernel would write the file out while it is being timed
    yield Job("torch.load with mmap", lambda: torch.load(path, mmap=True, map_location="cuda"), 2)
    path.unlink()
    if safetensors := optional("safetensors.torch"):
        safetensors.save_file(state, path)
        os.sync()
        yield Job("safetensors' load_file", lambda: safetensors.load_file(path, device="cuda"), 1)


def _torch_sizes() -> Iterator[Job]:
    for size in SIZES:
        far = torch.ones(size // 4, device="cuda")
        yield _any_transfer(f"cpu, {size_name(size)}", lambda far=far: far.cpu())
        for memory, near in (("pageable", far.cpu()), ("pinned", far.cpu().pin_memory())):
            calls = {
                "to": lambda near=near: near.to("cuda"),
                "to, non-blocking": lambda near=near: near.to("cuda", non_blocking=True),
                "copy_ up": lambda far=far, near=near: far.copy_(near),
                "copy_ down": lambda far=far, near=near: near.copy_(far),
            }
            for name, call in calls.items():
                yield _any_transfer(f"{name}, {memory}, {size_name(size)}", call)
    for size in (KIB, 4 * MIB):
        near = torch.ones(size // 4)
        far, other = near.cuda(), near.cuda()
        calls = {
            "a cast on the GPU": lambda far=far: far.to(torch.half),
            "copy_ on the GPU": lambda far=far, other=other: other.copy_(far),
            "to its own GPU": lambda far=far: far.to("cuda"),
            "to its own CPU": lambda near=near: near.cpu(),
            "as_tensor of a tensor": lambda near=near: torch.as_tensor(near),
        }
        yield from (_passed_on(f"{name}, {size_name(size)}", call) for name, call in calls.items())


def _cupy_jobs() -> Iterator[Job]:
    near = np.random.default_rng(0).random(256 * MIB // 8)
    far = cupy.asarray(near)
    yield Job("asarray of 256 MiB", lambda: (cupy.asarray(near), cupy.cuda.Stream.null.synchronize()), 3.5)
    yield Job(
        "asarray of 256 MiB, four times behind other work",
        lambda: [(far.fill(1), cupy.asarray(near)) for _ in range(4)],
        1,
    )
    yield Job("get of 256 MiB", lambda: far.get(), 2.5)
    pinned = optional("cupyx").empty_like_pinned
    for size in SIZES:
        far = cupy.ones(size // 4, np.float32)
        strided = cupy.ones(size // 2, np.float32)[::2]
        yield _any_transfer(f"get, {size_name(size)}", lambda far=far: far.get())
        yield _any_transfer(f"get, strided, {size_name(size)}", lambda far=strided: far.get())
        for memory, near in (("pageable", far.get()), ("pinned", pinned(far))):
            calls = {
                "asarray": lambda near=near: cupy.asarray(near),
                "asarray, blocking": lambda near=near: cupy.asarray(near, blocking=True),
                "set": lambda far=far, near=near: far.set(near),
                "get into": lambda far=far, near=near: far.get(out=near),
            }
            for name, call in calls.items():
                yield _any_transfer(f"{name}, {memory}, {size_name(size)}", call)
    small = cupy.ones(256)
    yield _passed_on("asarray of a GPU array", lambda: cupy.asarray(small))
    yield _passed_on("assigning a number", lambda: small.__setitem__(..., 0))


def _switch(subject: str) -> None:
    (functools.partial(compat.install, arrays=True) if subject == "drop-in" else compat.uninstall)()


def _jobs(folder: Path) -> Iterator[Job]:
    if torch:
        yield from _torch_jobs(folder)
        yield from _torch_sizes()
    if cupy:
        yield from _cupy_jobs()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that names must match")
    options = parser.parse_args()
    if not (torch or cupy):
        parser.error("this needs a GPU, and CuPy or PyTorch")
    finish = torch.cuda.synchronize if torch else cupy.cuda.runtime.deviceSynchronize
    misses = 0
    with tempfile.TemporaryDirectory() as folder:
        for job in _jobs(Path(folder)):
            if re.search(options.only, job.name):
                subjects = {"drop-in": job.call, "plain": job.call}
                ours, plain = side_by_side(subjects, ROUNDS, begin=_switch, finish=finish).values()
                missed = plain / ours < job.least and not (job.slack and ours - plain <= job.slack)
                misses += missed
                times = f"{ours / MICROSECOND:10.2f} us, plain {plain / MICROSECOND:10.2f}"
                print(
                    f"{'MISSED' if missed else 'met':6} {plain / ours:5.2f} {times}  {job.name}", flush=True
                )
                compat.uninstall()
    return misses > 0


if __name__ == "__main__":
    raise SystemExit(main())
