"""Raises on the host what a `debug=True` kernel raised."""

import builtins
import sys
from typing import Any

import numpy as np

from cuda_codegen import Program, Source
from cuda_driver import Context
from cuda_jit.arguments.staging import launch_stream
from cuda_jit.arrays import to_device


class ErrorRecord:
    """A debug kernel's last parameter: the status code, then the thread and the block that set it."""

    def __init__(self, context: Context, stream: Any) -> None:
        self.array = to_device(np.zeros(7, np.int32), launch_stream(context, stream))

    def raise_if_set(self, source: Source, program: Program) -> None:
        code, *position = self.array.copy_to_host().tolist()
        if not code:
            return
        raised: dict[str, Any] = program.exceptions[str(code)]
        place = f'In function "{raised["function"]}", file {raised["file"]}, line {raised["line"]}'
        where = f"{place}, tid={position[:3]} ctaid={position[3:]}"
        first, *rest = raised["args"] or [None]
        raise _class_named(source, raised["class"])(where if first is None else f"{where}: {first}", *rest)


def _class_named(source: Source, name: str) -> type[BaseException]:
    module, _, qualified = name.partition(":")
    found: Any = source.exception_classes.get(name)
    return found or getattr(sys.modules.get(module, builtins), qualified)  # type: ignore[no-any-return]
