"""How our front end gives up on a kernel that has no mistake. A mistake is a KindError."""

from cuda_codegen.ir.ops import Location


class Declined(Exception):
    """Numba's front end is to compile the kernel. `explain()` shows the reason.

    The fix is for a kernel that also uses something which Numba's lacks.
    """

    places: tuple[Location, ...] = ()  # where it happened, and then the calls that led there
    is_beyond_numba = False  # the code before it has used what Numba's front end lacks

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(reason)
        self.fix = fix


class PrefersNumba(Declined):
    """Ours compiles the kernel all the same, if Numba's cannot."""
