"""Indices, items of arrays, numbers and conditions."""

import math
from collections.abc import Sequence

import numpy as np

from .sketch import INTEGERS, Index, Operand, Sketch

_REAL_FORMS = (
    *("({r} + {r})", "({r} - {r})", "({r} * {r})", "({r} * {r} + {r})") * 3,
    *("({r} / {r})", "math.sqrt(abs({r}))", "max({r}, {r})", "min({r}, {r})", "({r} if {c} else {r})"),
    *("math.exp({r})", "math.tanh({r})", "math.sqrt({r})", "(-{r})"),
)
_WHOLE_FORMS = (
    *("({w} + {w})", "({w} - {w})", "({w} * {w})", "({w} + {k})", "({w} * {k})") * 2,
    *("({w} // {k})", "({w} % {k})", "({w} & {k})", "({w} >> {s})", "({w} << {s})", "({w} ^ {w})"),
    *("({w} // {w})", "({w} % {w})", "({w} >> {w})", "min({w}, {w})", "max({w}, {w})", "abs({w})"),
    *("({w} if {c} else {w})", "int32({w})", "int8({w})", "int64(uint32({w}))", "int64({c})"),
)
_CONSTANTS = (1, 2, 3, 4, 7, 8, 15, 16, 31, 100, 255, -1, -3, 2**24, 2**30, 2**31, -(2**31), 2**62)
RELATIONS = ("<", "<=", ">", ">=", "==", "!=")
_FIELDS = ("x", "y", "n")


def _any_index(sketch: Sketch) -> Index:
    """The latest are the likeliest."""
    indices = sketch.scope.indices or [Index.fixed(0)]
    return sketch.random.choices(indices, range(2, 2 + len(indices)))[0]


def _varied(sketch: Sketch, base: Index) -> Index:
    random, (text, low, high) = sketch.random, base
    step, divisor = random.choice((-4, -2, -1, -1, 1, 1, 2, 3, 4)), random.choice((2, 3, 4, 8, 16, 25))
    moved, extent = base.plus(Index.fixed(step)), base.extent
    other = _any_index(sketch)
    return random.choice(
        (
            *(moved, moved, moved, base.plus(other), base.plus(other.times(-1))),
            base.times(random.choice((2, 3, 4))).plus(Index.fixed(random.randrange(4))),
            base.times(-1).plus(Index.fixed(high)),
            Index(f"({text} // {divisor})", low // divisor, high // divisor),
            Index.below(f"({text} % {divisor})", divisor),
            Index.below(f"({moved.text} % {extent})", extent),
            Index.below(f"min(max({moved.text}, 0), {extent - 1})", extent),
            Index.below(f"({moved.text} & 7)", 8),
            Index(f"int32({text})", low, high),
        )
    )


def scattered(sketch: Sketch) -> Index:
    """An index that data decides."""
    if sketch.chance(0.4):
        array = sketch.add(Operand(sketch.name("a"), sketch.random.choice(("int8", "uint8")), [1], "input"))
        array.grow([at := _any_index(sketch)])
        return Index(f"{array.name}[{at.text}]", np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
    extent = sketch.random.choice((1, 3, 10, 64, 300))
    return Index.below(f"(({whole(sketch, 0)} + {load(sketch, 'int64')}) % {extent})", extent)


def index(sketch: Sketch, base: Index | None = None) -> Index:
    found = base or _any_index(sketch)
    if sketch.chance(0.01 if sketch.is_plain else 0.05):
        return scattered(sketch)
    while sketch.chance(0.08 if sketch.is_plain else 0.35):
        found = _varied(sketch, found)
    return found


def flattened(indices: Sequence[Index]) -> Index:
    total = indices[0]
    for each in indices[1:]:
        total = total.times(each.extent).plus(each)
    return total


def _indices(sketch: Sketch) -> list[Index]:
    """Mostly of different variables, in the order in which they were defined."""
    known = sketch.scope.indices or [Index.fixed(0)]
    chosen = {known.index(_any_index(sketch)) for _ in range(sketch.random.choice((1, 2, 2, 3, 4)))}
    if sketch.chance(0.6):
        chosen.add(len(known) - 1)
    found = [index(sketch, known[number]) for number in sorted(chosen)[-3:]]
    if sketch.chance(0.25):
        sketch.random.shuffle(found)
    if len(found) < 3 and sketch.chance(0.1):
        found.append(Index.fixed(sketch.random.randrange(4)))
    while len(found) > 1 and math.prod(each.extent for each in found) > 200_000:
        found.pop(0)
    return [flattened(found)] if sketch.chance(0.15) else found


def _through_view(sketch: Sketch, name: str, texts: list[str]) -> str:
    first, listed = texts[0], ", ".join(texts)
    forms = [f"{name}[::-1][{listed}]", f"{name}.T[{', '.join(texts[::-1])}]", f"{name}[({listed},)]"]
    if rest := ", ".join(texts[1:]):
        forms += [f"{name}[{first}][{rest}]", f"{name}[:, {rest}][{first}]"] * 2
    return sketch.random.choice(forms) if sketch.chance(0.12) else f"{name}[{listed}]"


def _as_number(sketch: Sketch, item: str, dtype: str, wanted: str) -> str:
    if dtype in ("record", "packed"):
        item += f".{sketch.random.choice(_FIELDS)}"
    elif dtype.startswith("complex"):
        item += sketch.random.choice((".real", ".imag"))
    elif dtype == "float16":
        item = f"float32({item})"
    return item if dtype == wanted else f"{wanted}({item})"


def load(sketch: Sketch, wanted: str, indices: Sequence[Index] = ()) -> str:
    """An item of an argument that nothing writes."""
    indices = indices or _indices(sketch)
    fitting = [each for each in sketch.operands if each.role == "input" and each.can_hold(indices)]
    if fitting and (sketch.chance(0.5) or len(sketch.operands) > 10):
        array = sketch.random.choice(fitting)
    else:
        dtype = sketch.random.choice(INTEGERS) if wanted == "int64" else sketch.dtype()
        array = sketch.add(Operand(sketch.name("a"), dtype, [1] * len(indices), "input"))
    array.grow(indices)
    item = _through_view(sketch, array.name, [each.text for each in indices])
    return _as_number(sketch, item, array.dtype, wanted)


def column(sketch: Sketch) -> Index:
    """Any of the cells that an owner has in an output."""
    later = [each for each in sketch.scope.indices if each not in sketch.scope.owner and each.extent <= 300]
    if not later or sketch.chance(0.15):
        return Index.fixed(sketch.random.choice((0, 0, 1, 2, 3)))
    found = later[-1] if sketch.chance(0.8) else sketch.random.choice(later)
    if sketch.chance(0.1 if sketch.is_plain else 0.3):
        found = _varied(sketch, found)
    return found.plus(Index.fixed(-found.low)) if found.low < 0 else found


def new_output(sketch: Sketch, dtype: str, has_columns: bool) -> Operand:
    owner = list(sketch.scope.owner)
    if sketch.chance(0.2):
        sketch.random.shuffle(owner)
    if sketch.chance(0.15):
        owner = [flattened(owner)]
    array = Operand(sketch.name("o"), dtype, [each.extent for each in owner], "output", owner=tuple(owner))
    if has_columns:
        array.width = 1
        array.form = sketch.random.choice(("rows", "rows", "rows", "rows", "columns", "flat"))
    return sketch.add(array)


def own_position(sketch: Sketch, array: Operand, at: Index | None = None) -> str:
    texts = [each.text for each in array.owner]
    if array.width:
        at = at or column(sketch)
        if at.extent * math.prod(array.shape) > 400_000:
            at = Index.below(f"({at.text} % 5)", 5)
        array.width = max(array.width, at.extent)
        if array.form == "flat":
            return f"{flattened(array.owner).text} * {array.name.upper()} + {at.text}"
        texts.insert(0 if array.form == "columns" else len(texts), at.text)
    return ", ".join(texts)


def outputs_of(sketch: Sketch) -> list[Operand]:
    return [each for each in sketch.operands if each.role == "output" and sketch.scope.owner]


def own_cell(sketch: Sketch) -> tuple[str, str]:
    """A cell to store to, and its dtype."""
    in_loop = len(sketch.scope.indices) > len(sketch.scope.owner)
    if (known := outputs_of(sketch)) and sketch.chance(0.45):
        array = sketch.random.choice(known)
    else:
        array = new_output(sketch, sketch.dtype(), sketch.chance(0.85 if in_loop else 0.2))
    item = f"{array.name}[{own_position(sketch, array)}]"
    if array.dtype in ("record", "packed"):
        return f"{item}.{sketch.random.choice(_FIELDS)}", "float32"
    return item, array.dtype


def _leaf(sketch: Sketch, wanted: str) -> str:
    random, scope = sketch.random, sketch.scope
    if scope.variables and sketch.chance(0.35):
        variable = random.choice(scope.variables)
        return _as_number(sketch, *variable, wanted)
    if scope.readable and sketch.chance(0.4):
        (name, dtype), size = random.choice(scope.readable)
        at = index(sketch)
        return _as_number(
            sketch, f"{name}[{at.text}{'' if at.extent <= size else f' % {size}'}]", dtype, wanted
        )
    if (known := outputs_of(sketch)) and sketch.chance(0.08):
        array = random.choice(known)
        return _as_number(sketch, f"{array.name}[{own_position(sketch, array)}]", array.dtype, wanted)
    if sketch.chance(sketch.share_of_indices if wanted == "int64" else 0.08):
        return f"{wanted}({index(sketch).text})"
    if sketch.chance(0.08):
        return sketch.scalar(np.dtype(wanted).type(random.uniform(-5, 50)))
    if sketch.chance(0.08):
        return f"{wanted}({random.choice((0, 1, 0.1, 2.5, -3))})"
    return load(sketch, wanted)


def _filled(sketch: Sketch, form: str, depth: int) -> str:
    parts = {
        "r": lambda: real(sketch, depth - 1),
        "w": lambda: whole(sketch, depth - 1),
        "c": lambda: condition(sketch),
        "k": lambda: str(sketch.random.choice(_CONSTANTS)),
        "s": lambda: str(sketch.random.choice((1, 2, 5, 31, 33))),
    }
    head, *holes = form.split("{")
    return head + "".join(parts[hole[0]]() + hole[2:] for hole in holes)


def real(sketch: Sketch, depth: int = 2) -> str:
    if depth <= 0 or sketch.chance(0.25):
        return _leaf(sketch, sketch.real)
    return _filled(sketch, sketch.random.choice(_REAL_FORMS), depth)


def whole(sketch: Sketch, depth: int = 2) -> str:
    if depth <= 0 or sketch.chance(0.25):
        return _leaf(sketch, "int64")
    return _filled(sketch, sketch.random.choice(_WHOLE_FORMS), depth)


def value(sketch: Sketch, dtype: str, depth: int = 2) -> str:
    """A number that can be stored as this dtype."""
    if dtype == "bool":
        return condition(sketch)
    if dtype.startswith("complex"):
        return f"complex({real(sketch, depth - 1)}, {real(sketch, 0)})"
    return f"{dtype}({real(sketch, depth) if dtype.startswith('float') else whole(sketch, depth)})"


def condition(sketch: Sketch) -> str:
    random = sketch.random
    relation = random.choice(RELATIONS)
    if sketch.chance(0.15):
        return f"({condition(sketch)} {random.choice(('and', 'or', 'and not'))} {condition(sketch)})"
    if sketch.chance(0.4):
        return f"({real(sketch, 0)} {random.choice('<>')} {random.choice((0, 0.5, -3, 7))})"
    if sketch.chance(0.15):
        return f"({whole(sketch, 1)} % 3 {relation} 1)"
    at = index(sketch)
    bounds = (at.low, at.low + 1, at.high - 1, at.high, (at.low + at.high) // 2, index(sketch).text)
    return f"({at.text} {relation} {random.choice(bounds)})"
