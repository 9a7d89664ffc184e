"""Symbols that are the same in every process. Numba's own hold counters and addresses."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numba.core import itanium_mangler

from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.numba_target.compiled.library import Library

_SYMBOL = re.compile(rf'(?<=[@"])(?:_Z|{MEMORY_PREFIX})\w+')


def without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", text)


def _stable(kind: Any) -> Any:
    text = str(kind)
    if " at 0x" not in text and "Record" not in text:
        return kind
    return f"type{hashlib.sha256(without_addresses(text).encode()).hexdigest()[:8]}"


def mangle(name: str, argtypes: Sequence[Any]) -> str:
    return str(itanium_mangler.mangle(name, [_stable(kind) for kind in argtypes]))


def renamer(
    libraries: Sequence[Library], exported: Mapping[str, str], arrays: Iterable[str] = ()
) -> Callable[[str], str]:
    """Numbers the functions, apart from those in `exported`, and the `arrays` in a text."""
    functions = [(library, f.name) for library in libraries for f in library.module.functions if f.blocks]
    # The digest keeps apart the callees of two functions that are compiled alone and then linked.
    owner = hashlib.sha256(" ".join(exported.values()).encode()).hexdigest()[:8]
    names = {
        name: itanium_mangler.mangle(library.name, (), uid=f"{index}x{owner}")
        for index, (library, name) in enumerate(functions)
    }
    for index, name in enumerate(arrays):
        names |= {name + end: f"{MEMORY_PREFIX}{index}x{owner}{end}" for end in ("", "_data")}
    names |= exported
    return lambda text: _SYMBOL.sub(lambda match: names.get(match[0], match[0]), text)
