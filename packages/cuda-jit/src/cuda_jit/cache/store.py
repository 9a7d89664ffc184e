"""A bounded folder of checksummed entries, which many processes may read and write at once.

An entry is one file: a format mark, the SHA-256 of its key and content, a line of JSON, and bytes.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from cuda_jit.cache import privacy

_MARK = b"cuda-jit cache 1\n"
_HEADER_BYTES = len(_MARK) + 32
_OURS = re.compile(r"[0-9a-f]{64}\.(program|image|hot|choice)(\.[0-9a-f]{16}\.part)?")
# Its length counts the pages that entries take, so that a write need not list the folder.
_TALLY = "pages.tally"
_PAGE = 4096
_KEPT_BY_TRIM = 0.8
_PAUSES = (0.001, 0.005, 0.02, 0.1) if sys.platform == "win32" else ()
DEFAULT_MEGABYTES = 1024


class Entry(NamedTuple):
    name: str
    bytes: int
    used: int  # in nanoseconds since the epoch


def _pages(size: int) -> int:
    return -(-size // _PAGE)


def _header(name: str, content: bytes) -> bytes:
    return _MARK + hashlib.sha256(name.encode() + content).digest()


def _patiently(change: Callable[..., None], *paths: str) -> None:
    """Windows refuses to replace or remove a file while another process reads it."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return change(*paths)
        time.sleep(pause)
    return change(*paths)


class Store:
    def __init__(self, root: str, limit: int) -> None:
        self.folder = os.path.join(os.path.abspath(root), f"kernels-{privacy.user_number()}")
        self.limit = limit

    @classmethod
    def configured(cls) -> "Store":
        user = privacy.user_folder()
        root = os.environ.get("CUDA_JIT_CACHE_DIR", "").strip() or os.path.join(user, "cuda-jit")
        given = os.environ.get("CUDA_JIT_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
        if not given.isdecimal() or not int(given):
            raise ValueError(f"CUDA_JIT_CACHE_MB is {given!r}; it must be a positive whole number")
        if (root := os.path.expanduser(root)).startswith("~"):
            raise OSError("this user has no home folder: set CUDA_JIT_CACHE_DIR")
        return cls(root, int(given) * 2**20)

    def read(self, name: str) -> tuple[Any, bytes] | None:
        """The entry's data and bytes, or None unless it is there, private and whole."""
        path = os.path.join(self.folder, name)
        try:
            privacy.require_private(self.folder)
            with open(path, "rb", opener=privacy.opener) as file:
                privacy.require_private(path, file.fileno())
                header, content = file.read(_HEADER_BYTES), file.read() or b""
        except OSError:
            return None
        if header != _header(name, content):
            return None
        with contextlib.suppress(OSError):  # a read-only cache still serves
            os.utime(path)
        text, _, blob = content.partition(b"\n")
        return json.loads(text), blob

    def write(self, name: str, data: object, blob: bytes = b"") -> None:
        """Stores the whole entry, or raises OSError and stores nothing."""
        content = json.dumps(data).encode() + b"\n" + blob
        pages = _pages(_HEADER_BYTES + len(content))
        if pages * _PAGE > self.limit:
            raise OSError(f"an entry of {len(content)} bytes does not fit CUDA_JIT_CACHE_MB")
        os.makedirs(self.folder, 0o700, exist_ok=True)
        privacy.require_private(self.folder)
        self._make_room(pages)
        path = os.path.join(self.folder, name)
        partial = f"{path}.{os.urandom(8).hex()}.part"
        try:
            with open(partial, "xb", opener=privacy.opener) as file:
                file.write(_header(name, content) + content)
            _patiently(os.replace, partial, path)
        finally:
            self._remove(partial)

    def entries(self) -> list[Entry]:
        """The least recently used first. What a killed writer left counts too."""
        found = []
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.folder) as files:
            for file in files:
                with contextlib.suppress(FileNotFoundError):
                    if _OURS.fullmatch(file.name) and file.is_file(follow_symlinks=False):
                        found.append(Entry(file.name, file.stat().st_size, file.stat().st_mtime_ns))
        return sorted(found, key=lambda entry: entry.used)

    def clear(self) -> list[Entry]:
        """Removes the entries, and returns them."""
        entries = self.entries()
        for name in (*(entry.name for entry in entries), _TALLY):
            self._remove(name)
        return entries

    def _remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            _patiently(os.unlink, os.path.join(self.folder, name))

    def _make_room(self, pages: int) -> None:
        with open(os.path.join(self.folder, _TALLY), "ab", buffering=0, opener=privacy.opener) as tally:
            tally.write(bytes(pages))
            if pages < tally.tell() <= self.limit // _PAGE:
                return
            entries = self.entries()  # the tally is past the limit, or new
            total = pages + sum(_pages(entry.bytes) for entry in entries)
            for entry in entries:
                if total * _PAGE <= self.limit * _KEPT_BY_TRIM:
                    break
                self._remove(entry.name)
                total -= _pages(entry.bytes)
            tally.truncate(total)
