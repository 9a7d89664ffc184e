"""Compares the gradients of a generated kernel with central differences, along a random direction.

Every fourth kernel and its adjoint run under the race checker, and every third sums within warps as on a GPU.
"""

import os
from dataclasses import dataclass
from unittest import mock

import numpy as np

from cuda_jit import cuda

from ..case import Failure
from ..running import executed
from ..self_checking import UNDECIDED, SelfChecking, assemble
from .writing import WIDTH, Writer


@cuda.jit
def _weigh(loss, values, weights):
    for k in range(values.size):
        loss[0] += values.flat[k] * weights[k]


@dataclass(frozen=True)
class GradientCase(SelfChecking):
    seed: int
    source: str
    blocks: int
    threads: int

    def __str__(self) -> str:
        return f"{self.source}# kernel[{self.blocks}, {self.threads}]"

    def compare(self, assemble_for: str | None) -> Failure | None:
        seed, rng, count = self.seed, np.random.default_rng(self.seed), self.blocks * self.threads
        with mock.patch.dict(os.environ, CUDA_JIT_CHECK=str(int(seed % 4 == 1))):
            kernel = executed(self.source, {"__name__": "generated"})["kernel"]
            launch = kernel[self.blocks, self.threads]
        inputs = [rng.uniform(-1, 1, shape) for shape in ((count, WIDTH), 3, count + 9, (count, WIDTH))]
        weights = cuda.to_device(rng.normal(size=count * WIDTH + 3))

        def run(arrays: list[cuda.DeviceNDArray], loss: cuda.DeviceNDArray) -> None:
            launch(*arrays)
            for array in (arrays[0], arrays[1], arrays[3]):
                _weigh[1, 1](loss, array, weights)

        def loss_at(number: int, step: np.ndarray) -> float:
            loss = cuda.to_device(np.zeros(1))
            run(
                [cuda.to_device(each + step if at == number else each) for at, each in enumerate(inputs)],
                loss,
            )
            return float(loss[0])

        sources, loss = [cuda.to_device(each) for each in inputs], cuda.to_device(np.zeros(1))
        in_warps = mock.patch("cuda_jit.gradients.launches.sums_in_warps", return_value=seed % 3 == 0)
        with in_warps, cuda.Tape() as tape:
            run(sources, loss)
        assemble(kernel, assemble_for)
        wanted = [0, 1, 2, 3] if seed % 5 else [2 + seed % 2]
        gradients = tape.gradient(loss, [sources[each] for each in wanted])
        verdict = None
        for number, gradient in zip(wanted, gradients, strict=True):
            direction = rng.normal(size=inputs[number].shape)
            coarse, fine = (
                (loss_at(number, size * direction) - loss_at(number, -size * direction)) / (2 * size)
                for size in (2e-6, 2e-7)
            )
            found = (gradient.copy_to_host() * direction).sum()
            if not np.isclose(coarse, fine, 2e-6, 2e-6):  # a kink lies between
                verdict = UNDECIDED
            elif not np.isclose(found, coarse, 1e-5, 1e-5):
                detail = f"along argument {number} the gradient gives {found}, and differences {coarse}"
                return Failure("wrong result", detail)
        return verdict


def generate(seed: int) -> GradientCase:
    writer = Writer(seed)
    return GradientCase(seed, writer.source(), writer.blocks, writer.threads)
