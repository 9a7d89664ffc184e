"""Fields of records: reads, writes, copies, views and reductions."""

from typing import NamedTuple

from ..case import SIGNED, UNSIGNED, Dtype, name_of
from .scope import ArrayName, Lines, kind_of
from .views import chain
from .writer import Writer

_EXACT_REDUCTIONS = ("sum", "prod", "min", "max")
_POSITIONS = ("argmin", "argmax", "any", "all")
_STATISTICS = ("mean", "var", "std")
_REDUCIBLE = (*SIGNED, *UNSIGNED, "float32", "float64")


class _Field(NamedTuple):
    path: tuple[str, ...]  # through nested records
    dtype: str
    shape: tuple[int, ...]


def _fields(record: Dtype) -> list[_Field]:
    found = []
    for name, (dtype, *_) in (record.fields or {}).items():
        if name_of(dtype.base) == "record":
            found += [inner._replace(path=(name, *inner.path)) for inner in _fields(dtype)]
        else:
            found.append(_Field((name,), name_of(dtype.base), dtype.shape))
    return found


def _any_field(writer: Writer, dtypes: tuple[str, ...] | None = None) -> _Field:
    assert writer.function.record_type is not None
    fields = [each for each in _fields(writer.function.record_type) if dtypes is None or each.dtype in dtypes]
    (field,) = writer.random.choices(fields, [1 if each.path[-1] == "tag" else 5 for each in fields])
    return field


def _path(writer: Writer, field: _Field) -> str:
    return "".join(writer.random.choice((f".{name}", f"['{name}']")) for name in field.path)


def _column(writer: Writer, records: ArrayName, field: _Field) -> ArrayName:
    """The field of every record, as an array."""
    name = records.name + _path(writer, field)
    ndim = records.ndim + len(field.shape)
    return records._replace(name=name, dtype=field.dtype, ndim=ndim, dense_shape=None)


def _place(writer: Writer, records: ArrayName, field: _Field) -> str:
    """One number, reached through its record or through its column."""
    if writer.chance(0.25):
        return writer.element(_column(writer, records, field), 0)
    place = writer.element(records, 0) + _path(writer, field)
    if field.shape:
        place += f"[{', '.join(writer.index(str(extent), 0) for extent in field.shape)}]"
    return place


def _writable(writer: Writer) -> ArrayName:
    return writer.random.choice([records for records in writer.scope.records if records.writable])


def _read(writer: Writer) -> Lines:
    field = _any_field(writer)
    return writer.assign(
        _place(writer, writer.random.choice(writer.scope.records), field), kind_of(field.dtype)
    )


def _write(writer: Writer) -> Lines:
    """Often stores a fresh result, which is in a register of its own type, and not loaded as bytes."""
    field, records = _any_field(writer), _writable(writer)
    target, kind = _place(writer, records, field), kind_of(field.dtype)
    if field.dtype != "bool" and writer.chance(0.6):
        other = _place(writer, writer.random.choice(writer.scope.records), field)
        symbol = writer.random.choice("+-*")
        store = writer.random.choice((f"{target} {symbol}= {other}", f"{target} = {other} {symbol} {other}"))
    else:
        store = f"{target} = {writer.value_for(field.dtype, 1)}"
    return [store, *writer.observe(_place(writer, records, field), kind)]


def _write_through_variable(writer: Writer) -> Lines:
    """A variable refers to its record, and is no copy."""
    field, name = _any_field(writer), writer.new_name()
    whole = "[:]" if field.shape else ""
    return [
        f"{name} = {writer.element(_writable(writer), 0)}",
        f"{name}{_path(writer, field)}{whole} = {writer.value_for(field.dtype, 1)}",
    ]


def _copy(writer: Writer) -> Lines:
    source = writer.element(writer.random.choice(writer.scope.records), 0)
    return [f"{writer.element(_writable(writer), 0)} = {source}", *_read(writer)]


def _staged(writer: Writer) -> Lines:
    """Copies records to local memory, or to this thread's part of shared memory."""
    name, source = writer.new_name(), writer.random.choice(writer.scope.records)
    if writer.scope.uniform and writer.chance(0.5):
        allocation = f"cuda.shared.array(({writer.function.block_threads}, 2), R0)[u]"
    else:
        allocation = "cuda.local.array(2, R0)"
    lines = [f"{name} = {allocation}"]
    lines += [f"{name}[{position}] = {writer.element(source, 0)}" for position in range(2)]
    inner = writer.nested()
    inner.scope.records = [ArrayName(name, "record", 1, writable=True)]
    return lines + _write(inner) + _read(inner)


def _field_view(writer: Writer) -> Lines:
    column = _column(writer, writer.random.choice(writer.scope.records), _any_field(writer))
    if writer.chance(0.5):
        column = chain(writer, column)
    view = column._replace(name=writer.new_name())
    lines = [f"{view.name} = {column.name}", *writer.observe(writer.element(view, 0), kind_of(view.dtype))]
    writer.scope.arrays.append(view)
    return lines


def _reduction(writer: Writer) -> Lines:
    """Of one axis, along which the order of the items is plain."""
    field = _any_field(writer, _REDUCIBLE)
    column = _column(writer, writer.random.choice(writer.scope.records), field)
    indices = [writer.random.choice(("0", "-1")) for _ in range(column.ndim)]
    indices[writer.random.randrange(column.ndim)] = ":"
    vector = f"{column.name}[{', '.join(indices)}]" if column.ndim > 1 else column.name
    method = writer.random.choice((*_EXACT_REDUCTIONS, *_EXACT_REDUCTIONS, *_POSITIONS, *_STATISTICS))
    if method in _STATISTICS:
        kind = "float32" if field.dtype == "float32" else "float64"
        return writer.observe(f"{kind}({vector}.{method}())", kind)
    return writer.observe(f"{vector}.{method}()", "signed" if method in _POSITIONS else kind_of(field.dtype))


_STATEMENTS = {
    _read: 2,
    _write: 5,
    _write_through_variable: 1,
    _copy: 1,
    _staged: 1,
    _field_view: 2,
    _reduction: 2.5,
}


def records(writer: Writer) -> Lines:
    (statement,) = writer.random.choices(list(_STATEMENTS), list(_STATEMENTS.values()))
    return statement(writer)
