"""Type inference that keeps the cause of each failure, which Numba's reduces to text."""

from typing import Any

from numba.core import errors, typeinfer
from numba.core.typeinfer import TypeInferer

from cuda_codegen.support import interrupts


class Constraints(typeinfer.ConstraintNetwork):
    def propagate(self, inferer: TypeInferer) -> list[Exception]:
        interrupts.safe_point()
        failures = []
        for constraint in self.constraints:
            with inferer.warnings.catch_warnings(
                filename=constraint.loc.filename, lineno=constraint.loc.line
            ):
                try:
                    apply_constraint(constraint, inferer)
                except (errors.TypingError, errors.ForceLiteralArg) as error:
                    failures.append((error, error.__traceback__))
        # Numba raises the same error for the same call on a later line, and the first line is to be shown.
        return [error.with_traceback(trace) for error, trace in reversed(failures)][::-1]


def apply_constraint(constraint: Any, inferer: TypeInferer) -> None:
    """A call of its own, so that a traceback holds the constraint that failed."""
    constraint(inferer)
