"""Slices, loads, stores, and the exchange of values between threads."""

from ..case import COMPLEX
from .loops import LONG_STEPS, STEPS
from .scope import ArrayName, Lines, indented, kind_of
from .writer import Writer

_ATOMICS = ("add", "sub", "max", "min", "and_", "or_", "xor")


def _slice(writer: Writer) -> str:
    choose = writer.random.choice

    def end() -> str:
        return writer.pick(
            (4, lambda: ""),
            (3, lambda: str(writer.random.randint(-3, 3))),
            (2, writer.name),
            (1, writer.constant),
        )

    step = writer.pick(
        (4, lambda: ""),
        (3, lambda: f":{choose(STEPS)}"),
        (0.5, lambda: f":{choose(('', '-'))}{choose(LONG_STEPS)}"),
        (1, lambda: f":{writer.name()} | 1"),
    )
    return f"{end()}:{end()}{step}"


def _part_of(writer: Writer, array: ArrayName) -> tuple[str, int]:
    """A view, and its number of axes."""
    random = writer.random
    alike = [other for other in writer.scope.arrays if other.is_like(array) and other != array]
    if alike and writer.chance(0.5):
        return f"{array.name} if {writer.condition(0)} else {random.choice(alike).name}", array.ndim
    if array.ndim > 1 and writer.chance(0.2):
        return f"{array.name}.T", array.ndim
    kept = random.sample(range(array.ndim), random.randint(1, array.ndim))
    items = []
    for axis in range(array.ndim):
        if axis in kept:
            items.append(_slice(writer) if writer.chance(0.7) else ":")
        else:
            items.append(writer.index(f"{array.name}.shape[{axis}]", 0))
    return f"{array.name}[{', '.join(items)}]", len(kept)


def view(writer: Writer) -> Lines:
    array = writer.random.choice(writer.scope.arrays)
    text, ndim = _part_of(writer, array)
    part = array._replace(name=writer.new_name(), ndim=ndim, dense_shape=None)
    inner = writer.nested()
    inner.scope.arrays = [part]
    use = stores(inner) if part.writable else inner.observe(f"{part.name}.size + {inner.load('signed', 1)}")
    if writer.chance(0.5):
        writer.scope.arrays.append(part)
    return [f"{part.name} = {text}", f"if {part.name}.size > 0:", *indented(use)]


def guarded_load(writer: Writer) -> Lines:
    choose = writer.random.choice
    array = choose(writer.scope.arrays)
    index = f"{writer.name()} {choose(('+', '-', '* 2 +', '* -1 +'))} {choose((writer.name(), 1, 2))}"
    extent, rest = f"len({array.name})", ", -1" * (array.ndim - 1)
    guard = choose((f"0 <= {index} < {extent}", f"-{extent} <= {index} < {extent}"))
    part = ".imag" if array.dtype in COMPLEX else ""
    return [f"if {guard}:", f"    h += int64({array.name}[{index}{rest}]{part})"]


def stores(writer: Writer) -> Lines:
    """Reads around a write, which is where a wrong claim that arrays are apart shows."""
    array = writer.random.choice([array for array in writer.scope.arrays if array.writable])
    target = f"{array.name}[{_slice(writer)}]" if writer.chance(0.15) else writer.element(array, 0)
    source = writer.random.choice([other for other in writer.scope.arrays if other.dtype == array.dtype])
    read = f"h = h * 31 + {writer.item(source, 'signed', 0)}"
    return [read, f"{target} = {writer.value_for(array.dtype, 1)}", read]


def local_array(writer: Writer, dtype: str) -> Lines:
    shape = writer.random.choice(((3,), (8,), (2, 3)))
    first = writer.value_for(dtype, 1)
    name = writer.new_name()
    writer.scope.arrays.append(ArrayName(name, dtype, len(shape), writable=True, dense_shape=shape))
    return [f"{name} = cuda.local.array({shape}, {dtype})", f"{name}[:] = {first}", *stores(writer)]


def exchange(writer: Writer, array: ArrayName, own: str) -> Lines:
    """Threads of a block read what the others wrote. `own` is this thread's row, and the others adjoin it."""
    column = ", 0" * (array.ndim - 1)
    first = "" if own == "u" else f"{own} - u + "
    other = f"{array.name}[{first}(u + {writer.name()} % 64) % {writer.function.block_threads}{column}]"
    value = writer.of(kind_of(array.dtype), 1)
    counter = writer.new_name() if writer.chance(0.5) else None
    if counter:
        value += f" if {counter} else {writer.of(kind_of(array.dtype), 0)}"
    lines = ["cuda.syncthreads()", f"{array.name}[{own}{column}] = {value}"]
    if writer.chance(0.2):
        lines.append("cuda.threadfence()")
    lines += ["cuda.syncthreads()", f"h = h * 31 + {writer.converted(other, kind_of(array.dtype), 'signed')}"]
    if counter:
        lines = [f"for {counter} in range({writer.random.choice(('2', 'p0 % 4'))}):", *indented(lines)]
    return [*lines, "cuda.syncthreads()"]


def shared_exchange(writer: Writer, dtype: str) -> Lines:
    array = ArrayName(writer.new_name(), dtype, 1)
    allocation = f"{array.name} = cuda.shared.array({writer.function.block_threads}, {dtype})"
    return [allocation, *exchange(writer, array, "u")]


def atomics(writer: Writer, array: ArrayName) -> Lines:
    index, value = writer.index(f"len({array.name})", 1), writer.value_for(array.dtype, 1)
    return [f"cuda.atomic.{writer.random.choice(_ATOMICS)}({array.name}, {index}, {value})"]
