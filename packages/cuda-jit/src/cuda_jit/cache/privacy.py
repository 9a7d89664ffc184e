"""Keeps the cache to its user, since entries hold machine code that this process runs."""

import os
import stat
import sys

if sys.platform == "win32":
    from cuda_jit.cache import windows_owners

    def user_folder() -> str:
        return os.environ.get("LOCALAPPDATA") or r"~\AppData\Local"

    def user_number() -> str:
        return windows_owners.of_new_files().rpartition("-")[2]

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags)

    def require_private(path: str, descriptor: int | None = None) -> None:
        """Python makes a folder of mode 0o700 for its owner alone, and the files in it inherit that."""
        if windows_owners.of_file(path) not in (windows_owners.user(), windows_owners.of_new_files()):
            raise PermissionError(f"other users can write to {path}")

else:

    def user_folder() -> str:
        return os.environ.get("XDG_CACHE_HOME") or "~/.cache"

    def user_number() -> str:
        return str(os.geteuid())

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)

    def require_private(path: str, descriptor: int | None = None) -> None:
        status = os.stat(path if descriptor is None else descriptor)
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"other users can write to {path}")
