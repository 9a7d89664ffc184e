"""Launches a checked kernel, waits for it, and raises its fault."""

import functools
import os
import threading
import warnings
from typing import Any

import numpy as np

from cuda_codegen import Source
from cuda_codegen.embedding import FAULT_RECORD, CheckEvent
from cuda_dispatch import Array, Launcher, run_checked
from cuda_driver import Context, CudaAPIError, Memory
from cuda_jit.arguments.staging import leaves
from cuda_jit.checking.locating import extent_of
from cuda_jit.checking.report import Fault, Party, Report
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.loaded import Variants

_NOT_FOUND = 500


def _position(linear: int, shape: tuple[int, int, int]) -> tuple[int, ...]:
    return linear % shape[0], linear // shape[0] % shape[1], linear // shape[0] // shape[1]


class CheckedVariants(Variants):
    """A checked kernel assumes no launch fact, so the general variant is its only one."""

    def __init__(self, source: Source, compilation: Compilation, context: Context) -> None:
        super().__init__(source, compilation, context)
        self.needs_no_python = False
        self._record_in_use = threading.Lock()

    def _launch(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        self._prepare_for(launcher, args)
        pairs = zip(self.program.parameters, leaves(args), strict=False)
        arrays = [(parameter, value) for parameter, value in pairs if isinstance(value, Array)]
        if self.context.device.is_cpu:
            fault = self._on_cpu(
                launcher, args, [array for parameter, array in arrays if parameter["written"]]
            )
        else:
            fault = self._on_gpu(launcher, args)
        if not fault:
            return
        named = {parameter["name"]: array for parameter, array in arrays}
        report = Report(self.source.function.__name__, self.program, named)
        if not (self.program.options["debug"] and report.is_exception(fault)):
            raise report.error(fault)
        # A debug kernel raises the exception itself, from the record that is its last argument.
        party = fault.parties[0]
        args[-1].copy_to_device(np.array([fault.details[1], *party.thread, *party.block], np.int32))

    def _on_cpu(self, launcher: Launcher, args: tuple[object, ...], written: list[Array]) -> Fault | None:
        launch = functools.partial(super()._launch, launcher, args)
        is_racy = (
            self.source.function.__name__ in os.environ.get("CUDA_JIT_RACY", "").replace(",", " ").split()
        )
        ranges = [] if is_racy else [end for array in written for end in extent_of(array)]
        if not (found := run_checked(launch, ranges, self.program.checks["serial"])):
            return None
        kind, words, address, details = found
        parties = [
            Party(
                CheckEvent(event),
                _position(thread, launcher.blockdim),
                _position(block, launcher.griddim),
                place,
            )
            for event, thread, block, place in np.reshape(words, (-1, 4)).tolist()
        ]
        return Fault(kind, parties, address, details)

    @functools.cached_property
    def _record(self) -> Memory | None:
        try:
            record: Memory = self.general().function.module.get_global(FAULT_RECORD)
        except CudaAPIError as error:
            if error.code != _NOT_FOUND:
                raise
            return None  # the kernel has nothing to check
        return record

    def _on_gpu(self, launcher: Launcher, args: tuple[object, ...]) -> Fault | None:
        if self.is_captured(launcher, args):
            name = self.source.function.__name__
            warnings.warn(
                f"a fault of {name} in a graph is raised only by its next direct launch", stacklevel=1
            )
            super()._launch(launcher, args)
            return None
        with self._record_in_use:
            super()._launch(launcher, args)
            self.context.device.synchronize()  # the launch may have joined another library's stream
            if not self._record or not (words := np.frombuffer(self._record.read(), np.int64).tolist())[0]:
                return None
            self._record.write(bytes(8))
        return Fault(
            "index", [Party(CheckEvent.INDEX, tuple(words[1:4]), tuple(words[4:7]), 0)], 0, words[7:]
        )
