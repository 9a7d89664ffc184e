"""What a decorator or a call to `compile` asks of the compiler."""

import itertools
import operator
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from cuda_codegen.linking.linkable import LinkableCode, declared_links
from cuda_codegen.support import services

_OWN = ("cuda_codegen.", "cuda_jit.")
_CARVEOUTS = {"default": -1, "maxl1": 0, "maxshared": 100}


class OptionData(TypedDict):
    debug: bool
    lineinfo: bool
    opt: bool
    fastmath: bool
    max_registers: int | None
    lto: bool | None
    launch_bounds: list[int]


@dataclass(frozen=True)
class Options:
    """The settings of one function. `checked` makes them from what users write."""

    debug: bool = False
    lineinfo: bool = False
    opt: bool = True
    fastmath: bool = False
    inline: str | bool | Callable[..., bool] = "never"
    max_registers: int | None = None
    # The most threads in a block, the fewest blocks on a multiprocessor, the most blocks in a cluster.
    launch_bounds: tuple[int, ...] = ()
    link: tuple[LinkableCode, ...] = ()
    lto: bool | None = None  # None: whenever there is CUDA C++ source or LTO-IR to inline
    pipeline_class: type | None = None  # a subclass of CUDACompiler
    check: bool = False  # CUDA_JIT_CHECK
    shared_memory_carveout: int | None = None  # a percentage; -1 is the driver's choice
    promotion: str = "numba"  # or "numpy": whose rules give numbers their types
    boundscheck: bool = False
    differentiable: bool = False  # PyTorch's autograd follows its launches

    @property
    def only_ours(self) -> list[str]:
        """Those that are set, and that Numba's front end does not have."""
        given = {'promotion="numpy"': self.promotion == "numpy", "boundscheck=True": self.boundscheck}
        return [option for option, is_set in given.items() if is_set]

    def as_data(self) -> OptionData:
        """Those that the stages after the front end read, as JSON holds them."""
        return OptionData(
            debug=self.debug,
            lineinfo=self.lineinfo,
            opt=self.opt,
            fastmath=self.fastmath,
            max_registers=self.max_registers,
            lto=self.lto,
            launch_bounds=list(self.launch_bounds),
        )

    @classmethod
    def checked(
        cls,
        *,
        debug: object = False,
        lineinfo: object = False,
        opt: object = True,
        fastmath: object = False,
        inline: object = "never",
        max_registers: int | None = None,
        launch_bounds: int | Sequence[int] | None = None,
        link: object = (),
        lto: object = None,
        pipeline_class: type | None = None,
        shared_memory_carveout: str | int | None = None,
        promotion: str | None = None,
        boundscheck: object = False,
    ) -> "Options":
        """Options as users write them. Warns of those that conflict."""
        opt = opt is None or opt
        if debug and opt:
            _warn(
                "debug=True with opt=True (the default) is not supported by CUDA's debugger: set opt=False."
            )
        if debug and lineinfo:
            _warn("debug and lineinfo are mutually exclusive: debug has the source lines too.")
        registers = operator.index(max_registers or 0)
        if not 0 <= registers <= 255:
            raise ValueError(f"max_registers must be from 1 to 255, not {max_registers}")
        fast = "fast" in fastmath if isinstance(fastmath, set | frozenset | dict) else bool(fastmath)
        return cls(
            *(bool(debug), bool(lineinfo), bool(opt), fast, _inlining(inline), registers or None),
            launch_bounds=_launch_bounds(launch_bounds),
            link=declared_links(link),
            lto=None if lto is None else bool(lto),
            pipeline_class=pipeline_class,
            shared_memory_carveout=_carveout(shared_memory_carveout),
            promotion=_promotion(promotion),
            boundscheck=bool(boundscheck),
        )


def _inlining(given: object) -> str | bool | Callable[..., bool]:
    """Whether Numba inlines the function before typing. LLVM inlines it afterwards in any case."""
    if callable(given):
        return given
    if not isinstance(given, str):
        return True if given else "never"
    choice = given.strip().lower()
    if choice not in ("never", "always"):
        raise ValueError(f"inline must be 'never', 'always', a bool or a function, not {given!r}")
    return choice


def _promotion(given: object) -> str:
    choice = "numba" if given is None else str(given).strip().lower()
    if choice not in ("numba", "numpy"):
        raise ValueError(f"promotion must be 'numba' or 'numpy', not {given!r}")
    return choice


def _launch_bounds(given: int | Sequence[int] | None) -> tuple[int, ...]:
    if not given:
        return ()
    bounds = tuple(map(operator.index, given if isinstance(given, Sequence) else [given]))
    if len(bounds) > 3 or not all(0 < bound <= 1024 for bound in bounds):
        raise ValueError(
            "launch_bounds must be threads, (threads, blocks) or (threads, blocks, blocks in a cluster), "
            f"each from 1 to 1024, not {given}"
        )
    return bounds


def _carveout(given: str | int | None) -> int | None:
    if given is None:
        return None
    if isinstance(given, str):
        name = re.sub(r"[\s_-]", "", given).lower()
        if name not in _CARVEOUTS:
            raise ValueError(
                f"Invalid carveout value: {given!r}; give 'MaxL1', 'MaxShared', 'default' or a percentage"
            )
        return _CARVEOUTS[name]
    if not hasattr(given, "__index__"):
        raise TypeError(f"shared_memory_carveout must be str or int, not {type(given).__name__}")
    if not -1 <= given <= 100:
        raise ValueError(f"Carveout must be between -1 and 100, not {given}")
    return int(given)


def _warn(message: str) -> None:
    import traceback

    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    own = itertools.takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith(_OWN), frames)
    warnings.warn(services.numba_target.config_warning(message), stacklevel=sum(1 for _ in own) + 1)
