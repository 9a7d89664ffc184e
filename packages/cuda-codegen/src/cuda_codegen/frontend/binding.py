"""Gives each parameter of a function its datum, as Python binds them."""

import ast
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import NamedTuple

from cuda_codegen.semantics.data import Datum, KindError, Static, Tuple


class Binding(NamedTuple):
    given: dict[str, Datum]  # in the order of the signature
    omitted: Sequence[int]  # the positions of those that are defaults


def parameter_names(function: types.FunctionType) -> list[str]:
    """In the order of the signature, which has `*args` ahead of the keyword-only ones."""
    code = function.__code__
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if code.co_flags & inspect.CO_VARARGS:
        names.insert(code.co_argcount, code.co_varnames[len(names)])
    return names


def bind(
    name: str,
    signature: inspect.Signature,
    arguments: Sequence[Datum],
    keywords: Mapping[str, Datum],
    default: Callable[[object], Datum],
) -> Binding:
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise KindError(
            f"this call does not fit `{name}({', '.join(signature.parameters)})`: {error}"
        ) from None
    found: dict[str, Datum] = {}
    omitted = []
    for each, parameter in signature.parameters.items():
        if parameter.kind is Parameter.VAR_KEYWORD:
            found[each] = Tuple(
                [Tuple([Static(key), datum]) for key, datum in given.get(each, {}).items()], dict
            )
        elif parameter.kind is Parameter.VAR_POSITIONAL:
            found[each] = Tuple(given.get(each, ()))
        elif each in given:
            found[each] = given[each]
        else:
            omitted.append(len(found))
            found[each] = default(parameter.default)
    return Binding(found, omitted)


def bind_function(
    function: types.FunctionType,
    arguments: Sequence[Datum],
    keywords: Mapping[str, Datum],
    default: Callable[[object], Datum],
) -> Binding:
    names, code = parameter_names(function), function.__code__
    is_plain = not (keywords or code.co_flags & inspect.CO_VARKEYWORDS)
    if is_plain and len(arguments) == code.co_argcount == len(names):
        return Binding(dict(zip(names, arguments, strict=True)), ())
    return bind(
        function.__name__, inspect.signature(function, follow_wrapped=False), arguments, keywords, default
    )


def defaults_in(listed: ast.arguments) -> list[ast.expr]:
    return [*listed.defaults, *filter(None, listed.kw_defaults)]


def signature_of(listed: ast.arguments, defaults: Sequence[Datum]) -> inspect.Signature:
    """For an inner function, whose defaults have been evaluated."""
    positional = [*listed.posonlyargs, *listed.args]
    nodes = dict(zip(positional[len(positional) - len(listed.defaults) :], listed.defaults, strict=True))
    nodes |= {each: node for each, node in zip(listed.kwonlyargs, listed.kw_defaults, strict=True) if node}
    values = dict(zip(nodes, defaults, strict=True))
    groups = {
        Parameter.POSITIONAL_ONLY: listed.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: listed.args,
        Parameter.VAR_POSITIONAL: [listed.vararg] if listed.vararg else [],
        Parameter.KEYWORD_ONLY: listed.kwonlyargs,
        Parameter.VAR_KEYWORD: [listed.kwarg] if listed.kwarg else [],
    }
    return inspect.Signature(
        [
            Parameter(each.arg, kind, default=values.get(each, Parameter.empty))
            for kind, group in groups.items()
            for each in group
        ]
    )
