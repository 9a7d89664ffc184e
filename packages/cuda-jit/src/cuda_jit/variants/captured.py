"""The device arrays whose addresses are compiled into a kernel."""

from cuda_codegen import Program, Source
from cuda_codegen.gradients import writes_unknown_memory
from cuda_dispatch import Array
from cuda_jit.arrays import as_cuda_array


def captured_arrays(source: Source) -> dict[str, Array]:
    """Of those at one address, the largest."""
    arrays = [
        (name, value if isinstance(value, Array) else as_cuda_array(value, sync=False))
        for function in source.with_methods()
        for name, value in function.snapshot.captured()
        if not isinstance(value, type) and hasattr(value, "__cuda_array_interface__")
    ]
    arrays.sort(key=lambda pair: pair[1]._extent[1] - pair[1]._extent[0])
    by_address = {array._extent[2]: (name, array) for name, array in arrays if array.size}
    return {f"<{name} {number}>": array for number, (name, array) in enumerate(by_address.values())}


def written_bounds(source: Source, program: Program) -> list[int]:
    """The first byte and the end of each one that the kernel may write. It errs towards too many."""
    arrays = captured_arrays(source).values()
    if not arrays or not writes_unknown_memory(program):
        return []
    return [bound for array in arrays for bound in array._extent[:2]]
