"""Where the files of adapter/ tell Numba what kernels can use. All of it takes precedence over its own."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from llvmlite import ir
from numba.core import datamodel, imputils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature, templates

Emit = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value | None]


class Call(NamedTuple):
    """A rule's answer. The arguments are cast to `arguments` before `emit` sees them."""

    result: types.Type
    arguments: tuple[types.Type, ...]
    emit: Emit


Rule = Callable[..., Call | None]
R = TypeVar("R", bound=Rule)

RULES: defaultdict[Hashable, list[Rule]] = defaultdict(list)
VALUE_TYPES: dict[type, Callable[..., types.Type]] = {}  # the Numba type of a global of this Python class
ATTRIBUTES: list[Rule] = []  # each gets a type and a name; its Call takes the value alone
# Casts that come before all others: whether one takes a pair of types, and its lowering.
CONVERSIONS: list[tuple[Callable[[types.Type, types.Type], bool], Callable[..., ir.Value]]] = []
typing = templates.Registry()
lowering = imputils.Registry("cuda_jit")
models = datamodel.DataModelManager()


def rule(*functions: Hashable, first: bool = False) -> Callable[[R], R]:
    """Types and lowers calls to `functions`, without the nested compile of an `@overload`.

    The rule gets the argument types, literals included, in the order of the stub's parameters. It
    returns a Call, or None to leave the call to later rules and to Numba, or raises TypingError.
    """

    def register(given: R) -> R:
        for function in functions:
            RULES[function].insert(0 if first else len(RULES[function]), given)
        return given

    return register


def attribute(given: R) -> R:
    """Types and lowers `value.name`. The rule gets the value's type and the name."""
    ATTRIBUTES.append(given)
    return given


def method(owner: type, name: str) -> Callable[[R], R]:
    """A rule for `value.name(...)`, where the value's type is an `owner`. It gets that type first."""
    return rule((owner, name))


def attribute_call(kind: types.Type, name: str) -> Call | None:
    return next(filter(None, (given(kind, name) for given in ATTRIBUTES)), None)


def register_model(type_class: type) -> Callable[[type], type]:
    """Numba's `register_model`, for this target alone."""
    register: Callable[[type], type] = datamodel.register(models, type_class)
    return register
