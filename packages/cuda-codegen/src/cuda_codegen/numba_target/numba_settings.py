"""Those of Numba's settings that change a kernel's code or warnings, read without importing Numba."""

import importlib
import os
import sys

_NAMES = (
    "ALWAYS_WARN_UNINIT_VAR",
    "BOUNDSCHECK",
    "DISABLE_JIT",
    "DISABLE_PERFORMANCE_WARNINGS",
    "EXTEND_VARIABLE_LIFETIMES",
    "JIT_COVERAGE",
)
_STAGES = ("BYTECODE", "CFG", "IR", "LLVM", "ASSEMBLY")
_CONFIG = "numba.core.config"

Settings = tuple[bool | str, ...]

used: set[Settings] = set()  # by the compiles of this process, whose results later ones reuse


def dumped_stages() -> set[str]:
    """The stages that Numba's settings ask to have printed, which a hit in the disk cache would skip."""
    if _CONFIG not in sys.modules and not any(f"NUMBA_DUMP_{stage}" in os.environ for stage in _STAGES):
        return set()
    config = importlib.import_module(_CONFIG)
    return {stage for stage in _STAGES if getattr(config, f"DUMP_{stage}")}


def current() -> Settings:
    given = [os.environ.get(f"NUMBA_{name}", "0") for name in _NAMES]
    level = os.environ.get("NUMBA_OPT", "")  # debug information records whether it is 0
    if _CONFIG not in sys.modules and not os.path.exists(".numba_config.yaml") and set(given) <= {"0", "1"}:
        return *(value == "1" for value in given), level
    config = importlib.import_module(_CONFIG)
    config.reload_config()
    return *(bool(getattr(config, name)) for name in _NAMES), level


def asking_for_numba() -> str | None:
    """A setting that only Numba's front end can honour, if one is on."""
    if current()[_NAMES.index("ALWAYS_WARN_UNINIT_VAR")]:
        return "NUMBA_ALWAYS_WARN_UNINIT_VAR"
    return min((f"NUMBA_DUMP_{stage}" for stage in dumped_stages() - {"LLVM", "ASSEMBLY"}), default=None)


def steady_numba_settings() -> Settings | None:
    """Numba's settings that change code, or None if this process has also compiled under others."""
    settings = current()
    return None if used - {settings} else settings
