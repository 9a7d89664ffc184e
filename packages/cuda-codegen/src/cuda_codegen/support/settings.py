"""The variables with which the compiler's own developers watch and steer it. docs/settings.md lists them."""

import os

_OFF = ("", "0", "false", "no", "off")
FRONT_END, DUMP, SKIP, VERIFY = "CUDA_JIT_FRONTEND", "CUDA_JIT_DUMP", "CUDA_JIT_SKIP", "CUDA_JIT_VERIFY"


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in _OFF


def names_in(variable: str) -> set[str]:
    """A list with commas or spaces. `_` may stand for `-`."""
    if not is_on(variable):
        return set()
    return set(os.environ[variable].lower().replace("_", "-").replace(",", " ").split())


def overriding_settings() -> list[str]:
    """The compiler's settings that are set, and that a hit in a cache would ignore."""
    return [name for name in (FRONT_END, DUMP, SKIP) if names_in(name) - {"auto"}]
