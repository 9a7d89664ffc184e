"""The words of a thread on the CPU device. cuda_dispatch's native/cpu/block.h has the same, as a struct."""

from enum import IntEnum

WORDS = (
    *(f"{register}_{axis}" for register in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"),
    *("laneid", "dynamic", "shared", "dynamic_shared", "grid_barrier"),
    *("wait", "mask", "value", "lanes", "spins", "allocate", "frame", "block"),
    *("fuel", "poll", "place", "check"),
)


class Wait(IntEnum):
    READY, BARRIER, WARP, CONVERGED, SPIN, EXITED, TURN = range(7)


def _address(word: str, name: str) -> str:
    return f"{name} = getelementptr inbounds i64, ptr %thread, i64 {WORDS.index(word)}"


def read(word: str, kind: str = "i64") -> str:
    """Loads a word into `%<word>`. A narrower `kind` gets its low bits, as hosts are little-endian."""
    return f"{_address(word, f'%{word}.from')}\n%{word} = load {kind}, ptr %{word}.from\n"


def write(word: str, value: object, kind: str = "i64") -> str:
    return f"{_address(word, f'%{word}.to')}\nstore {kind} {value}, ptr %{word}.to\n"
