"""Gradients of launches: `cuda.Tape`, and kernels under PyTorch's autograd and compiler.

Importing this only leaves two hooks, which import the rest when they are needed.
"""

import sys
from types import ModuleType

from cuda_codegen.embedding import when_imported
from cuda_dispatch import Launcher
from cuda_jit.arrays import tracing


def _under_autograd(
    run: tracing.Run, kernel: tracing.Launchable, launcher: Launcher, values: tracing.Values
) -> None:
    if "torch" not in sys.modules:
        return run()
    from cuda_jit.gradients.pytorch.autograd import launch

    launch(run, kernel, launcher, values)


def _introduce_to_dynamo(dynamo: ModuleType) -> None:
    if not hasattr(dynamo, "substitute_in_graph"):  # before PyTorch 2.5
        return
    from cuda_jit.gradients.pytorch.dynamo import introduce

    introduce()


tracing.under_autograd.append(_under_autograd)
when_imported("torch._dynamo", _introduce_to_dynamo)
