"""Which of the registered extensions change what our front end would compile.

Most are for an extension's own types, which our front end never takes. Of the rest, a cast, a data model or a
rewrite may touch any kernel. One for a function, an operator or an attribute touches only the calls that it
accepts, and Numba is asked about each.
"""

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import cast

from numba.core import base, errors, target_extension, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates

from cuda_codegen.frontend.expressions import BINARY
from cuda_codegen.numba_target.extensions import Extension, is_library
from cuda_codegen.numba_target.registration import NAME
from cuda_codegen.semantics.data import Datum, KindError, Static
from cuda_codegen.semantics.registry import Attribute, Method

# Numba's other keys for an operation that our front end knows by one.
_SPELLINGS: dict[Hashable, tuple[Hashable, ...]] = {
    operator.getitem: ("static_getitem",),
    operator.setitem: ("static_setitem",),
    operator.truth: (bool,),
    **{getattr(operator, f"__i{name}__"): (getattr(operator, f"__{name}__"),) for name in BINARY.values()},
}
_OF_LOOPS = ("getiter", "iternext", "pair_first", "pair_second", "exhaust_iter")
_ANY_NAME = "*"


def _is_extensions_type(pattern: object) -> bool:
    """For one of Numba's types, a class of them or a Python class."""
    return not is_library((pattern if isinstance(pattern, type) else type(pattern)).__module__)


def _attribute_names(template: type) -> list[str]:
    if hasattr(template, "_attr"):  # from `overload_attribute` or `overload_method`
        return [template._attr]
    if getattr(template, "generic_resolve", None):
        return [_ANY_NAME]
    return [name.removeprefix("resolve_") for name in dir(template) if name.startswith("resolve_")]


def _matches(patterns: Sequence[object], given: Sequence[types.Type]) -> bool:
    selector = base.OverloadSelector()
    selector.append(None, tuple(patterns))
    return any(selector._select_compatible(tuple(each)) for each in (given, map(types.unliteral, given)))


def _accepts(template: object, given: Sequence[types.Type], keywords: Mapping[str, types.Type]) -> bool:
    from cuda_codegen.numba_target.descriptor import cuda_target

    if not (isinstance(template, type) and issubclass(template, templates.FunctionTemplate)):
        return True  # the function has been given another type altogether
    plain = tuple(map(types.unliteral, given)), {name: types.unliteral(k) for name, k in keywords.items()}
    with global_compiler_lock, target_extension.target_override(NAME):
        for args, kws in (plain, (tuple(given), dict(keywords))):
            try:
                if template(cuda_target.typing_context).apply(args, kws):
                    return True
            except errors.NumbaError:  # which is one way to refuse
                continue
            except Exception:  # Numba's front end shows it, if it gets as far as this template
                return True
    return False


class Redefinitions:
    def __init__(self, extensions: Sequence[Extension]) -> None:
        self.of_any_kernel: list[Extension] = []
        self._of_calls: dict[object, list[Extension]] = defaultdict(list)
        self._of_attributes: dict[str, list[tuple[Extension, object]]] = defaultdict(list)  # with the owner
        self._of_values: dict[object, Extension] = {}  # by their Python class
        for extension in extensions:
            self._add(extension)

    def _add(self, extension: Extension) -> None:
        match extension.table, extension.subject:
            case (("typing.functions" | "typing.globals"), function):
                if isinstance(function, Hashable):
                    self._of_calls[function].append(extension)
            case "typing.attributes", owner:
                # A template for a module never applies, since kernels see a frozen copy.
                if not (_is_extensions_type(owner) or isinstance(owner, types.Module)):
                    for name in _attribute_names(cast(type, extension.implementation)):
                        self._of_attributes[name].append((extension, owner))
            case _, (*_, tuple(patterns)) if any(map(_is_extensions_type, patterns)):
                pass
            case (("lowering.getattrs" | "lowering.setattrs"), (name, (owner, *_))):
                self._of_attributes[name or _ANY_NAME].append((extension, owner))
            case "lowering.functions", ((_, str(name)), (owner, *_)):
                self._of_attributes[name].append((extension, owner))
            case "lowering.functions", (str(method), (owner, *_)) if "." in method:
                self._of_attributes[method.rpartition(".")[2]].append((extension, owner))
            case "lowering.functions", (function, _) if function not in _OF_LOOPS:
                self._of_calls[function].append(extension)
            case "typeof", python_class if _is_extensions_type(python_class):
                self._of_values[python_class] = extension
            case "models", type_class if _is_extensions_type(type_class):
                pass
            case _:
                self.of_any_kernel.append(extension)

    def of_value(self, value: object) -> Iterator[Extension]:
        """Those that give a captured value its type."""
        yield from (self._of_values[each] for each in type(value).__mro__ if each in self._of_values)
        if isinstance(value, tuple):
            for item in tuple.__iter__(value):
                yield from self.of_value(item)

    def of_call(
        self, key: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Iterator[Extension]:
        """`key` is as semantics/registry.py has it."""
        if isinstance(key, Attribute | Method):
            yield from self._of_attribute(arguments[0], key.name)
        elif (key is getattr or key is setattr) and len(arguments) > 1 and isinstance(arguments[1], Static):
            yield from self._of_attribute(arguments[0], str(arguments[1].value))
        elif isinstance(key, Hashable):
            for spelling in (key, *_SPELLINGS.get(key, ())):
                for extension in self._of_calls.get(spelling, ()):
                    if _takes(extension, spelling, arguments, keywords):
                        yield extension

    def _of_attribute(self, owner: Datum, name: str) -> Iterator[Extension]:
        for extension, pattern in (
            *self._of_attributes.get(name, ()),
            *self._of_attributes.get(_ANY_NAME, ()),
        ):
            given = _types_of([owner])
            if given is not None and _matches([pattern], given):
                yield extension


def _types_of(data: Sequence[Datum]) -> list[types.Type] | None:
    """As an extension sees them. None if one is ours alone, such as a tile: no extension is for that."""
    from cuda_codegen.numba_target.calls_from_ours import shown_type

    try:
        return [shown_type(datum.kind) for datum in data]
    except KindError:
        return None


def _takes(
    extension: Extension, key: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> bool:
    given = _types_of([*arguments, *keywords.values()])
    if given is None:
        return False
    if extension.table == "lowering.functions":
        _, patterns = cast(tuple[object, Sequence[object]], extension.subject)
        return _matches(patterns, given)
    if isinstance(key, str):  # such a template gets a Python value, and changes nothing without a lowering
        return False
    named = dict(zip(keywords, given[len(arguments) :], strict=True))
    return _accepts(extension.implementation, given[: len(arguments)], named)
