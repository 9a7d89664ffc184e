"""NumPy's ufuncs: on numbers, or on arrays with the outputs given, which one thread then fills.

small/elementwise.py has those that give a new array.
"""

import operator
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.allocation import Keywords, has_small_arrays, small_arrays
from cuda_codegen.semantics.containers.filling import fill_from
from cuda_codegen.semantics.data import NONE, Datum, KindError, Static, Tuple
from cuda_codegen.semantics.maths.operator_ufuncs import IN_PLACE
from cuda_codegen.semantics.maths.ufunc_formulas import FORMULAS
from cuda_codegen.semantics.maths.ufunc_loops import Loop, find_loop
from cuda_codegen.semantics.numbers import ComplexKind, Num
from cuda_codegen.semantics.registry import BINDERS, apply, builtin

_MISFIT = "operands could not be broadcast to the shape of the output"


def _checked_outputs(loop: Loop, inputs: Sequence[Datum], outputs: Sequence[Datum]) -> list[Array]:
    name, arrays = f"np.{loop.name}", []
    most_axes = max((each.kind.ndim for each in (*inputs, *outputs) if isinstance(each, Array)), default=0)
    for output, result in zip(outputs, loop.outputs, strict=True):
        if not isinstance(output, Array) or output.kind.readonly:
            raise KindError(f"the output of {name} must be a writable array, not {output.kind}")
        if output.kind.ndim < most_axes:
            raise KindError(f"the output of {name} has fewer dimensions than another argument")
        if isinstance(result, ComplexKind) and not isinstance(output.kind.element, ComplexKind):
            raise KindError(f"{name} cannot write {result} to an array of {output.kind.element}")
        arrays.append(output)
    return arrays


def fill_outputs(code: Code, loop: Loop, inputs: Sequence[Datum], outputs: Sequence[Datum]) -> None:
    """Broadcasts the inputs to the shape of the outputs."""
    first, *others = arrays = _checked_outputs(loop, inputs, outputs)
    for output in others:
        for extent, wanted in zip(output.shape, first.shape, strict=True):
            code.raise_if((Num(code, extent) != Num(code, wanted)).ir, ValueError, _MISFIT)
    fill_from(code, arrays, inputs, lambda items: loop.apply(code, items), _MISFIT)


def _is_for_small_arrays(inputs: Sequence[Datum], outputs: Sequence[Datum]) -> bool:
    if not outputs:
        return any(isinstance(each, Array | Tuple) for each in inputs)
    is_small = any(isinstance(each, Array) and each.kind.is_small for each in (*inputs, *outputs))
    return is_small or any(isinstance(each, Tuple) for each in inputs)


def _call_where(code: Code, ufunc: np.ufunc, arguments: Sequence[Datum], mask: Datum) -> Array:
    """The output keeps its items where the mask is false."""
    *inputs, out = arguments
    if len(inputs) != ufunc.nin or not isinstance(out, Array) or not has_small_arrays(code):
        raise KindError(f"np.{ufunc.__name__} needs one array as out= beside where=")
    results = small_arrays().apply_ufunc(code, ufunc, inputs, ())
    apply(code, operator.setitem, out, Static(...), apply(code, np.where, mask, results, out))
    return out


def _call(code: Code, ufunc: np.ufunc, arguments: Sequence[Datum]) -> Datum:
    if arguments and isinstance(last := arguments[-1], Keywords):
        return _call_where(code, ufunc, arguments[:-1], last.given["where"])
    name = f"np.{ufunc.__name__}"
    inputs = arguments[: ufunc.nin]
    results = arguments[ufunc.nin :]
    if len(arguments) not in (ufunc.nin, ufunc.nargs):
        raise KindError(f"{name} takes {ufunc.nin} or {ufunc.nargs} arguments, not {len(arguments)}")
    if _is_for_small_arrays(inputs, results) and has_small_arrays(code):
        return small_arrays().apply_ufunc(code, ufunc, inputs, results)
    loop = find_loop(ufunc, [each.kind.element if isinstance(each, Array) else each.kind for each in inputs])
    if results:
        fill_outputs(code, loop, inputs, results)
    elif any(isinstance(each, Array) for each in inputs):
        raise KindError(f"a kernel cannot allocate the result of {name}: pass an output array")
    else:
        results = loop.apply(code, inputs)
    return Tuple(results) if ufunc.nout > 1 else results[0]


def _define(ufunc: np.ufunc) -> None:
    @builtin(ufunc)
    def call(code: Code, *arguments: Datum) -> Datum:
        return _call(code, ufunc, arguments)


def _define_in_place(function: Hashable, ufunc: np.ufunc) -> None:
    @builtin(function)
    def in_place(code: Code, target: Array, other: Datum) -> Datum:
        return _call(code, ufunc, [target, other, target])


for _name in dict.fromkeys(name for name, _ in FORMULAS):
    _define(getattr(np, _name))
for _function, _ufunc in IN_PLACE.items():
    _define_in_place(_function, _ufunc)


def check_keywords(ufunc: np.ufunc, input_count: int, keywords: Collection[str]) -> None:
    name = f"np.{ufunc.__name__}"
    if others := sorted(set(keywords) - {"out"}):
        raise KindError(f"{name} takes no keyword but out= in a kernel, and was given {others[0]}=")
    if input_count != ufunc.nin:
        raise KindError(f"{name} takes {ufunc.nin} arguments before out=, not {input_count}")


def _by_position(ufunc: Hashable, inputs: Sequence[Datum], keywords: Mapping[str, Datum]) -> list[Datum]:
    """`out=` is an array, a tuple of them or None."""
    assert isinstance(ufunc, np.ufunc)
    check_keywords(ufunc, len(inputs), keywords.keys() - {"where"})
    out = keywords.get("out", NONE)
    outputs = out.items if isinstance(out, Tuple) else [out]
    masks = [Keywords({"where": keywords["where"]})] if "where" in keywords else []
    return [*inputs, *(output for output in outputs if output.kind != NONE), *masks]


BINDERS[np.ufunc] = _by_position
