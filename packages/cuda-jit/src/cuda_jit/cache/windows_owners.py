"""Who owns a file on Windows, as a security identifier such as "S-1-5-32-544"."""

import ctypes
import functools
import sys

_THIS_PROCESS_TOKEN = ctypes.c_void_p(-4)
_TOKEN_USER, _TOKEN_OWNER = 1, 4
_FILE_OBJECT = _OWNER_INFORMATION = 1
_MOST_TOKEN_BYTES = 256

if sys.platform == "win32":
    _security = ctypes.WinDLL("advapi32", use_last_error=True)
    _system = ctypes.WinDLL("kernel32")

    def _text(identifier: ctypes.c_void_p) -> str:
        text = ctypes.c_wchar_p()
        if not _security.ConvertSidToStringSidW(identifier, ctypes.byref(text)):
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            return str(text.value)
        finally:
            _system.LocalFree(text)

    @functools.cache
    def _of_token(question: int) -> str:
        answer, size = ctypes.create_string_buffer(_MOST_TOKEN_BYTES), ctypes.c_uint32()
        ask = _security.GetTokenInformation
        if not ask(_THIS_PROCESS_TOKEN, question, answer, len(answer), ctypes.byref(size)):
            raise ctypes.WinError(ctypes.get_last_error())
        return _text(ctypes.c_void_p.from_buffer(answer))

    def user() -> str:
        return _of_token(_TOKEN_USER)

    def of_new_files() -> str:
        """The user, or the group of administrators in an elevated process."""
        return _of_token(_TOKEN_OWNER)

    def of_file(path: str) -> str:
        owner, descriptor = ctypes.c_void_p(), ctypes.c_void_p()
        outputs = ctypes.byref(owner), None, None, None, ctypes.byref(descriptor)
        if code := _security.GetNamedSecurityInfoW(path, _FILE_OBJECT, _OWNER_INFORMATION, *outputs):
            raise ctypes.WinError(code)
        try:
            return _text(owner)
        finally:
            _system.LocalFree(descriptor)
