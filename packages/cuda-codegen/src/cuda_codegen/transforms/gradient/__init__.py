"""Reverse mode: from a kernel to its adjoint, which is a kernel too.

An adjoint thread first replays as much of the original thread as it needs, and then goes
through it backwards (`sweeps/`). Each array that a gradient flows through has a *shadow* of the same
layout, so views and overlaps need no special care. A load adds to the shadow, and a store takes from it.

    %v = load_item %x, %i               %d = load_item %out.shadow, %i
    %w = call(__nv_sin) %v       ->     store_item %out.shadow, %i, 0.0
    store_item %out, %i, %w             %x.shadow[%i] += %d * cos(%x[%i])

Both sweeps work on the form of `tree.py`, in which control leaves a region only at its end.
"""
