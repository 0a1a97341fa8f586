"""Fetching, from a local server that carries tiny conda and Debian packages."""

import hashlib
import http.server
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import emulated
import pytest

LIBRARY = Path(os.path.realpath(shutil.which("true"))).read_bytes()  # any ELF file will do: nothing loads it
PRINT_LIBRARY = "import os; print(os.environ['MEMKIND_HIP_LIBRARY'])"
PATIENCE = 120

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="apt is not installed")
each_source = pytest.mark.parametrize("release", ["6.0.2", pytest.param("5.7.1", marks=needs_apt)])


def publish_on_conda(root, version):
    name = f"hip-runtime-amd-{version}-0.tar.bz2"
    index = {"name": "hip-runtime-amd", "version": version, "build": "0", "build_number": 0, "depends": []}
    files = {
        "info/index.json": json.dumps(index).encode(),
        "info/files": b"lib/libamdhip64.so.6\n",
        "lib/libamdhip64.so.6": LIBRARY,
    }
    for platform, packages in {"linux-64": {name: index}, "noarch": {}}.items():
        (root / platform).mkdir(parents=True)
        (root / platform / "repodata.json").write_text(json.dumps({"packages": packages}))
    with tarfile.open(root / "linux-64" / name, "w:bz2") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def checksum(content):
    return hashlib.sha256(content).hexdigest()


def publish_on_debian(root, suite, version):
    tree, package = root / "trees" / suite, root / f"{suite}.deb"
    control = (
        f"Package: libamdhip64-{version[0]}\nVersion: {version}-1\nArchitecture: amd64\n"
        "Maintainer: none\nDescription: stand-in\n"
    )
    files = {"DEBIAN/control": control.encode(), "usr/lib/x86_64-linux-gnu/libamdhip64.so.5": LIBRARY}
    for path, content in files.items():
        (tree / path).parent.mkdir(mode=0o755, parents=True)
        (tree / path).write_bytes(content)
    subprocess.run(["dpkg-deb", "-Zgzip", "--build", tree, package], check=True, capture_output=True)
    content = package.read_bytes()
    index = f"{control}Filename: {package.name}\nSize: {len(content)}\nSHA256: {checksum(content)}\n".encode()
    folder, index_path = root / "dists" / suite, "main/binary-amd64/Packages"
    (folder / index_path).parent.mkdir(parents=True)
    (folder / index_path).write_bytes(index)
    (folder / "Release").write_text(
        f"Suite: {suite}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nArchitectures: amd64\nComponents: main\n"
        f"SHA256:\n {checksum(index)} {len(index)} {index_path}\n"
    )


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    publish_on_conda(root / "conda", "6.0.2")
    if shutil.which("apt-get"):
        carried = {"trixie": "5.7.1", "forky": "7.0.0", "sid": "7.1.0", "experimental": "7.1.0"}
        for suite, version in carried.items():
            publish_on_debian(root / "debian", suite, version)
    return root


class Mirror(http.server.ThreadingHTTPServer):
    """Counts package downloads, and keeps them waiting while `open` is clear."""

    def __init__(self, root):
        mirror = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                if self.path.endswith((".deb", ".tar.bz2")):
                    mirror.downloads += 1
                    mirror.downloading.set()
                    mirror.open.wait(PATIENCE)
                super().do_GET()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), lambda *arguments: Handler(*arguments, directory=root))
        self.downloads = 0
        self.downloading, self.open = threading.Event(), threading.Event()
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def stop(self):
        self.open.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def mirror(published, tmp_path, monkeypatch):
    server = Mirror(published)
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("MEMKIND_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MEMKIND_CONDA_CHANNEL", f"{address}/conda")
    monkeypatch.setenv("MEMKIND_DEBIAN_MIRROR", f"[trusted=yes] {address}/debian")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.stop()


def start(release):
    command = [sys.executable, "-m", "memkind", "emulate", release, "-c", PRINT_LIBRARY]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def finish(process):
    """Checks that the process ran on a whole library, and returns its stderr."""
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    assert Path(output.strip()).read_bytes() == LIBRARY
    return errors


def entries(tmp_path):
    return [path.name for path in (tmp_path / "cache" / "releases").iterdir() if path.is_dir()]


@each_source
def test_a_release_is_fetched_once_and_only_into_the_cache(mirror, release, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for variable in ("HOME", "TMPDIR", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(home))
    assert f"Fetching ROCm {release}" in finish(start(release))
    assert list(home.iterdir()) == []
    mirror.stop()
    assert finish(start(release)) == ""


@each_source
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_fetch_leaves_a_usable_cache(mirror, release, interruption, tmp_path):
    mirror.open.clear()
    process = start(release)
    assert mirror.downloading.wait(PATIENCE)
    os.killpg(process.pid, interruption)
    assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode in (128 + signal.SIGINT, -signal.SIGKILL)
    assert all(name.startswith(".") for name in entries(tmp_path))

    mirror.open.set()
    finish(start(release))
    assert len(entries(tmp_path)) == 1


@each_source
def test_concurrent_fetches_download_once(mirror, release):
    mirror.open.clear()
    processes = [start(release) for _ in range(3)]
    assert mirror.downloading.wait(PATIENCE)
    waiting = [process for process in processes if "Waiting" in process.stderr.readline()]
    mirror.open.set()
    for process in processes:
        finish(process)
    assert (len(waiting), mirror.downloads) == (2, 1)


@each_source
def test_an_unreachable_source_is_explained(mirror, release, emulate, tmp_path):
    mirror.stop()
    result = emulate(release)
    assert result.returncode == 2
    assert "Check the network, or set MEMKIND_" in result.stderr
    assert entries(tmp_path) == []


def test_a_python_without_rattler_uses_what_another_has_fetched(mirror):
    program = "import sys; sys.modules['rattler'] = None; from memkind.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "emulate", "6.0.2", "-c", "pass"]
    refusal = subprocess.run(command, capture_output=True, text=True)
    assert (refusal.returncode, "run `memkind emulate 6.0.2 -c pass` once" in refusal.stderr) == (2, True)
    finish(start("6.0.2"))
    assert subprocess.run(command).returncode == 0


@needs_apt
@pytest.mark.parametrize(("release", "version"), [("6.4.3", "6.4.3"), ("debian:9.9", "9.9")])
def test_a_release_that_debian_lacks_offers_what_is_there(mirror, emulate, release, version):
    result = emulate(release)
    assert result.returncode == 2
    assert f"Debian does not carry ROCm {version} (" in result.stderr
    assert "`memkind emulate debian:7.0.0` or `memkind emulate debian:7.1.0`" in result.stderr
    finish(start("debian:7.1.0"))


def test_a_cache_that_cannot_be_written_is_explained(mirror, emulate, tmp_path):
    (tmp_path / "cache").touch()
    assert "Set MEMKIND_CACHE_DIR to a writable folder" in emulate("6.0.2").stderr


@pytest.mark.filterwarnings("ignore:ROCm")
@pytest.mark.parametrize(
    ("ci", "release", "outcome"),
    [("", "6.0.2", pytest.skip), ("true", "7.2.4", pytest.skip), ("true", "5.2.3", pytest.fail)],
)
def test_under_ci_only_a_rolling_release_may_skip(monkeypatch, ci, release, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(emulated, "_why_unavailable", lambda _: "ROCm is out of reach")
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        emulated.require(release)
    assert raised.type is outcome.Exception
