"""Words the use of a builtin that no definition takes, as a person would say it."""

import ast
import operator
from collections.abc import Hashable

from cuda_codegen.frontend.alternatives import EitherKind
from cuda_codegen.frontend.heap import Generator, Reference
from cuda_codegen.semantics.arrays import ArrayKind, as_index
from cuda_codegen.semantics.compile_time.constants import CAST
from cuda_codegen.semantics.containers.slices import Slice
from cuda_codegen.semantics.data import Datum, Kind, Static, Tuple, TupleKind
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.registry import Undefined

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "xor": "^", "matmul": "@", "neg": "-", "pos": "+",
    "invert": "~", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "contains": "in",
}  # fmt: skip
_HOST_ONLY = {
    "random": "draw random numbers with cuda.random",
    "time": "time kernels on the host, with cuda.event",
    "cuda_jit": "call it on the host, before or after the launch",
}


def _article(noun: str) -> str:
    return f"{'an' if noun[0].lower() in 'aeio' else 'a'} {noun}"


def described(kind: Kind) -> str:
    if isinstance(kind, ArrayKind):
        return f"a {kind.ndim}-dimensional array of {kind.element}"
    if isinstance(kind, EitherKind):
        return " or ".join(map(described, kind.options))
    if isinstance(kind, Reference):
        return _article(kind.cls.__name__)
    if isinstance(kind, TupleKind):
        if kind.named and kind.named.__module__ == Generator.__module__:
            return "a generator" if kind.named is Generator else "a function"
        return _article(kind.named.__name__) if kind.named else f"a tuple of {len(kind.items)} items"
    if isinstance(kind, Static):
        if kind.value is None or isinstance(kind.value, str):
            return "None" if kind.value is None else "a string"
        return (
            "a function"
            if callable(kind.value) or hasattr(kind.value, "py_func")
            else _article(type(kind.value).__name__)
        )
    return _article(str(kind.shown))


def _it_is(datum: Datum, subject: ast.expr | None) -> str:
    return f"{f'`{ast.unparse(subject)}`' if subject else 'this'} is {described(datum.kind)}"


def _of_item(error: Undefined, subject: ast.expr | None) -> tuple[str, str]:
    holder, index, *stored = error.arguments
    name = f"`{ast.unparse(subject)}`" if subject else "the array"
    if not isinstance(kind := holder.kind, ArrayKind):
        return (
            f"{_it_is(holder, subject)}, which cannot be {'changed' if stored else 'indexed'} like this",
            "",
        )
    indices = index.items if isinstance(index, Tuple) and not index.named else [index]
    for each in indices:
        if as_index(each) is None and not isinstance(each, Slice | Static):
            fix = "divide with // instead of /, or convert with int(...)" if isinstance(each, Num) else ""
            return f"an index of {name} must be an integer, not {described(each.kind)}", fix
    if len(indices) > kind.ndim:
        return f"{_it_is(holder, subject)}, but is given {len(indices)} indices", "use fewer indices"
    if stored and kind.readonly:
        return f"{name} is read-only", "pass an array that is to be written as an argument"
    if stored and len(indices) == kind.ndim and all(as_index(each) is not None for each in indices):
        fix = "store one item of it, or assign to a slice" if isinstance(stored[0].kind, ArrayKind) else ""
        return f"an element of {name} holds {described(kind.element)}, not {described(stored[0].kind)}", fix
    if stored:
        return f"{_it_is(holder, subject)}, so this part of it cannot hold {described(stored[0].kind)}", ""
    return f"{name} cannot be indexed with {described(index.kind)}", ""


def _of_call(error: Undefined, key: Hashable) -> tuple[str, str]:
    arguments = error.arguments
    name = getattr(key, "__name__", None) or getattr(key, "name", str(key))
    if key == CAST:
        return f"{described(arguments[-1].kind)} cannot be converted to {arguments[0].kind}", ""
    home = str(getattr(key, "__module__", None) or type(getattr(key, "__self__", key)).__module__)
    for package, fix in _HOST_ONLY.items():
        if package in home.replace("_random", "random").split("."):
            return f"`{name}` runs only on the host, so a kernel cannot call it", fix
    given = [described(each.kind) for each in arguments]
    given += [f"{keyword}={each.kind.shown}" for keyword, each in error.keywords.items()]
    has_generator = any(isinstance(each, Tuple) and each.named is Generator for each in arguments)
    fix = "make the generator a list, with square brackets" if has_generator else ""
    if not fix and home.startswith("numpy") and any(isinstance(each.kind, ArrayKind) for each in arguments):
        fix = "write a loop over the elements, or use the functions that the manual lists for small arrays"
    return f"a kernel cannot call `{name}` with {' and '.join(given) or 'no arguments'}", fix


def _words(error: Undefined, subject: ast.expr | None) -> tuple[str, str]:
    key, arguments = error.key, error.arguments
    if key in (operator.getitem, operator.setitem, operator.delitem):
        return _of_item(error, subject)
    if key is getattr or key is setattr:
        lack = "has no attribute" if key is getattr else "cannot be assigned the attribute"
        return f"{_it_is(arguments[0], subject)}, which {lack} {arguments[1].kind}", ""
    cannot = {iter: "a loop cannot go over", operator.call: "cannot be called", len: "has no length"}
    if key in cannot and arguments:
        return f"{_it_is(arguments[0], subject)}, which {cannot[key]}", ""
    if key in (operator.truth, operator.not_):
        return f"{_it_is(arguments[0], None)}, which is neither true nor false", ""
    name = getattr(key, "__name__", "").strip("_")
    symbol = _SYMBOLS.get(name) or _SYMBOLS.get(name.removeprefix("i"))
    if symbol and getattr(key, "__module__", "") == "_operator":
        kinds = " and ".join(described(each.kind) for each in arguments)
        is_struct = any(isinstance(each, Reference) or getattr(each, "named", None) for each in arguments)
        return (
            f"{symbol} does not work for {kinds}",
            f"give the class a method `__{name}__`" if is_struct else "",
        )
    return _of_call(error, key)


def reword(error: Undefined, subject: ast.expr | None) -> None:
    """`subject` is the expression for the first argument. An error keeps the words of its innermost use."""
    if not error.is_worded:
        what, error.fix = _words(error, subject)
        if error.is_about_none and not error.fix:
            error.fix = "check that the function returns a value, or test for None first"
        error.args, error.is_worded = (what,), True
