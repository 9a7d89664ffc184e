"""Loops that start or end at a limit of int32 or int64, where a count of repeats or a last step overflows."""

import functools

from .loops import summing_loop
from .scope import Lines, indented
from .statements import block
from .writer import Writer

_REPEATS = (1, 2, 3, 5, 8, 17, 33, 65, 257, 1025)  # compilers unroll the longer ones in part
_MOST_REPEATS = 1100  # in all the threads, to stay within the reference's steps
_SHORT = 8  # repeats of a loop that can afford any body


def _ends(writer: Writer, bits: int, repeats: int) -> tuple[int, int, int]:
    choose = writer.random.choice
    least, most = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    step = choose((1, 1, 1, 1, 2, 3, 2**20 + 1, most // repeats))
    span = step * repeats - choose((0, step - 1))  # in the second case, the last step goes past the end
    low, high = choose(((least, least + span), (most - span, most)))
    return choose(((low, high, step), (high, low, -step)))


def _head(repeats: int, writer: Writer) -> Lines:
    choose = writer.random.choice
    bits = choose((32, 32, 64))
    start, stop, step = _ends(writer, bits, repeats)
    if bits == 32 and writer.chance(0.2):  # one past the limit, which only int64 holds
        past = 1 if start + stop > 0 else -1
        bits, start, stop = 64, start + past, stop + past
    first, last, stride = map(str, (start, stop, step))
    inwards = "+" if step > 0 else "-"
    outwards = "-" if step > 0 else "+"
    match choose(("constant", "constant", "variable start", "variable stop")):
        case "variable start":
            first += f" {inwards} ({writer.name()} & 1)"
        case "variable stop":
            last += f" {outwards} ({writer.name()} & 1)"
    if writer.chance(0.3):
        first, last, stride = (f"int{bits}({text})" for text in (first, last, stride))
    counter = writer.define(assignable=False)
    if abs(step) == 1 and writer.chance(0.25):
        test = f"{counter} {choose(('<' if step > 0 else '>', '!='))} {last}"
        return [f"{counter} = {first}", f"while {test}:", f"    {counter} {inwards}= 1"]
    if step == 1:
        return [f"for {counter} in range({first}, {last}):"]
    return [f"for {counter} in range({first}, {last}, {stride}):"]


def _cheap_body(walker: str, writer: Writer) -> Lines:
    """An inner loop that skips some repeats, by a value that changes in each repeat of the outer one."""
    choose, counter = writer.random.choice, writer.new_name()
    test = choose((f"{walker} % {choose((3, 7))} == 1", writer.condition(0)))
    vectors = [array for array in writer.scope.arrays if array.ndim == 1 and "int" in array.dtype]
    if vectors and writer.chance(0.6):
        vector = choose(vectors).name
        test = f"int64({vector}[{walker} % len({vector})]) % {choose((2, 3, 2049))} == 0"
    body = [f"{counter} -= 1", f"if {test}:", "    continue", f"h += {counter}"]
    return [
        f"{counter} = 0",
        f"while {counter} > -min({writer.name()} & 7, 2):",
        *indented(body),
        f"{walker} += {choose((1, 699051, 2**21 + 1))}",
    ]


def loop_at_limit(writer: Writer) -> Lines:
    most = _MOST_REPEATS // writer.function.launch_threads if writer.scope.uniform else _SHORT
    affordable = [count for count in _REPEATS if count <= most]
    repeats = writer.random.choice([*affordable, affordable[-1]])
    head = functools.partial(_head, repeats)
    if repeats <= _SHORT:
        return summing_loop(writer, lambda inner: block(inner, 1), head)
    first = writer.signed(0)
    walker = writer.define()
    return [f"{walker} = {first}", *summing_loop(writer, functools.partial(_cheap_body, walker), head)]
