"""The names of entry points, in the form that C++ has and that profilers can read."""

import hashlib
import re
from collections.abc import Sequence

from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.data import Kind, TupleKind

_LETTERS = {
    "none": "v", "bool": "b", "int8": "a", "uint8": "h", "int16": "s", "uint16": "t", "int32": "i",
    "uint32": "j", "int64": "x", "uint64": "y", "float16": "Dh", "float32": "f", "float64": "d",
}  # fmt: skip


def _identifier(text: str) -> str:
    text = re.sub(
        r"\W", lambda odd: "".join(f"_{byte:02x}" for byte in odd[0].encode()), text, flags=re.ASCII
    )
    if text[:1].isdigit():
        text = f"_{text}"
    return f"{len(text)}{text}"


def _of_kind(kind: Kind) -> str:
    text = re.sub(r" at 0x[0-9a-f]+", "", str(kind))
    if text != str(kind) or "Record" in text:
        return _identifier(f"type{hashlib.sha256(text.encode()).hexdigest()[:8]}")
    if isinstance(kind, ArrayKind):
        words = (
            kind.layout,
            "readonly" if kind.readonly else "mutable",
            "aligned" if kind.aligned else "unaligned",
        )
        return f"5ArrayI{_of_kind(kind.element)}Li{kind.ndim}E{''.join(map(_identifier, words))}E"
    if isinstance(kind, TupleKind) and not kind.named and len(set(kind.items)) == 1:
        return f"8UniTupleI{_of_kind(kind.items[0])}Li{len(kind.items)}EE"
    if isinstance(kind, TupleKind) and not kind.named and kind.items:
        return f"5TupleI{''.join(map(_of_kind, kind.items))}E"
    return _LETTERS.get(text) or _identifier(text)


def symbol(name: str, arguments: Sequence[Kind] = ()) -> str:
    """The same as Numba's for a dotted name, and for numbers, arrays and tuples."""
    parts = [_identifier(part) for part in name.split(".")]
    path = f"N{''.join(parts)}E" if len(parts) > 1 else parts[0]
    return f"_Z{path}{''.join(map(_of_kind, arguments))}"
