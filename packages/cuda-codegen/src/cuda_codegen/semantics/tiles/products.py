"""Matrix products, and which of them the tensor cores compute."""

import operator

import numpy as np

from cuda_codegen.language import tile as stubs
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.narrow_floats.float8 import Float8Kind
from cuda_codegen.semantics.numbers import BOOL, FLOAT32, INT32
from cuda_codegen.semantics.small import arguments, dtypes
from cuda_codegen.semantics.tiles.data import (
    NEW_AXIS,
    Tile,
    converted,
    defines,
    new_tile,
    with_axes,
    without_axes,
)

# By dtype: the name of its format in ir/primitives/matrices.py, and the dtype of the product.
_ON_TENSOR_CORES: dict[str, tuple[str, Element]] = {
    "float16": ("f16", FLOAT32),
    "bfloat16": ("bf16", FLOAT32),
    "float8_e4m3fn": ("e4m3", FLOAT32),
    "float8_e5m2": ("e5m2", FLOAT32),
    "int8": ("s8", INT32),
    "uint8": ("u8", INT32),
}
_MIXED = [{"e4m3", "e5m2"}, {"s8", "u8"}]


def _product(code: Code, a: Tile, b: Tile, allows_tf32: bool) -> Tile:
    shape = a.shape[0], b.shape[1]
    (first, element), (second, _) = (
        _ON_TENSOR_CORES.get(str(each.element), ("", FLOAT32)) for each in (a, b)
    )
    if first and (first == second or {first, second} in _MIXED):
        return new_tile(code, f"matmul.{first}.{second}", element, shape, [a.ir, b.ir])
    element = dtypes.computed_in(
        dtypes.common([FLOAT32 if isinstance(each.element, Float8Kind) else each.element for each in (a, b)])
    )
    if element == BOOL:
        raise Refusal("tiles of bools cannot be multiplied", "convert them with `.astype(np.int8)`")
    name = "matmul.tf32.tf32" if allows_tf32 and element == FLOAT32 else "matmul"
    return new_tile(code, name, element, shape, [converted(code, each, element).ir for each in (a, b)])


@defines(stubs.matmul, operator.matmul, operator.imatmul, np.matmul, np.dot, "dot")
def _matmul(code: Code, a: Tile, b: Tile, precision: Datum = NONE) -> Datum:
    asked = (arguments.text(precision) or "").strip().lower() if arguments.is_given(precision) else "exact"
    if asked not in ("exact", "tf32"):
        raise Refusal(f'the precision of a product must be "exact" or "tf32", not {precision.kind}')
    if max(a.ndim, b.ndim) > 2 or a.shape[-1] != b.shape[0]:
        raise Refusal(
            f"tiles of shapes {a.shape} and {b.shape} cannot be multiplied",
            "give each one or two axes, and the first as many columns as the second has rows",
        )
    rows = a if a.ndim == 2 else with_axes(code, a, [NEW_AXIS, 0])
    columns = b if b.ndim == 2 else with_axes(code, b, [0, NEW_AXIS])
    added = [axis for axis, each in enumerate((a, b)) if each.ndim == 1]
    return without_axes(code, _product(code, rows, columns, asked == "tf32"), added)
