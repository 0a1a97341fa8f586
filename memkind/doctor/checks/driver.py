"""AMD's kernel driver, and whether this user may open its device files."""

import grp
import os
import stat
from pathlib import Path

from memkind.doctor.model import System
from memkind.doctor.report import Section, counted

_AMD_VENDOR = "0x1002"
_GPU_CLASSES = ("0x03", "0x12")  # display controllers, and accelerators such as MI300


def check(system: System, root: Path = Path("/")) -> Section:
    kfd = root / "dev/kfd"
    cards = [card.name for card in sorted(root.glob("sys/bus/pci/devices/*")) if _is_amd_gpu(card)]
    nodes = [kfd] if os.path.exists(kfd) else []
    renderers = [path for path in sorted(root.glob("dev/dri/renderD*")) if not _of_other_vendor(root, path)]
    access = {node: os.access(node, os.R_OK | os.W_OK) for node in nodes + renderers}
    facts = {"amd_gpus_on_pci": cards, "access": {str(node): allowed for node, allowed in access.items()}}
    section = Section("driver", "AMD kernel driver", facts)
    if system.emulated_release or (system.platform == "cuda" and not cards):
        return section
    section.lines.append(f"{counted(len(cards), 'AMD GPU')} on the PCI bus")
    if not nodes:
        section.lines.append(f"{kfd}: absent")
    for node, allowed in access.items():
        section.lines.append(f"{node}: {_permissions(node)}; {'usable' if allowed else 'no access'}")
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
