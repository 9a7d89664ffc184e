"""What `inline=` means, for both front ends.

An inlined function becomes part of its caller before anything has a type. So it sees its caller's constants,
each call gets shared arrays of its own, and it may return a local array.
"""

from cuda_codegen.language import local, shared
from cuda_codegen.source.function import Source

MOST_OPTIONAL_STATEMENTS = 2000  # that `inline=True` may add to one function, before all become calls


def is_recursive(source: Source) -> bool:
    return any(source in each.snapshot.callees for each in source.reachable())


def _makes_arrays(source: Source) -> bool:
    inlined = source.reachable(lambda callee: callee.options.inline != "never")
    captured = (value for each in inlined for value in each.snapshot.values.values())
    return any(value is local.array or value is shared.array for value in captured)


def makes_shared_array(source: Source) -> bool:
    return any(
        value is shared.array for each in source.reachable() for value in each.snapshot.values.values()
    )


def declares_types(source: Source) -> bool:
    """Only a call converts to them."""
    return source.fixed_signatures is not None or bool(source.locals)


def is_required(source: Source) -> bool:
    if source.options.inline is True:
        return not declares_types(source) and _makes_arrays(source)
    return source.options.inline == "always"


def is_optional(source: Source, fastmath: bool) -> bool:
    """In a caller with this setting."""
    options = source.options
    has_own_rules = options.fastmath != fastmath or options.pipeline_class
    return options.inline is True and source.fixed_signatures is None and not has_own_rules
