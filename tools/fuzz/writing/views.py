"""Chains of views of arguments, local and shared arrays, and captured tables."""

import math

from ..case import COMPLEX, PART_OF, TYPES, dtype_of
from .scope import ArrayName, Lines, kind_of
from .writer import Writer

_VIEWABLE = [name for name in TYPES if name != "bool"]  # few bytes are a valid bool
_SHAPES = ((16,), (2, 8), (4, 6), (2, 2, 4))  # of 16 bytes at least, which are aligned for any view


def _reshaped(writer: Writer, array: ArrayName, shape: tuple[int, ...]) -> ArrayName:
    size, extents = math.prod(shape), []
    for _ in range(writer.random.randint(0, 2)):
        extents.append(writer.random.choice([n for n in (2, 3, 4, 8) if size % n == 0] or [1]))
        size //= extents[-1]
    extents.insert(writer.random.randint(0, len(extents)), size)
    texts = [str(extent) for extent in extents]
    if writer.chance(0.4):
        texts[writer.random.randrange(len(texts))] = "-1"
    calls = [f"reshape({', '.join(texts)})", f"reshape(({', '.join(texts)},))"]
    if len(extents) == 1:
        calls.append("ravel()")
    name = f"{array.name}.{writer.random.choice(calls)}"
    return array._replace(name=name, ndim=len(extents), dense_shape=tuple(extents))


def _reinterpreted(writer: Writer, array: ArrayName) -> ArrayName:
    """Only an array in C order can change its item size."""
    if array.dtype == "bool":
        return array
    old_size, shape = dtype_of(array.dtype).itemsize, array.dense_shape
    sizes = {name: dtype_of(name).itemsize for name in _VIEWABLE}
    if shape:
        row = shape[-1] * old_size
        dtype = writer.random.choice([name for name, size in sizes.items() if row % size == 0])
        shape = (*shape[:-1], row // sizes[dtype])
    else:
        dtype = writer.random.choice([name for name, size in sizes.items() if size == old_size])
    return array._replace(name=f"{array.name}.view({dtype})", dtype=dtype, dense_shape=shape)


def _reversed(writer: Writer, array: ArrayName) -> ArrayName:
    slices = [writer.random.choice((":", "::-1", "::2")) for _ in range(writer.random.randrange(array.ndim))]
    slices.append(writer.random.choice(("::-1", "::-1", "::-1", "::-2", "-1::-3")))
    return array._replace(name=f"{array.name}[{', '.join(slices)}]", dense_shape=None)


def _transposed(writer: Writer, array: ArrayName) -> ArrayName:
    axes = writer.random.sample(range(array.ndim), array.ndim)
    listed = ", ".join(str(writer.random.choice((axis, axis, axis - array.ndim))) for axis in axes)
    suffix = writer.random.choice(
        ("T", "T", "transpose()", f"transpose({listed})", f"transpose(({listed},))")
    )
    return array._replace(name=f"{array.name}.{suffix}", dense_shape=None)


def _complex_part(writer: Writer, array: ArrayName) -> ArrayName:
    name = f"{array.name}.{writer.random.choice(('real', 'imag'))}"
    return array._replace(name=name, dtype=PART_OF[array.dtype], dense_shape=None)


def chain(writer: Writer, array: ArrayName) -> ArrayName:
    """One to four views, each of the last. None is empty."""
    view = array
    while view == array:
        if view.dense_shape and writer.chance(0.5):
            view = _reshaped(writer, view, view.dense_shape)
        if writer.chance(0.4):
            view = _reinterpreted(writer, view)
        if view.dtype in COMPLEX and writer.chance(0.4):
            view = _complex_part(writer, view)
        if view.ndim > 1 and writer.chance(0.5):
            view = _transposed(writer, view)
        if writer.chance(0.6):
            view = _reversed(writer, view)
    return view


def _element(writer: Writer, view: ArrayName) -> str:
    if writer.chance(0.15):
        return f"{view.name}.flat[{writer.index(f'{view.name}.size', 0)}]"
    return writer.element(view, 0)


def _named_chain(writer: Writer, array: ArrayName) -> tuple[ArrayName, Lines]:
    view = chain(writer, array)
    name = writer.new_name()
    return view._replace(name=name), [f"{name} = {view.name}"]


def _use(writer: Writer, array: ArrayName) -> Lines:
    """Reads a view of the array. If it can, it first writes through one, and reads the array too."""
    view, lines = _named_chain(writer, array)
    if array.writable:
        lines.append(f"{_element(writer, view)} = {writer.value_for(view.dtype, 0)}")
        lines += writer.observe(writer.element(array, 0), kind_of(array.dtype))
    lines += writer.observe(_element(writer, view), kind_of(view.dtype))
    if writer.chance(0.5):
        writer.scope.arrays.append(view)
    return lines


def _allocated(writer: Writer, space: str) -> Lines:
    """A new array whose items all differ. The threads of a block share the filling of a shared one."""
    shape, dtype = writer.random.choice(_SHAPES), writer.random.choice(_VIEWABLE)
    name, counter, size = writer.new_name(), writer.new_name(), math.prod(shape)
    positions = f"u, {size}, {writer.function.block_threads}" if space == "shared" else size
    flat = writer.random.choice(("ravel()", "reshape(-1)[::-1]", "flat"))
    value = f"{dtype}({counter} * {writer.random.choice((1, -3, 2**31 + 7))} + {writer.name()} % 100)"
    lines = [
        f"{name} = cuda.{space}.array({shape}, {dtype})",
        f"for {counter} in range({positions}):",
        f"    {name}.{flat}[{counter}] = {value}",
    ]
    if space == "shared":
        lines.append("cuda.syncthreads()")
    array = ArrayName(name, dtype, len(shape), writable=space == "local", dense_shape=shape)
    return lines + _use(writer, array)


def views(writer: Writer) -> Lines:
    if writer.scope.uniform and writer.chance(0.4):
        in_shared = writer.function.may_wait and writer.chance(0.5)
        return _allocated(writer, "shared" if in_shared else "local")
    arrays = writer.scope.arrays
    (array,) = writer.random.choices(arrays, [3 if each.dense_shape else 1 for each in arrays])
    return _use(writer, array)


def large_table(writer: Writer) -> Lines:
    """Reads far from where a view starts, and often passes the item through local or shared memory."""
    (table,) = (array for array in writer.scope.arrays if array.name == "LARGE")
    view, lines = _named_chain(writer, table)
    spread = f"({writer.name()} * {writer.random.randint(1000, 99999)} + t * 77777)"
    indices = []
    for axis in range(view.ndim):
        extent = f"{view.name}.shape[{axis}]"
        indices.append(
            writer.random.choice((f"{spread} % {extent}", f"{extent} - 1 - {spread} % min({extent}, 9)"))
        )
    item = f"{view.name}[{', '.join(indices)}]"
    if writer.chance(0.3):
        return lines + writer.observe(item, kind_of(view.dtype))
    stage = writer.new_name()
    if writer.chance(0.5):
        allocation, slot = f"cuda.shared.array({writer.function.block_threads}, {view.dtype})", "u"
    else:
        allocation, slot = f"cuda.local.array(2, {view.dtype})", "t & 1"
    lines += [f"{stage} = {allocation}", f"{stage}[{slot}] = {item}"]
    return lines + writer.observe(f"{stage}[{slot}]", kind_of(view.dtype))
