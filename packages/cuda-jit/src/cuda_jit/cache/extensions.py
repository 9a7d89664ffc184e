"""Third parties' extensions of Numba may change the meaning of code whose key we know.

An extension of its own functions or types is harmless: a kernel that reaches those has no key.
"""

from collections.abc import Collection

from cuda_codegen.embedding import registered_extensions
from cuda_jit.cache.describe import Describer, Uncertain


def require_unextended(owners: Collection[object]) -> None:
    """Raises Uncertain if an extension gives any of these classes of the user's a meaning of its own."""
    if not owners:
        return
    for extension in registered_extensions():
        for owner in filter(extension.is_for, owners):
            raise Uncertain(f"{extension.author} extends Numba for {owner!r}")


def require_none() -> None:
    """Raises Uncertain if there is such an extension."""
    for extension in registered_extensions():
        try:
            Describer()(extension.subject)
        except Uncertain:
            continue
        raise Uncertain(
            f"{extension.author} extends Numba for {extension.subject!r}, which any kernel may use"
        )
