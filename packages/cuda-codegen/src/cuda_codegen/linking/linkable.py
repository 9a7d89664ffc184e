"""Code in other languages that a kernel is linked with. It is held by content, for the cache's key."""

import binascii
import copy
import io
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from cuda_codegen.errors import LinkerError

INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\r\n]+)[">]', re.MULTILINE)
_BOM = b"\xef\xbb\xbf"

ModuleCallback = Callable[[Any], object]


class LinkableCode:
    """Code from memory: text, bytes or an open file. `name` appears in the compiler's messages.

    `setup_callback` gets each loaded kernel that links this code, before its first launch, and
    `teardown_callback` gets it before it is unloaded. `nrt` is accepted for numba.cuda's sake.
    """

    extension: ClassVar[str]
    setup_callback: ModuleCallback | None = None
    teardown_callback: ModuleCallback | None = None
    _buffer: io.StringIO | io.BytesIO | None = (
        None  # generators of bindings write to it as a kernel is lowered
    )

    def __init__(
        self,
        data: Any,
        name: str | None = None,
        setup_callback: ModuleCallback | None = None,
        teardown_callback: ModuleCallback | None = None,
        nrt: bool = False,
    ) -> None:
        if isinstance(data, io.StringIO | io.BytesIO):
            self._buffer, data = data, data.getvalue()
        elif hasattr(data, "read"):
            data = data.read()
        self.data: Any = data.encode() if isinstance(data, str) else bytes(memoryview(data))
        self.name = name or f"unnamed{self.extension}"
        self.headers: tuple[tuple[str, bytes], ...] = ()
        for role, callback in (("setup_callback", setup_callback), ("teardown_callback", teardown_callback)):
            if callback is None:
                continue
            if not callable(callback):
                raise TypeError(f"{role} must be callable, not {callback!r}")
            setattr(self, role, callback)

    @property
    def has_callbacks(self) -> bool:
        """Whether it has a setup or a teardown callback."""
        return self.setup_callback is not None or self.teardown_callback is not None

    def frozen(self) -> Self:
        """A copy that holds the present content, as bytes."""
        code = copy.copy(self)
        buffer = vars(code).pop("_buffer", None)
        if buffer is not None and not buffer.closed:
            code.data = buffer.getvalue()
        if isinstance(code.data, str):
            code.data = code.data.encode()
        return code

    def __getstate__(self) -> dict[str, object]:
        """A closed buffer cannot be pickled, and is read no more."""
        state = dict(vars(self))
        if self._buffer is not None and self._buffer.closed:
            del state["_buffer"]
        return state

    def __repr__(self) -> str:
        return f"{type(self).__name__}(<{len(self.data)} bytes>, name={self.name!r})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.data)


class PTXSource(LinkableCode):
    """PTX text."""

    extension = ".ptx"


class CUSource(LinkableCode):
    """CUDA C++ source, for NVRTC. The headers that it includes from `folder` are read now."""

    extension = ".cu"

    def __init__(
        self,
        data: object,
        name: str | None = None,
        setup_callback: ModuleCallback | None = None,
        teardown_callback: ModuleCallback | None = None,
        nrt: bool = False,
        *,
        folder: str | os.PathLike[str] = ".",
    ) -> None:
        super().__init__(data, name, setup_callback, teardown_callback, nrt)
        if isinstance(data, str):
            self.data = data  # nvmath reads it back as text; only a `frozen` copy must hold bytes
        self.headers = _headers(self._frozen_text().data, [os.fspath(folder), *_extra_folders()], {})

    def _frozen_text(self) -> Self:
        code = super().frozen()
        code.data = code.data.removeprefix(_BOM)
        return code

    def frozen(self) -> Self:
        """A copy that holds the present content, and the headers in folders that have been named since."""
        code = self._frozen_text()
        if folders := _extra_folders():
            code.headers = _headers(code.data, folders, dict(self.headers))
        return code


class Cubin(LinkableCode):
    """Relocatable machine code, as from `nvcc -cubin -rdc=true`."""

    extension = ".cubin"


class Fatbin(LinkableCode):
    """A fat binary, as from `nvcc -fatbin -rdc=true`."""

    extension = ".fatbin"


class Object(LinkableCode):
    """A host object file that holds device code, as from `nvcc -dc`."""

    extension = ".o"


class Archive(LinkableCode):
    """A static library of such object files."""

    extension = ".a"


class LTOIR(LinkableCode):
    """Code for link-time optimisation, as from `compile(output="ltoir")`."""

    extension = ".ltoir"


_BY_EXTENSION = {
    kind.extension: kind for kind in (CUSource, PTXSource, Cubin, Fatbin, Object, Archive, LTOIR)
}


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _extra_folders() -> list[str]:
    """Libraries assign to Numba's setting for the time of a compile."""
    assigned = getattr(sys.modules.get("numba.core.config"), "CUDA_NVRTC_EXTRA_SEARCH_PATHS", None)
    paths = assigned or os.environ.get("NUMBA_CUDA_NVRTC_EXTRA_SEARCH_PATHS", "")
    return [folder for folder in paths.split(os.pathsep) if folder]


def _headers(source: bytes, folders: list[str], known: dict[str, bytes]) -> tuple[tuple[str, bytes], ...]:
    """The user's own headers, by the names that `#include` gives them. Those in `known` are kept."""
    found = dict(known)
    pending = [(text, folders[0]) for text in (source, *known.values())]
    for text, own_folder in pending:
        for name in map(os.fsdecode, INCLUDE.findall(text)):
            if name in known:
                continue
            paths = (os.path.join(folder, name) for folder in (own_folder, *folders))
            if not (path := next(filter(os.path.isfile, paths), None)):
                continue
            content = _read(path).removeprefix(_BOM)
            if name not in found:
                pending.append((content, os.path.dirname(path)))
            if found.setdefault(name, content) != content:
                raise LinkerError(f"two different headers are included as {name!r}: give one a longer path")
    return tuple(found.items())


def _from_file(given: object) -> LinkableCode:
    if not isinstance(given, str | os.PathLike):
        kinds = ", ".join(kind.__name__ for kind in _BY_EXTENSION.values())
        raise TypeError(f"link takes paths, or one of {kinds}; not {type(given).__name__}")
    path = os.fsdecode(given)
    (folder, name), extension = os.path.split(path), os.path.splitext(path)[1]
    if not (kind := _BY_EXTENSION.get(extension.lower())):
        what = f"extension {extension}" if extension else "no extension"
        raise LinkerError(f"Don't know how to link file with {what}: use one of {', '.join(_BY_EXTENSION)}")
    try:
        data = _read(path)
    except FileNotFoundError:
        raise LinkerError(f"{path} not found") from None
    return CUSource(data, name, folder=folder) if kind is CUSource else kind(data, name)


def declared_links(given: Any) -> tuple[LinkableCode, ...]:
    """What `link=` names: a path or code from memory, or several of them."""
    items = [given] if isinstance(given, str | bytes | os.PathLike | LinkableCode) else given or ()
    items = sorted(items, key=repr) if isinstance(items, set | frozenset) else items
    return tuple(item if isinstance(item, LinkableCode) else _from_file(item) for item in items)


def linkables(given: object) -> tuple[LinkableCode, ...]:
    """The code that a `link=` argument names, frozen for linking now."""
    return tuple(code.frozen() for code in declared_links(given))


def uses_lto(inputs: Sequence[LinkableCode], options: Mapping[str, Any]) -> bool:
    """Unless the user says otherwise: whenever there is something to inline, and nobody is debugging."""
    if any(isinstance(code, LTOIR) for code in inputs):
        return True
    if options["lto"] is None:
        return (
            bool(options["opt"])
            and not options["debug"]
            and any(isinstance(code, CUSource) for code in inputs)
        )
    return bool(inputs and options["lto"])


LinkData = list[str | list[str]]  # the extension, then the name and the base 64 of each file


def to_data(code: LinkableCode) -> LinkData:
    """What JSON can hold."""
    files = ((code.name, code.data), *code.headers)
    return [code.extension, *([name, binascii.b2a_base64(data).decode()] for name, data in files)]


def from_data(data: list[Any]) -> LinkableCode:
    code = object.__new__(_BY_EXTENSION[data[0]])
    (code.name, code.data), *headers = ((name, binascii.a2b_base64(text)) for name, text in data[1:])
    code.headers = tuple(headers)
    return code
