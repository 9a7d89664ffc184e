"""Run-length encoding and decoding, with a scan over a whole array and one within each block."""

import numpy as np

from cuda_jit import cuda

BLOCK = 256


@cuda.jit
def mark_starts(starts, values):
    i = cuda.grid(1)
    if i < len(values):
        starts[i] = i == 0 or values[i] != values[i - 1]


@cuda.jit
def record_runs(run_values, run_ends, run_numbers, values):
    """`run_numbers` counts the runs from 1. The last item of each run records it."""
    i = cuda.grid(1)
    if i < len(values) and (i == len(values) - 1 or values[i] != values[i + 1]):
        run_values[run_numbers[i] - 1], run_ends[run_numbers[i] - 1] = values[i], i + 1


@cuda.jit
def expand(out, run_values, lengths, block_starts):
    """A block writes BLOCK runs. All its threads take part in the scan, also those past the last run."""
    run = cuda.grid(1)
    length = lengths[run] if run < len(lengths) else 0
    start = cuda.block.scan(length, init=block_starts[cuda.blockIdx.x], exclusive=True)
    for i in range(start, start + length):
        out[i] = run_values[run]


def blocks_for(count):
    return -(-count // BLOCK)


def encode(values):
    starts = cuda.device_array(len(values), bool)
    mark_starts[blocks_for(len(values)), BLOCK](starts, values)
    run_numbers = cuda.algorithms.scan(starts)
    count = run_numbers[-1]
    run_values, ends = cuda.device_array(count, values.dtype), cuda.zeros(count + 1, np.int64)
    record_runs[blocks_for(len(values)), BLOCK](run_values, ends[1:], run_numbers, values)
    return run_values, ends[1:] - ends[:-1]


def decode(run_values, lengths):
    offsets = np.append(np.arange(0, len(lengths), BLOCK), len(lengths))
    block_starts = cuda.algorithms.scan(cuda.algorithms.reduce_segments(lengths, offsets), exclusive=True)
    out = cuda.device_array(lengths.sum(), run_values.dtype)
    expand[blocks_for(len(lengths)), BLOCK](out, run_values, lengths, block_starts)
    return out


device, rng = cuda.get_current_device(), np.random.default_rng(0)
draws = 50_000 if device.is_cpu else 10_000_000
signal = np.repeat(rng.integers(0, 4, draws, np.uint8), rng.integers(1, 10, draws))
run_values, lengths = encode(cuda.to_device(signal))
assert len(run_values) == 1 + np.count_nonzero(np.diff(signal))
np.testing.assert_array_equal(decode(run_values, lengths).copy_to_host(), signal)
print(f"{signal.size:,} items became {len(run_values):,} runs and came back, on: {device.name}")
