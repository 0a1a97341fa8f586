"""Whether fat binaries have code for every visible GPU.

HIP gives up on a bundle at the first GPU that has no code in it, which takes other GPUs down too. From
6.1 it spares those that come earlier; tests/doctor/test_missing_code.py shows this on each release.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from memkind._text import counted, dotted
from memkind.doctor.errors import DoctorError
from memkind.doctor.fatbin import coverage
from memkind.doctor.fatbin.targets import FIRST_AMDGPU_TRIPLE_HIP, FIRST_PORTABLE_HIP, Bundle, Target
from memkind.doctor.model import Gpu, System
from memkind.doctor.packages import python_package_files
from memkind.doctor.report import Section

_MOST_NAMED = 3


@dataclass
class Binaries:
    bundles: dict[Path, list[Bundle]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """Why some files of a package could not be judged."""
    damaged: list[str] = field(default_factory=list)


def read(paths: Sequence[Path], packages: Sequence[str]) -> Binaries:
    found = Binaries()
    if not (paths or packages):
        return found
    try:
        from memkind.doctor.fatbin import files
    except ModuleNotFoundError as error:
        raise DoctorError(
            f"Reading binaries needs the module {error.name}. Run: pip install pyelftools zstandard"
        ) from error
    found.bundles |= {path: files.read_file(path) for path in paths}
    for package in packages:
        findings = 0
        for path in python_package_files(package):
            try:
                found.bundles[path] = files.read_file(path, host_only=True)
            except files.CodeElsewhereError as error:
                found.skipped.append(str(error))
            except files.NoGpuCodeError:
                continue
            except DoctorError as error:
                found.damaged.append(str(error))
            findings += 1
        if not findings:
            raise DoctorError(
                f"No library of {package} has HIP code. If it should have, install its build for ROCm."
            )
    return found


def check(system: System, binaries: Binaries) -> Section:
    facts = {"files": [], "skipped": binaries.skipped, "hip_visible_devices": None}
    section = Section("binaries", "Binaries", facts)
    gpus = system.visible_gpus if system.platform == "hip" else []
    version = system.runtime.version if system.runtime else ()
    verdicts = {path: coverage.judge(bundles, gpus, version) for path, bundles in binaries.bundles.items()}
    for path, bundles in binaries.bundles.items():
        _describe(section, path, bundles, verdicts[path])
    _complain_of_unreadable(section, binaries, verdicts)
    section.lines += binaries.skipped
    for message in binaries.damaged:
        section.complain(message, "Reinstall its package.")
    if not gpus:
        section.lines += ["No AMD GPU is visible to compare with."] if binaries.bundles else []
        return section
    runnable = {
        path: bundles
        for path, bundles in binaries.bundles.items()
        if coverage.judge(bundles, system.gpus, version).unused < len(bundles)
    }
    hopeless = {path: bundles for path, bundles in binaries.bundles.items() if path not in runnable}
    for files in (runnable, hopeless):
        _complain(section, system, files, version)
    return section


def _describe(section: Section, path: Path, bundles: list[Bundle], verdict: coverage.Verdict) -> None:
    found = sorted({target for bundle in bundles for target in bundle.targets})
    targets, unreadable = list(dict.fromkeys(map(str, found))), _unreadable_ids(bundles)
    section.facts["files"].append(
        {
            "path": str(path),
            "bundles": len(bundles),
            "targets": targets,
            "devices_without_code": [gpu.device for gpu in verdict.lacking],
            "bundles_for_other_gpus": verdict.unused,
            "unreadable_ids": unreadable,
            "devices_undecided": [gpu.device for gpu in verdict.undecided],
        }
    )
    known = f" for {', '.join(targets)}" if targets else ""
    section.lines += [str(path), f"    {counted(len(bundles), 'bundle')}{known}"]
    if unreadable:
        section.lines.append(f"    {_cannot_read(unreadable)}")
    if verdict.lacking:
        section.lines.append(f"    no code for {_named(verdict.lacking)}")
    if 0 < verdict.unused < len(bundles):
        section.lines.append(f"    no visible GPU can run the kernels of {counted(verdict.unused, 'bundle')}")


def _unreadable_ids(bundles: Iterable[Bundle]) -> list[str]:
    return sorted({name for bundle in bundles for name in bundle.unreadable})


def _cannot_read(ids: list[str]) -> str:
    quoted = [f'"{name}"' for name in ids]
    return f"memkind cannot read the target {'ID' if len(ids) == 1 else 'IDs'} {_first_few(quoted)}"


def _complain_of_unreadable(
    section: Section, binaries: Binaries, verdicts: dict[Path, coverage.Verdict]
) -> None:
    if paths := [path for path, verdict in verdicts.items() if verdict.undecided]:
        ids = _unreadable_ids(bundle for path in paths for bundle in binaries.bundles[path])
        gpus = {gpu.device: gpu for path in paths for gpu in verdicts[path].undecided}
        section.complain(
            f"{_cannot_read(ids)} in {_first_few([path.name for path in paths])}, so it cannot tell whether "
            f"there is code for {_named(gpus.values())}.",
            "Upgrade memkind. If it still cannot read the ID, report that with `memkind doctor --json`.",
        )


def _complain(
    section: Section, system: System, files: dict[Path, list[Bundle]], version: tuple[int, ...]
) -> None:
    visible = system.visible_gpus
    faulty = {
        path: bundles for path, bundles in files.items() if coverage.lacking([bundles], visible, version)
    }
    if not faulty:
        return
    lacking = coverage.lacking(faulty.values(), visible, version)
    message = f"No code for {_named(lacking)} in {_first_few([path.name for path in faulty])}."
    if len(lacking) < len(visible):
        message += " That can make the kernels fail on the other GPUs too."
    remedies = []
    if working := coverage.working(list(files.values()), visible, system.gpus, version):
        value = section.facts["hip_visible_devices"] = ",".join(str(gpu.ordinal) for gpu in working)
        remedies.append(f"set HIP_VISIBLE_DEVICES={value} before the program starts")
    targets = [Target.parse(gpu.architecture) for gpu in lacking]
    for target in targets:
        remedies += _near_misses(
            [bundle for bundles in faulty.values() for bundle in bundles], target, version
        )
    processors = sorted({target.processor for target in targets})
    remedies.append(f"install or make a build with --offload-arch={','.join(processors)}")
    remedy = "; or ".join(dict.fromkeys(remedies))
    section.complain(message, f"{remedy[0].upper()}{remedy[1:]}.")


def _near_misses(bundles: list[Bundle], gpu: Target, version: tuple[int, ...]) -> Iterator[str]:
    """Remedies for code that is there, but needs the other XNACK mode, a newer HIP or the older triple."""
    unusable = [bundle for bundle in bundles if not bundle.may_run_on(gpu, version)]
    for now, other, value in (("xnack-", "xnack+", 1), ("xnack+", "xnack-", 0)):
        switched = Target.parse(str(gpu).replace(now, other))
        if all(bundle.runs_on(switched, version) for bundle in unusable):
            yield f"set HSA_XNACK={value}"
    needed = max(FIRST_PORTABLE_HIP, *(bundle.first_hip for bundle in unusable))
    if all(bundle.runs_on(gpu, needed) for bundle in unusable):
        yield f"upgrade to ROCm {dotted(needed)} or later, which can load the code that is there"
    elif all(bundle.runs_on(gpu, FIRST_AMDGPU_TRIPLE_HIP) for bundle in unusable):
        yield (
            "rebuild with this ROCm's own clang, since the code that is there is listed under the amdgpu "
            f"triple, and HIP {dotted(version[:2])} looks only for amdgcn"
        )


def _first_few(names: list[str]) -> str:
    rest = [f"and {len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
    return ", ".join(names[:_MOST_NAMED] + rest)


def _named(gpus: Iterable[Gpu]) -> str:
    return " and ".join(f"GPU {gpu.device} ({gpu.architecture})" for gpu in gpus)
