"""The range of an integer that is loaded from a constant array."""

import base64
import functools
from collections.abc import Mapping

import numpy as np

from cuda_codegen.analysis.intervals import Interval
from cuda_codegen.ir.module import Function, Memory
from cuda_codegen.ir.ops import Access, Op, callee_name
from cuda_codegen.ir.types import I8, I16, I32, I64, size_of
from cuda_codegen.ir.values import Value


def table_ranges(function: Function, memory: Mapping[str, Memory]) -> dict[Value, Interval]:
    tables = {name: array["data"] for name, array in memory.items() if "data" in array}

    @functools.cache
    def extremes(name: str, width: int) -> Interval | None:
        data = base64.b64decode(tables[name])
        items = np.frombuffer(data, f"<i{width}", len(data) // width)
        return (int(items.min()), int(items.max())) if items.size else None

    found: dict[Value, Interval] = {}
    if not tables:
        return found
    for load in function.ops():
        if not isinstance(load, Access) or load.code != "load" or load.type not in (I8, I16, I32, I64):
            continue
        origin, width = load.address, size_of(load.type)
        while isinstance(origin, Op) and origin.code in ("getelementptr", "bitcast"):
            origin = origin.operands[0]
        name = callee_name(origin)
        if name in tables and load.alignment == width and (bound := extremes(name, width)):
            found[load] = bound
    return found
