"""Operations on bfloat16, to which their arguments are converted, and conversions that name a rounding.

They have the names of `fp16`, such as `hfma`. A conversion is `int32_to_bfloat16_rz` or `int2bfloat16_rz`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cuda_codegen.language.half import bfloat16 as bfloat16
from cuda_codegen.language.half_functions import functions_of as _functions_of

_FUNCTIONS = list(_functions_of("bfloat16"))
__all__ = ["bfloat16"]
__all__ += [function.__name__ for function in _FUNCTIONS]
globals().update({name: each for each in _FUNCTIONS for name in (each.__name__, each.name_in_c)})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
