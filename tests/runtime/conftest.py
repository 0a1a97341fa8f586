"""These tests need a runtime in this process. tests/test_releases.py runs them on each emulated release."""

import contextlib

import pytest
from mirrors import Mirror
from pinning import settled_host_bytes
from routes import FORCED, ROUTES, tuned

import memkind
from memkind._driver import open_driver


def pytest_collection_modifyitems(items):
    """Tests that count pinned bytes run first, since ROCm 5.2 never unpins what a graph has copied.

    A staging block that is later mapped at such an address may add nothing to the count, and never leaves it.
    """
    items.sort(key=lambda item: "pinned_bytes" not in item.fixturenames)


@pytest.fixture(scope="session")
def driver():
    return open_driver()


@pytest.fixture(params=ROUTES)
def tuning(request):
    """Runs a test once for each way of forcing a route."""
    with tuned(**FORCED[request.param]):
        yield request.param


@pytest.fixture
def allocate(driver):
    """Allocates blocks that are freed after the test."""
    with contextlib.ExitStack() as blocks:

        def allocate(memory, nbytes, device=0):
            if memory not in driver.memories():
                pytest.skip(f"no {memory.value} memory here: {driver.unavailable[memory]}")
            if device >= driver.device_count:
                pytest.skip("needs a second GPU")
            return blocks.enter_context(driver.allocate(memory, nbytes, device))

        yield allocate
        memkind.synchronize()


@pytest.fixture
def stream(driver):
    """A non-blocking stream of GPU 0."""
    with driver.stream() as handle:
        yield handle


@pytest.fixture
def control(driver):
    """The emulator's controls."""
    if not driver.emulated:
        pytest.skip("needs the emulator")
    from memkind.emulator import control

    return control


@pytest.fixture
def pinned_bytes(control):
    """Reads how much memory is pinned."""
    if control.machine().svm:
        pytest.skip("with SVM, a registration pins nothing")
    return settled_host_bytes


@pytest.fixture
def mirror(allocate):
    """Allocates blocks of noise, each with its Mirror."""
    return lambda memory, nbytes=4096, device=0: Mirror(allocate(memory, nbytes, device))
