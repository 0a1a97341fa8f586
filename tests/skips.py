"""Holds a pytest run in an emulated process to the skips that its release and machine explain."""

import re

# (file, reason): whether it applies to this version and machine
EXPLAINED = {
    ("test_libraries.py", "needs a real GPU"): lambda *_: True,
    ("test_contexts.py", "needs CUDA"): lambda *_: True,
    ("test_docs.py", "tests/host runs these on the CPU"): lambda *_: True,
    ("test_compat_cupy.py", "could not import 'cupy'"): lambda *_: True,  # tests/compat brings it
    ("test_compat_cupy.py", "CuPy has no texture arrays on ROCm"): lambda *_: True,
    ("test_cupy_transfers.py", "could not import 'cupy'"): lambda *_: True,
    ("test_cupy_transfers.py", "CuPy has no compiler"): lambda *_: True,
    ("test_torch_transfers.py", "needs a real GPU"): lambda *_: True,
    ("conftest.py", "no vmm"): lambda version, _: version < (6, 2),
    ("test_virtual.py", "no vmm"): lambda version, _: version < (6, 2),
    ("conftest.py", "no vmm_of_peer"): lambda _, machine: not machine.get("peer_access", True),
    ("conftest.py", "no uncached"): lambda version, _: version < (7,),
    ("test_staging.py", "with SVM"): lambda _, machine: machine.get("svm"),
    ("test_interruptions.py", "with SVM"): lambda _, machine: machine.get("svm"),
    ("test_classify.py", "every call erases the pending error"): lambda version, _: version < (7,),
    ("test_streams.py", "hipStreamDestroy hangs"): lambda version, _: version < (5, 3),
    ("test_pending.py", "hipStreamDestroy hangs"): lambda version, _: version < (5, 3),
    ("contract.py", "copies do not fail on a broken capture"): lambda version, _: version < (6, 4),
    ("contract.py", "here the null stream does not break a capture"): lambda version, _: version < (5, 7),
    ("other_calls.py", "HIP_MEMCPY3D has 32-bit"): lambda version, _: version < (6,),
    ("fills_and_batches.py", "HIP has no batches"): lambda version, _: version < (7, 1),
    ("test_kernels.py", "kernels are off"): lambda _, machine: "MEMKIND_KERNELS" in machine.get("env", {}),
    ("test_gpus.py", "needs peer access"): lambda _, machine: not machine.get("peer_access", True),
}


def check(output, release, machine=None):
    """`output` is pytest's, with the summary of skips that the project's options ask for."""
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", output.splitlines()[-1])}
    skips = re.findall(r"^SKIPPED \[(\d+)\] \S*?(\w+\.py):\d+: (.*)", output, re.MULTILINE)
    assert counts.get("passed"), output
    assert counts.get("skipped", 0) == sum(int(count) for count, _, _ in skips), output
    version = tuple(map(int, release.split(".")))
    allowed = [skip for skip, applies in EXPLAINED.items() if applies(version, machine or {})]
    for _, file, reason in skips:
        assert any(file == name and reason.startswith(start) for name, start in allowed), (file, reason)
