"""The modules that libNVVM reads when they do not pass through our optimiser."""

import re

from cuda_codegen.numba_target.compiled import link, symbols
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.options import Options


def _one_kind_of_debug_info(text: str, options: Options) -> str:
    """libNVVM takes only one kind in a program, so callees follow the function that is being compiled."""
    kind = "FullDebug" if options.debug else "DebugDirectivesOnly"
    text = re.sub(r"(?<=emissionKind: )(FullDebug|DebugDirectivesOnly)", kind, text)
    return text if options.opt else text.replace("isOptimized: true", "isOptimized: false")


def direct_modules(
    root: Library, options: Options, name: str, symbol: str, is_kernel: bool = False
) -> list[str]:
    """`root` and all that it reaches. Its function `name` is exported as `symbol`."""
    libraries = list(root.closure())
    rename = symbols.renamer(libraries, {name: symbol}, link.memory_of(libraries))
    texts = link.for_nvvm(libraries, name if is_kernel else None, options.launch_bounds)
    exported = re.compile(rf'^define linkonce_odr (?=[^@]*@"{re.escape(name)}"\()', re.MULTILINE)
    texts = [_one_kind_of_debug_info(rename(exported.sub("define ", text)), options) for text in texts]
    adapters = {name: adapter["module"] for each in libraries for name, adapter in each.needs.foreign.items()}
    return [*texts, *adapters.values()]
