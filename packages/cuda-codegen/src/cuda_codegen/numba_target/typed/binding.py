"""Binds keyword-only parameters as Python does.

Numba's `fold_arguments` fills them from the last positional arguments, and ignores their keywords.
"""

import inspect

from numba.core import ir, typing

from cuda_codegen.numba_target.typed.integer_calls import Redirected

_Parameter = inspect.Parameter


class _Disguised(inspect.Signature):
    """Shows no parameter as keyword-only, so that `fold_arguments` leaves all the binding to `bind`."""

    def __init__(self, real: inspect.Signature) -> None:
        shown = [
            each.replace(kind=_Parameter.POSITIONAL_OR_KEYWORD)
            if each.kind is _Parameter.KEYWORD_ONLY
            else each
            for each in real.parameters.values()
        ]
        super().__init__(shown, __validate_parameters__=False)
        self._real = real

    def __str__(self) -> str:
        return str(self._real)

    def bind(self, /, *args: object, **kwargs: object) -> inspect.BoundArguments:
        return self._real.bind(*args, **kwargs)


def for_folding(signature: inspect.Signature) -> inspect.Signature:
    """What to give `fold_arguments` for this signature."""
    if any(each.kind is _Parameter.KEYWORD_ONLY for each in signature.parameters.values()):
        return _Disguised(signature)
    return signature


def _with_pysig(signature: typing.Signature, pysig: inspect.Signature) -> typing.Signature:
    plain = signature.replace(pysig=pysig)
    return Redirected(plain, signature.emit, signature.callee) if isinstance(signature, Redirected) else plain


def prepare_calls(calltypes: dict[ir.Inst, typing.Signature | None]) -> None:
    """Lowering folds each call's arguments again, by the Python signature that typing found."""
    for call, signature in list(calltypes.items()):
        pysig = getattr(signature, "pysig", None)
        if pysig is not None and (prepared := for_folding(pysig)) is not pysig:
            del calltypes[call]  # Numba's table refuses to replace an entry
            calltypes[call] = _with_pysig(signature, prepared)
