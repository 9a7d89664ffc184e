"""Where the files of lowering/ declare what kernels can use. All of it takes precedence over Numba's own."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from numba.core import datamodel, imputils
from numba.core.typing import templates

Emit = Callable[[Any, Any, Any, Any], Any]  # (context, builder, signature, values) -> value


class Call(NamedTuple):
    """A rule's answer. The arguments are cast to `arguments` before `emit` sees them."""

    result: Any
    arguments: tuple[Any, ...]
    emit: Emit


Rule = Callable[..., Call | None]
R = TypeVar("R", bound=Rule)

RULES: defaultdict[Any, list[Rule]] = defaultdict(list)
VALUE_TYPES: dict[type, Callable[[Any], Any]] = {}  # the Numba type of a global of this Python class
ATTRIBUTES: list[Rule] = []  # each gets a type and a name; its Call takes the value alone
# Casts that come before all others: whether one takes a pair of types, and its lowering.
CONVERSIONS: list[tuple[Callable[[Any, Any], bool], Callable[..., Any]]] = []
typing = templates.Registry()
lowering = imputils.Registry("cuda_jit")
models = datamodel.DataModelManager()


def rule(*functions: Any, first: bool = False) -> Callable[[R], R]:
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


def attribute_call(kind: Any, name: str) -> Call | None:
    return next(filter(None, (given(kind, name) for given in ATTRIBUTES)), None)
