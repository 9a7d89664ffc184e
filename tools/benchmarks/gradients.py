"""A loss and its gradient, by a tape and by eager PyTorch: the time, and the most memory that each holds.

The bar is a third of PyTorch's time, and no more memory. On the CPU device the sizes are small, and only the
agreement of the gradients means anything. Name some of the jobs to run only those.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from harness import cuda
from numpy import float32
from torch import Tensor

IS_GPU = not cuda.gpus[0].is_cpu
DEVICE = "cuda" if IS_GPU else "cpu"
FAR = 1e10  # the cost of a path that does not exist
STEP, STIFFNESS = 0.01, 50.0


class Job(NamedTuple):
    """Both functions take the inputs, and give the array whose sum is the loss."""

    ours: Callable[..., Tensor]
    theirs: Callable[..., Tensor]
    inputs: list[Tensor]


def random(*shape: int) -> Tensor:
    return torch.rand(shape, device=DEVICE)


@cuda.jit(promotion="numpy")
def align(cost, a, b):
    """Soft dynamic time warping. A block takes a pair of series, and goes through the antidiagonals."""
    pair, i = cuda.blockIdx.x, cuda.threadIdx.x
    for diagonal in range(a.shape[1] + b.shape[1] - 1):
        j = diagonal - i
        if 0 <= j < b.shape[1]:
            up, left, both = cost[pair, i, j + 1], cost[pair, i + 1, j], cost[pair, i, j]
            least = cuda.stop_gradient(min(up, left, both))
            spread = math.exp(least - up) + math.exp(least - left) + math.exp(least - both)
            cost[pair, i + 1, j + 1] = (a[pair, i] - b[pair, j]) ** 2 + least - math.log(spread)
        cuda.syncthreads()


def warping() -> Job:
    pairs, length = (256, 256) if IS_GPU else (2, 12)

    def ours(a: Tensor, b: Tensor) -> Tensor:
        cost = a.new_full((pairs, length + 1, length + 1), FAR)
        cost[:, 0, 0] = 0
        align[pairs, length](cost, a, b)
        return cost[:, -1, -1]

    def theirs(a: Tensor, b: Tensor) -> Tensor:
        far, rows = a.new_full((pairs, 1), FAR), torch.arange(length, device=DEVICE)
        last = far.expand(pairs, length + 1)
        before = torch.cat([far * 0, last[:, 1:]], 1)
        for diagonal in range(2 * length - 1):
            columns = diagonal - rows
            distance = (a - b[:, columns.clamp(0, length - 1)]) ** 2
            cost = distance - torch.stack([-last[:, :-1], -last[:, 1:], -before[:, :-1]]).logsumexp(0)
            before, last = last, torch.cat([far, cost.where((columns >= 0) & (columns < length), FAR)], 1)
        return last[:, -1]

    return Job(ours, theirs, [random(pairs, length), random(pairs, length)])


@cuda.jit(promotion="numpy")
def splat(image, centres, sharpness, shades):
    """Each pixel blends Gaussian blobs from front to back."""
    x, y = cuda.grid(2)
    across, down = float32(x / image.shape[1]), float32(y / image.shape[0])
    total, clear = float32(0), float32(1)
    for blob in range(len(centres)):
        dx, dy = across - centres[blob, 0], down - centres[blob, 1]
        cover = 0.5 * math.exp(-sharpness[blob] * (dx * dx + dy * dy))
        total += clear * cover * shades[blob]
        clear *= 1 - cover
    image[y, x] = total


def splatting() -> Job:
    side, blobs = (512, 512) if IS_GPU else (32, 10)

    def ours(centres: Tensor, sharpness: Tensor, shades: Tensor) -> Tensor:
        image = centres.new_empty(side, side)
        splat[(side // 32, side // 8), (32, 8)](image, centres, sharpness, shades)
        return image

    def theirs(centres: Tensor, sharpness: Tensor, shades: Tensor) -> Tensor:
        along = torch.arange(side, device=DEVICE) / side
        dx, dy = along[None, :, None] - centres[:, 0], along[:, None, None] - centres[:, 1]
        cover = 0.5 * torch.exp(-sharpness * (dx * dx + dy * dy))
        clear = torch.cumprod(1 - cover, -1) / (1 - cover)
        return (clear * cover * shades).sum(-1)

    return Job(ours, theirs, [random(blobs, 2), 100 + 400 * random(blobs), random(blobs)])


@cuda.jit(promotion="numpy")
def spring_step(after, place, speed, rest):
    """A sheet whose points are tied to their four neighbours, and whose edges wrap around."""
    j, i = cuda.grid(2)
    height, width = rest.shape
    fx = fy = float32(0)
    for row, column in ((i - 1, j), ((i + 1) % height, j), (i, j - 1), (i, (j + 1) % width)):
        dx, dy = place[0, row, column] - place[0, i, j], place[1, row, column] - place[1, i, j]
        pull = STIFFNESS * (1 - rest[i, j] / math.sqrt(dx * dx + dy * dy + 0.1))
        fx, fy = fx + pull * dx, fy + pull * dy
    vx, vy = speed[0, i, j] + STEP * fx, speed[1, i, j] + STEP * fy
    speed[0, i, j], speed[1, i, j] = vx, vy
    after[0, i, j], after[1, i, j] = place[0, i, j] + STEP * vx, place[1, i, j] + STEP * vy


def springs() -> Job:
    side, steps = (1024, 50) if IS_GPU else (32, 5)

    def ours(place: Tensor, rest: Tensor) -> Tensor:
        speed = torch.zeros_like(place)
        for _ in range(steps):
            place, before = torch.empty_like(place), place
            spring_step[(side // 32, side // 8), (32, 8)](place, before, speed, rest)
        return place[0, ::2]

    def theirs(place: Tensor, rest: Tensor) -> Tensor:
        speed = torch.zeros_like(place)
        for _ in range(steps):
            apart = torch.stack([place.roll(shift, axis) for axis in (1, 2) for shift in (1, -1)]) - place
            pull = STIFFNESS * (1 - rest / torch.sqrt((apart * apart).sum(1, keepdim=True) + 0.1))
            speed = speed + STEP * (pull * apart).sum(0)
            place = place + STEP * speed
        return place[0, ::2]

    return Job(ours, theirs, [random(2, side, side), 0.5 * random(side, side)])


def by_tape(job: Job) -> list[Tensor]:
    with cuda.Tape() as tape:
        result = job.ours(*job.inputs)
    return [torch.from_dlpack(gradient) for gradient in tape.gradient(result, job.inputs)]


def by_autograd(job: Job) -> list[Tensor]:
    inputs = [each.detach().requires_grad_() for each in job.inputs]
    return list(torch.autograd.grad(job.theirs(*inputs).sum(), inputs))


def measure(gradient: Callable[[Job], list[Tensor]], job: Job, seconds: float) -> tuple[float, float]:
    """The least seconds of a run once variants have settled, and the MiB that a run adds at its peak."""
    times, stop = [], time.perf_counter() + (seconds if IS_GPU else 0)
    while len(times) < 3 or time.perf_counter() < stop:
        cuda.synchronize()
        start = time.perf_counter()
        gradient(job)
        cuda.synchronize()
        times.append(time.perf_counter() - start)
    if not IS_GPU:
        return min(times), math.nan
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    gradient(job)
    return min(times), (torch.cuda.max_memory_allocated() - held) / 2**20


def main() -> None:
    if IS_GPU:  # so that one count of memory has ours too
        cuda.set_memory_manager(cuda.TorchMemoryManager)
    torch.manual_seed(0)
    print(
        cuda.get_current_device().name,
        f"\n{'':12}{'ms':>9}{'PyTorch':>9}{'ratio':>7}{'MiB':>9}{'PyTorch':>9}",
    )
    for name in sys.argv[1:] or ["warping", "splatting", "springs"]:
        job = globals()[name]()
        for found, expected in zip(by_tape(job), by_autograd(job), strict=True):
            torch.testing.assert_close(found, expected, rtol=1e-2, atol=2e-3 * float(expected.abs().max()))
        ours, our_memory = measure(by_tape, job, seconds=3)
        theirs, their_memory = measure(by_autograd, job, seconds=0.5)
        times = f"{1000 * ours:9.2f}{1000 * theirs:9.2f}{ours / theirs:7.2f}"
        print(f"{name:12}{times}{our_memory:9.0f}{their_memory:9.0f}")


if __name__ == "__main__":
    main()
