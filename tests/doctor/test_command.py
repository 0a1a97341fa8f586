"""`memkind doctor` and `diagnose()` as a whole, on the real runtimes."""

import json
import os
import shutil
import subprocess
import textwrap

import emulated
import pytest

from memkind import doctor
from memkind.doctor import children, command
from memkind.emulator import prepare

from . import doctoring
from .doctoring import problems, report

RELEASE = "6.0.2"


def libraries(found, platform):
    return [each for each in found["checks"]["runtimes"]["libraries"] if each["platform"] == platform]


@pytest.mark.parametrize("comgr", [None, b"not a library"], ids=["missing", "damaged"])
def test_comgr_is_blamed_and_not_the_gpu(tmp_path, comgr):
    emulated.require("7.2.4")
    library = prepare("7.2.4").library.resolve()
    subprocess.run(["cp", "-as", f"{library.parents[3]}/.", tmp_path], check=True)
    folder = tmp_path / library.parent.relative_to(library.parents[3])
    for link in [*folder.glob("libamd_comgr*"), *folder.glob("libamdhip64*")]:
        link.unlink()
        if comgr and "comgr" in link.name:
            link.write_bytes(comgr)
    shutil.copy(library, folder)
    (folder / "libamdhip64.so.7").symlink_to(library.name)
    (problem,) = problems(report(str(tmp_path)), "gpus")
    assert "cannot use any GPU without comgr" in problem


@pytest.mark.parametrize(
    ("release", "peers", "quirk"), [("5.2.3", False, "OLD_TYPE_NUMBERS"), ("7.2.4", True, "OVERRUN_ACCEPTED")]
)
def test_a_healthy_machine(release, peers, quirk):
    found = report(release, self_test=True, gpus=("gfx90a", "gfx1030"), peer_access=peers)
    checks = found["checks"]
    assert found["problems"] == []
    assert libraries(found, "hip")[0]["version"][:2] == [int(part) for part in release.split(".")[:2]]
    assert any(hsa["version"] and not hsa["loaded"] for hsa in libraries(found, "hsa"))
    assert [(gpu["architecture"], gpu["peers"]) for gpu in checks["gpus"]["gpus"]] == [
        ("gfx90a:sramecc+:xnack-", [1] if peers else []),
        ("gfx1030", [0] if peers else []),
    ]
    names = {each["name"] for each in checks["quirks"]["quirks"]}
    assert names & {"OLD_TYPE_NUMBERS", "OVERRUN_ACCEPTED"} == {quirk}
    assert checks["self_test"]["copies"] > 2
    assert checks["self_test"]["kernels"] == [{"state": "ready", "failure": None}] * 2


def test_kernels_that_are_off_are_no_problem_but_broken_ones_are(tmp_path):
    found = report(RELEASE, self_test=True, gpus=("gfx90a",), env={"MEMKIND_KERNELS": 0})
    assert (found["problems"], found["checks"]["self_test"]["kernels"][0]["state"]) == ([], "off")
    (tmp_path / "sitecustomize.py").write_text(
        "from memkind._core import kernels; kernels.source = lambda: b'?'"
    )
    found = report(RELEASE, self_test=True, gpus=("gfx90a",), env={"PYTHONPATH": tmp_path})
    assert "kernels cannot be used on GPU 0: comgr could not build them" in problems(found, "self_test")[0]


def test_the_page():
    arguments = [*doctoring.COMMAND, "--no-self-test"]
    child = emulated.run(RELEASE, arguments, xnack=True, env={"HSA_XNACK": "1", "HIP_VISIBLE_DEVICES": "1"})
    assert child.returncode == 0
    for text in (
        "HIP 6.0.32831: not loaded; from hip-runtime-amd 6.0.2 (conda); memkind uses this one",
        "0: Emulated gfx90a, gfx90a:sramecc+:xnack+",
        "not visible under HIP_VISIBLE_DEVICES",
        "HSA_XNACK=1; on for GPU 0",
        "`memkind quirks 6.0` lists",
        "No problems found.",
    ):
        assert text in child.stdout


@pytest.mark.parametrize(
    ("environment", "check", "text"),
    [
        ({"HIP_VISIBLE_DEVICES": "0,5,1"}, "visibility", "names 3 GPUs but selects 1"),
        ({"HIP_VISIBLE_DEVICES": ""}, "visibility", "set but empty"),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, "visibility", "Choose from 0,"),
        ({"HSA_XNACK": "1"}, "xnack", "XNACK is on for no GPU"),
    ],
)
def test_settings_that_do_not_do_what_they_say(environment, check, text):
    (problem,) = problems(report(RELEASE, env=environment), check)
    assert text in problem


def test_a_gpu_too_new_for_the_runtime():
    (problem,) = problems(report("5.2.3", gpus=("gfx1201",)), "gpus")
    assert "HIP 5.2 does not support gfx1201" in problem


def test_a_runtime_with_no_gpu():
    found = report(RELEASE, gpus=(), self_test=True)
    assert "finds no GPU (hipErrorNoDevice)" in problems(found, "gpus")[0]
    assert not found["checks"]["self_test"]["ran"]


@pytest.fixture
def wheel(tmp_path):
    """Installs `bundler`, which brings its own runtime, and `user`, which loads the system's."""

    def install(shared_hsa):
        loader = (
            "import ctypes, os; print('noise'); ctypes.CDLL(os.path.join(__path__[0], 'libamdhip64-1a2b.so'))"
        )
        doctoring.install(
            tmp_path,
            "bundler",
            "2.0",
            {"bundler/__init__.py": loader.encode(), "bundler/libamdhip64-1a2b.so": b""},
        )
        image = emulated.second_runtime(RELEASE, shared_hsa=shared_hsa).read_bytes()
        (tmp_path / "bundler/libamdhip64-1a2b.so").write_bytes(image)
        (tmp_path / "user.py").write_text("import ctypes, os; ctypes.CDLL(os.environ['MEMKIND_HIP_LIBRARY'])")
        return {"PYTHONPATH": tmp_path}

    return install


@pytest.mark.parametrize("shared_hsa", [True, False])
def test_two_runtimes_and_what_brought_each(wheel, shared_hsa):
    found = report(RELEASE, "--import", "user", "--import", "bundler", env=wheel(shared_hsa))
    hip, *hsa = problems(found, "runtimes")
    assert "hip-runtime-amd 6.0.2 (conda), loaded by `import user`" in hip
    assert "libamdhip64-1a2b.so (HIP 6.0.32831, bundler 2.0 (pip), loaded by `import bundler`)" in hip
    assert [text.startswith("2 HSA runtimes") for text in hsa] == ([] if shared_hsa else [True])


@pytest.mark.parametrize("imported", [[], ["bundler"]])
def test_diagnose_loads_and_starts_nothing_here(wheel, imported):
    script = textwrap.dedent("""
        import ctypes, json, sys
        from memkind._core.runtimes import loaded_runtimes
        from memkind.doctor import diagnose

        found = diagnose(imports=sys.argv[1:], self_test=False).to_dict()
        found["loaded"] = len(loaded_runtimes())
        found["started"] = ctypes.CDLL(None).hsa_system_get_info(0, ctypes.byref(ctypes.c_int())) == 0
        found["extras"] = sorted({"elftools", "zstandard", "rich"} & set(sys.modules))
        print(json.dumps(found))
    """)
    child = emulated.run(RELEASE, ["-c", script, *imported], env=wheel(shared_hsa=True))
    found = json.loads(child.stdout.splitlines()[-1])
    assert (found["loaded"], found["started"], found["extras"]) == (len(imported), False, [])
    assert found["healthy"]
    described = {each["package"]: each for each in libraries(found, "hip")}
    assert described["bundler 2.0 (pip)"]["version"] == [6, 0, 32831]
    assert described["bundler 2.0 (pip)"]["in_use"] == bool(imported)
    assert described["hip-runtime-amd 6.0.2 (conda)"]["in_use"] != bool(imported)


@pytest.mark.parametrize(
    ("sabotage", "text"),
    [("None", "a 2D copy from GPU 0 to GPU 0 left"), ("os.abort()", "The copy self-test crashed (Aborted)")],
)
def test_the_self_test_notices_a_broken_copy(tmp_path, sabotage, text):
    (tmp_path / "sitecustomize.py").write_text(f"import os, memkind; memkind.copy = lambda *_: {sabotage}")
    found = report(RELEASE, self_test=True, gpus=("gfx90a",), env={"PYTHONPATH": tmp_path})
    assert text in problems(found, "self_test")[0]


def test_a_runtime_that_does_not_load_and_an_import_that_fails(tmp_path):
    (tmp_path / "libamdhip64.so.6").write_text("not a library")
    (tmp_path / "libamdhip64.so").symlink_to("libamdhip64.so.6")
    (tmp_path / "needy.py").write_text("import absent_dependency")
    environment = {"MEMKIND_HIP_LIBRARY": tmp_path / "libamdhip64.so", "PYTHONPATH": tmp_path}
    child = doctoring.run("--json", "--no-self-test", "--import", "needy", env=environment)
    found = json.loads(child.stdout)
    assert child.returncode == 1
    (problem,) = [text for text in problems(found, "runtimes") if str(tmp_path) in text]
    assert problem.startswith("MEMKIND_HIP_LIBRARY=")
    assert "file too short" in problem
    assert "absent_dependency" in problems(found, "imports")[0]


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="needs a machine with no AMD GPU")
def test_a_real_hsa_with_no_driver():
    emulated.require(RELEASE)
    child = doctoring.run("--json", "--no-self-test", env={"MEMKIND_HIP_LIBRARY": prepare(RELEASE).library})
    (hip,) = [each for each in libraries(json.loads(child.stdout), "hip") if each["version"] == [6, 0, 32831]]
    assert hip["start_error"] == "hipErrorNoDevice"
    assert hip["hsa_path"].endswith("libhsa-runtime64.so.1.12.0")


def test_a_child_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(children, "TIMEOUT_SECONDS", 0.001)
    with pytest.raises(children.ChildError, match="gave no answer"):
        children.ask("probe", os.environ, platform="hip", candidates=["absent"])


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--import", "no_such_module.part"], "No module 'no_such_module.part'"),
        (["--import", "two words"], "not a module's name"),
        (["--binary", __file__], "neither an ELF file"),
        (["--package", "no-such-package"], "No Python package"),
    ],
)
def test_status_2_when_it_cannot_run(capfd, arguments, text):
    assert command.main(arguments) == 2
    printed = capfd.readouterr()
    assert text in printed.err
    assert not printed.out


def test_one_name_is_not_taken_for_a_list():
    with pytest.raises(TypeError, match="imports='torch' is one item"):
        doctor.diagnose(imports="torch")
