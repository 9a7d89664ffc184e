"""Mistakes in reading and writing `value[index]`."""

from numba.core import ir, types

from cuda_codegen.numba_target.diagnostics import values, words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis
from cuda_codegen.numba_target.diagnostics.sites import Site

_INDEX = types.Integer | types.Boolean | types.IntEnumMember | types.SliceType | types.Array
_NO_AXIS = types.NoneType | types.EllipsisType


def subscript(site: Site) -> Diagnosis | None:
    found = site.expression
    writes = isinstance(found, ir.SetItem | ir.StaticSetItem)
    owner = found.target if writes else found.value
    index = found.index if isinstance(found.index, ir.Var) else found.index_var
    kind, name = site.type_of(owner), words.spell(site, owner)
    if isinstance(kind, types.Array) and index:
        return _bad_index(site, owner, index) or (_bad_store(site, owner, index) if writes else None)
    if isinstance(kind, types.Dispatcher):
        return Diagnosis(
            "a kernel cannot launch another kernel",
            f"launch `{name}` from the host, or call it as a device function, without [blocks, threads]",
        )
    if isinstance(kind, types.BaseTuple):
        return _bad_tuple_use(site, owner, index, writes)
    if (
        not isinstance(kind, types.Number | types.Boolean | types.Callable | types.NoneType)
        and str(kind) != "Dim3"
    ):
        return None
    fix = values.forgotten_step(site, owner)
    source = site.definition(owner)
    if getattr(source, "op", None) in ("getitem", "static_getitem"):
        fix = f"use fewer indices: {words.it_is(site, source.value)}"
    elif isinstance(kind, types.Callable):
        fix = f"call it with round brackets: `{name}(...)`"
    elif isinstance(source, ir.Arg):
        fix = f"pass an array for `{name}`" + (
            "; a single result needs an array of one element" if writes else ""
        )
    return Diagnosis(f"{words.it_is(site, owner)}, which cannot be indexed", fix)


def _index_types(site: Site, index: ir.Var) -> list[types.Type]:
    kind = site.type_of(index)
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]


def _bad_index(site: Site, owner: ir.Var, index: ir.Var) -> Diagnosis | None:
    array = site.type_of(owner)
    name = words.spell(site, owner)
    kinds = _index_types(site, index)
    if isinstance(array.dtype, types.Record) and isinstance(kinds[0], types.StringLiteral):
        return None
    written = site.definition(index)
    variables = written.items if getattr(written, "op", None) == "build_tuple" else [index] * len(kinds)
    for variable, kind in zip(variables, kinds, strict=True):
        if isinstance(kind, types.Array) and kind.ndim and isinstance(site.expression, ir.Expr):
            return Diagnosis(
                f"indexing `{name}` with an array needs to allocate memory, which kernels cannot do",
                "write a loop over the elements",
            )
        if not isinstance(kind, _INDEX | _NO_AXIS):
            fix = values.forgotten_step(site, variable)
            if isinstance(kind, types.Float):
                fix = "divide with // instead of /, or convert with int(...)"
            holds = f"`{words.spell(site, variable)}` holds {words.describe(kind)}"
            what = holds if kind != site.type_of(variable) else words.it_is(site, variable)
            return Diagnosis(f"an index of `{name}` must be an integer, but {what}", fix)
    given = sum(not isinstance(kind, _NO_AXIS) for kind in kinds)
    if given > array.ndim:
        return Diagnosis(
            f"`{name}` has {words.count(array.ndim, 'dimension')}, "
            f"but is given {words.count(given, 'index', 'indices')}",
            f"use {words.count(array.ndim, 'index', 'indices')}, or pass an array of {given} dimensions",
        )
    return None


def _bad_store(site: Site, owner: ir.Var, index: ir.Var) -> Diagnosis | None:
    array, name, value = site.type_of(owner), words.spell(site, owner), site.statement.value
    kinds, stored = _index_types(site, index), site.type_of(value)
    if not array.mutable:
        return Diagnosis(
            f"`{name}` is read-only, as is every global or constant array in a kernel"
            if not isinstance(site.definition(owner), ir.Arg)
            else f"`{name}` is a read-only array, so the kernel cannot write it",
            "pass a writable array as an argument",
        )
    is_element = len(kinds) == array.ndim and all(isinstance(kind, types.Integer) for kind in kinds)
    if not is_element:
        return None
    fix = values.forgotten_step(site, value)
    if isinstance(stored, types.Complex):
        fix = "store its .real, .imag or abs(), or pass a complex array"
    elif isinstance(stored, types.Array):
        fix = values.index_fully(site, value)
    return Diagnosis(
        f"an element of `{name}` holds {words.describe(array.dtype)}, but {words.it_is(site, value)}", fix
    )


def _bad_tuple_use(site: Site, owner: ir.Var, index: ir.Var, writes: bool) -> Diagnosis | None:
    kind = site.type_of(owner)
    if writes:
        return Diagnosis(
            f"`{words.spell(site, owner)}` is a tuple, which cannot be changed",
            "use cuda.local.array(size, dtype) for values that change",
        )
    constant = site.expression.index
    if isinstance(constant, int):
        source = site.definition(owner)
        is_shape = getattr(source, "op", None) == "getattr" and source.attr in ("shape", "strides")
        subject = words.it_is(site, source.value if is_shape else owner)
        return Diagnosis(f"{subject}, so `{words.spell(site, owner)}[{constant}]` does not exist")
    if isinstance(site.type_of(index), types.Integer):
        return Diagnosis(
            f"`{words.spell(site, owner)}` has items of several types, {words.short(kind)}, "
            "so its index must be a constant",
            "give all items one type",
        )
    return Diagnosis(f"an index of a tuple must be an integer, but {words.it_is(site, index)}")
