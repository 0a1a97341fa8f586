import emulated
import pytest


@pytest.mark.parametrize(("release", "raw"), [("6.0.2", "WRONG"), ("6.1.0", "right")])
def test_the_halo_exchange(release, raw):
    result = emulated.run(release, [emulated.TESTS.parent / "examples" / "halo_exchange.py"])
    assert result.returncode == 0, result.stderr
    assert f"hipMemcpyDefault: {raw}" in result.stdout
    assert "memkind.copy2d: right" in result.stdout


@pytest.mark.parametrize("example", ["paged_cache.py", "stream_file.py"])
@pytest.mark.parametrize("release", ["6.0.2", "7.2.4"])
def test_the_examples_that_check_their_own_bytes(release, example):
    result = emulated.run(release, [emulated.TESTS.parent / "examples" / example])
    assert (result.returncode, result.stdout.split()[-1:]) == (0, ["right"]), result.stderr
