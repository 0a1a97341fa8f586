"""AMD's kernel driver or WSL's, and whether this user may open its device files."""

import grp
import os
import stat
from pathlib import Path

from memkind._text import counted
from memkind.doctor.model import System
from memkind.doctor.report import Section

_AMD_VENDOR = "0x1002"
_GPU_CLASSES = ("0x03", "0x12")  # display controllers, and accelerators such as MI300
_FIRST_HIP_WITH_ROCDXG = (7, 1)


def check(system: System, root: Path = Path("/")) -> Section:
    kfd = root / "dev/kfd"
    cards = [card.name for card in sorted(root.glob("sys/bus/pci/devices/*")) if _is_amd_gpu(card)]
    nodes = [kfd] if os.path.exists(kfd) else []
    renderers = [path for path in sorted(root.glob("dev/dri/renderD*")) if not _of_other_vendor(root, path)]
    dxg = root / "dev/dxg"
    # A container on WSL may lack the device, but it shares the kernel.
    on_wsl = os.path.exists(dxg) or "microsoft" in _attribute(root / "proc/sys/kernel", "osrelease").lower()
    if on_wsl:
        nodes, renderers = [dxg] if os.path.exists(dxg) else [], []
    access = {node: os.access(node, os.R_OK | os.W_OK) for node in nodes + renderers}
    facts = {"amd_gpus_on_pci": cards, "access": {str(node): allowed for node, allowed in access.items()}}
    section = Section("driver", "WSL GPU driver" if on_wsl else "AMD kernel driver", {**facts, "wsl": on_wsl})
    if system.emulated_release or (system.platform == "cuda" and not cards):
        return section
    if not on_wsl:  # there, Windows owns the card
        section.lines.append(f"{counted(len(cards), 'AMD GPU')} on the PCI bus")
    if not nodes:
        section.lines.append(f"{dxg if on_wsl else kfd}: absent")
    for node, allowed in access.items():
        section.lines.append(f"{node}: {_permissions(node)}; {'usable' if allowed else 'no access'}")
    if on_wsl:
        _check_wsl(section, system, dxg, access)
        return section
    if system.visible_gpus or not (cards or nodes):
        return section
    denied = [node for node, allowed in access.items() if not allowed]
    if not nodes or not renderers:
        section.complain(
            f"There is an AMD GPU, but no {root / 'dev/dri/renderD*' if nodes else kfd}.",
            "In a container, start it with `--device /dev/kfd --device /dev/dri`. Otherwise load the driver "
            "with `sudo modprobe amdgpu`, and read `sudo dmesg` if that fails.",
        )
    if denied:
        section.complain(f"This user may not open {', '.join(map(str, denied))}.", _access_remedy(denied[0]))
    return section


def _check_wsl(section: Section, system: System, dxg: Path, access: dict[Path, bool]) -> None:
    """Nothing shows whose GPU is behind /dev/dxg, so only a HIP that finds none is a reason to complain."""
    if not system.runtime or system.platform != "hip" or system.gpus:
        return
    if dxg not in access:
        section.complain(
            f"This is WSL, but there is no {dxg}.",
            "In a container, start it with `--device /dev/dxg`, and mount libdxcore.so from "
            "/usr/lib/wsl/lib. Otherwise use WSL 2, run `wsl --update` in Windows, and install AMD's "
            "Windows driver.",
        )
    elif not access[dxg]:
        section.complain(f"This user may not open {dxg}.", f"Run `sudo chmod a+rw {dxg}`.")
    elif "ROCR_VISIBLE_DEVICES" not in system.environment:  # that would explain it, and has its own check
        runtime = (
            "install librocdxg and set HSA_ENABLE_DXG_DETECTION=1"
            if system.runtime.version >= _FIRST_HIP_WITH_ROCDXG
            else "install ROCm's build for WSL with `amdgpu-install --usecase=wsl,rocm --no-dkms`"
        )
        section.complain(
            f"This is WSL, and ROCm reaches no GPU through {dxg}.",
            f"Install AMD's driver in Windows. In Linux, {runtime}. A wheel that brings its own "
            "libhsa-runtime64 needs one that supports WSL too.",
        )


def _attribute(folder: Path, name: str) -> str:
    try:
        return (folder / name).read_text().strip()
    except OSError:
        return ""


def _is_amd_gpu(card: Path) -> bool:
    return _attribute(card, "vendor") == _AMD_VENDOR and _attribute(card, "class").startswith(_GPU_CLASSES)


def _of_other_vendor(root: Path, renderer: Path) -> bool:
    return _attribute(root / "sys/class/drm" / renderer.name / "device", "vendor") not in (_AMD_VENDOR, "")


def _group(node: Path) -> str:
    number = node.stat().st_gid
    try:
        return grp.getgrgid(number).gr_name
    except KeyError:  # a container need not know the host's groups
        return str(number)


def _permissions(node: Path) -> str:
    return f"{stat.filemode(node.stat().st_mode)}, group {_group(node)}"


def _access_remedy(node: Path) -> str:
    status, read_write = node.stat(), stat.S_IRGRP | stat.S_IWGRP
    if status.st_gid == 0 or status.st_mode & read_write != read_write:
        return f"Add a udev rule that gives {node} to the group render with mode 0660, and join that group."
    return (
        f"Run `sudo usermod -aG {_group(node)} $USER` and log in again. "
        f"In a container, start it with `--group-add {status.st_gid}`."
    )
