"""The jobs of tiles.py in plain Triton, for sizes that the tiles divide. They need a GPU."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.autotune(
    [triton.Config({"COLUMNS": n}, num_warps=warps, num_stages=3) for n, warps in ((128, 4), (256, 8))],
    key=["IS_WHOLE", "HAS_BIAS"],
)
@triton.jit
def _multiply(
    c,
    a,
    b,
    bias,
    side,
    b_down,
    b_across,
    IS_WHOLE: tl.constexpr,
    HAS_BIAS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    DEPTH: tl.constexpr = 128 if IS_WHOLE else 64
    rows = tl.program_id(1) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((128, COLUMNS), tl.int32 if IS_WHOLE else tl.float32)
    for k in range(0, side, DEPTH):
        terms = k + tl.arange(0, DEPTH)
        left = tl.load(a + rows * side + terms[None, :])
        total += tl.dot(left, tl.load(b + terms[:, None] * b_down + columns * b_across))
    if HAS_BIAS:
        total = tl.maximum(total + tl.load(bias + columns), 0)
    tl.store(c + rows * side + columns, total)


def product(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    side, is_whole = len(a), not a.is_floating_point()
    c = torch.empty_like(a, dtype=torch.int32 if is_whole else a.dtype)
    launch = _multiply[lambda chosen: (side // chosen["COLUMNS"], side // 128)]
    launch(c, a, b, bias, side, *b.stride(), is_whole, bias is not None)
    return c


@triton.jit
def _attend(out, q, k, v, length, scale, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    line = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = line + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * WIDTH
    queries = tl.load(q + own)
    peak = tl.full((ROWS,), -float("inf"), tl.float32)
    weight = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for j in range(0, length, COLUMNS):
        others = line + (j + tl.arange(0, COLUMNS))[:, None] * WIDTH
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * scale
        higher = tl.maximum(peak, tl.max(scores, 1))
        terms = tl.exp(scores - higher[:, None])
        shrink = tl.exp(peak - higher)
        weight = weight * shrink + tl.sum(terms, 1)
        total = total * shrink[:, None] + tl.dot(terms.to(tl.float16), tl.load(v + others))
        peak = higher
    tl.store(out + own, total / weight[:, None])


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    (heads, length, width), out = q.shape, torch.empty_like(q)
    _attend[length // 128, heads](
        out, q, k, v, length, width**-0.5, width, 128, 64, num_warps=8, num_stages=3
    )
    return out


@triton.jit
def _normalise(out, x, gain, bias, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    values = tl.load(x + tl.program_id(0) * WIDTH + columns).to(tl.float32)
    centred = values - tl.sum(values) / WIDTH
    scaled = centred / tl.sqrt(tl.sum(centred * centred) / WIDTH + 1e-5)
    tl.store(
        out + tl.program_id(0) * WIDTH + columns, scaled * tl.load(gain + columns) + tl.load(bias + columns)
    )


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    out = torch.empty_like(x)
    _normalise[(len(x),)](out, x, gain, bias, x.shape[1], num_warps=8)
    return out
