"""How our front end gives up."""

from cuda_codegen.ir.ops import Location


class Declined(Exception):
    """Numba's front end is to compile the kernel. `explain()` shows the reason."""

    def __init__(self, reason: str, place: Location | None = None) -> None:
        super().__init__(f"{place.file}:{place.line}: {reason}" if place else reason)
