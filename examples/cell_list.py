"""Counts each particle's neighbours through a cell list, which a sort, a histogram and a scan build.

The cells are as wide as the search radius, so a particle finds its neighbours in 27 of them.
"""

import numpy as np

from cuda_jit import cuda

BLOCK = 128


def cell_along(coordinate, side):
    return min(int(coordinate * side), side - 1)


@cuda.jit
def find_cells(cells, position, side):
    i = cuda.grid(1)
    if i < len(position):
        a, b, c = (cell_along(coordinate, side) for coordinate in position[i])
        cells[i] = (a * side + b) * side + c


@cuda.jit
def count_neighbours(counts, position, starts, side):
    """The particles are sorted by cell, so three cells in a line along z are one range of them."""
    i = cuda.grid(1)
    if i >= len(position):
        return
    x, y, z = position[i]
    a, b, c = cell_along(x, side), cell_along(y, side), cell_along(z, side)
    found = -1  # it will find itself
    for near_a in range(max(a - 1, 0), min(a + 2, side)):
        for near_b in range(max(b - 1, 0), min(b + 2, side)):
            line = (near_a * side + near_b) * side
            for j in range(starts[line + max(c - 1, 0)], starts[line + min(c + 2, side)]):
                dx, dy, dz = position[j, 0] - x, position[j, 1] - y, position[j, 2] - z
                found += dx * dx + dy * dy + dz * dz < 1 / side**2
    counts[i] = found


def neighbour_counts(position, side):
    """For particles in the unit cube, within a radius of 1 / side."""
    blocks, cell_count = -(-len(position) // BLOCK), side**3
    cells = cuda.device_array(len(position), np.int32)
    find_cells[blocks, BLOCK](cells, position, side)

    order = cuda.algorithms.argsort(cells)
    starts = cuda.zeros(cell_count + 1, np.int64)  # cell k has the particles order[starts[k] : starts[k + 1]]
    cuda.algorithms.scan(cuda.algorithms.histogram(cells, cell_count, (0, cell_count)), out=starts[1:])

    sorted_counts, counts = cuda.device_array_like(cells), cuda.device_array_like(cells)
    count_neighbours[blocks, BLOCK](sorted_counts, position[order], starts, side)
    counts[order] = sorted_counts
    return counts


device = cuda.get_current_device()
size, side = (20_000, 16) if device.is_cpu else (4_000_000, 96)
position = np.random.default_rng(0).random((size, 3))
counts = neighbour_counts(cuda.to_device(position), side)
for i in range(0, size, size // 20):
    assert counts[i] == np.count_nonzero(((position - position[i]) ** 2).sum(1) < 1 / side**2) - 1
print(f"{size:,} particles have {counts.mean():.1f} neighbours, at most {counts.max()}, on: {device.name}")
