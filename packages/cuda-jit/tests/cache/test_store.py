"""Whatever happens to the folder costs a compile and nothing else."""

import argparse
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from cuda_jit.cache.store import Store
from cuda_jit.commands import cache

STORED = "miss, compiled and stored"
KERNEL = "@cuda.jit\ndef kernel(out):\n    out[0] = 7\n"
REPORT = """
out = cuda.to_device(np.zeros(1))
kernel[1, 1](out)
print(json.dumps([out.copy_to_host()[0], kernel.explain()]))
"""


@pytest.fixture
def again(load, launch):
    def again():
        result, note = launch(load(KERNEL)["kernel"])
        assert result == [7]
        return note

    return again


def _paths(store):
    return [Path(store.folder, entry.name) for entry in store.entries()]


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-1],
    "flipped": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "zeros": lambda data: bytes(len(data)),
    "other format": lambda data: data.replace(b"cache 1", b"cache 0", 1),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_replaced(again, store, damage):
    again()
    assert len(_paths(store)) == 2
    for path in _paths(store):
        path.write_bytes(damage(path.read_bytes()))
        assert store.read(path.name) is None
        assert again() == (STORED if path.suffix == ".program" else "hit")
        assert store.read(path.name) is not None


def test_an_entry_under_another_name_is_a_miss(store):
    one, other = "1" * 64 + ".image", "2" * 64 + ".image"
    store.write(one, {"a": 1}, b"\n\0code")
    assert store.read(one) == ({"a": 1}, b"\n\0code")
    os.rename(Path(store.folder, one), Path(store.folder, other))
    assert store.read(other) is None


def test_a_killed_writer(script, run, store):
    kill = "import os\nif sys.argv[1:]:\n    os.replace = lambda *paths: os.kill(os.getpid(), 9)\n"
    command = script(kill + KERNEL + REPORT)
    assert abs(subprocess.run([*command, "kill"], timeout=120).returncode) == 9
    assert [path.suffix for path in _paths(store)] == [".part"]
    result, report = run(command)
    assert result == 7 and STORED in report
    store.clear()
    assert not os.listdir(store.folder)


@pytest.mark.posix
def test_a_full_disk(script, run, store):
    # The kernel refuses to write past this size, for root too, as it does on a full disk.
    command = script(f"""
import resource
from cuda_jit.cache.store import Store

def write(*args, write=Store.write, limits=resource.getrlimit(resource.RLIMIT_FSIZE)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        write(*args)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

Store.write = write
{KERNEL}{REPORT}""")
    result, report = run(command)
    assert result == 7 and "not cached: [Errno 27]" in report
    assert not store.entries()


def test_a_folder_that_cannot_be_made(again, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("mine")
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert ("[WinError " if sys.platform == "win32" else "Not a directory") in again()
    assert (tmp_path / "file").read_text() == "mine"


def test_a_read_only_folder_still_serves(again, load, launch, monkeypatch):
    again()

    def refuse(*args, **kwargs):  # permissions would not stop root
        raise OSError(30, "Read-only file system")

    def only_read(path, flags, *args, open=os.open, **kwargs):
        writes = flags & os.O_WRONLY and "kernels-" in str(path)
        return refuse() if writes else open(path, flags, *args, **kwargs)

    monkeypatch.setattr(os, "open", only_read)
    monkeypatch.setattr(os, "utime", refuse)
    assert again() == "hit"
    other = load(KERNEL.replace("7", "8"))["kernel"]
    assert launch(other) == ([8], "not cached: [Errno 30] Read-only file system")


@pytest.mark.posix
def test_a_user_without_a_home(again, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", "~no-such-user/cache")
    assert again().startswith("not cached: this user has no home folder")


@pytest.mark.posix
def test_only_a_private_folder_is_used(again, store):
    again()
    assert {path.stat().st_mode & 0o777 for path in (Path(store.folder), *_paths(store))} == {0o700, 0o600}
    os.chmod(store.folder, 0o777)
    assert again().startswith("not cached: other users can write")


@pytest.mark.skipif(sys.platform != "win32", reason="Windows' owners")
def test_a_folder_of_another_owner_is_not_used(again, monkeypatch):
    from cuda_jit.cache import windows_owners

    assert again() == STORED
    monkeypatch.setattr(windows_owners, "of_file", lambda path: "S-1-5-21-1-2-3-4")
    assert again().startswith("not cached: other users can write")


def test_an_entry_is_replaced_while_another_process_reads_it(store):
    name = "1" * 64 + ".hot"
    store.write(name, "old")
    with open(Path(store.folder, name), "rb") as reader:
        threading.Timer(0.01, reader.close).start()
        store.write(name, "new")
    assert store.read(name) == ("new", b"")


def test_the_least_recently_used_entries_go_first(tmp_path):
    store = Store(str(tmp_path), limit=10 * 4096)
    names = [f"{number:064x}.image" for number in range(30)]
    for number, name in enumerate(names):
        store.write(name, None, bytes(4000))
        os.utime(Path(store.folder, name), (number, number))
        assert store.read(names[0])
        assert sum(entry.bytes for entry in store.entries()) <= store.limit
    kept = sorted(entry.name for entry in store.entries())
    assert len(kept) >= 8 and kept == [names[0], *names[1 - len(kept) :]]
    with pytest.raises(OSError, match="does not fit"):
        store.write(names[1], None, bytes(store.limit))
    assert len(store.entries()) == len(kept)


def test_the_commands(again, store, capsys, monkeypatch):
    def command(*words):
        parser = argparse.ArgumentParser()
        cache.register(parser.add_subparsers())
        arguments = parser.parse_args(["cache", *words])
        return arguments.run(arguments), "".join(capsys.readouterr())

    assert "kernels: 0" in command()[1] and command("clear")[0] == 0
    again()
    others = [Path(store.folder, "notes.image"), Path(store.folder).with_name("0" * 64 + ".image")]
    for path in others:
        path.write_text("mine")
    assert "kernels: 1, variants: 1" in command()[1] and store.folder in command()[1]
    assert command("Clear")[0] == 0
    assert os.listdir(store.folder) == ["notes.image"] and all(path.exists() for path in others)
    monkeypatch.setenv("CUDA_JIT_CACHE_MB", "lots")
    assert command() == (
        1,
        "cuda-jit cache: CUDA_JIT_CACHE_MB is 'lots'; it must be a positive whole number\n",
    )
