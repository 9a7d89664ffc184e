"""Memory as bytes, so that views of any dtype and fields at any offset see each other's writes."""

import math

import numpy as np

from ..case import PART_OF, SIGNED, Data
from .casts import INTEGER_BITS, Number, cast
from .complexes import Complex
from .floats import Float
from .formats import FORMATS
from .inexact import Real
from .integers import Int
from .races import Clock, History
from .undefined import Invalid

# What is known of a byte. It is open if it belongs to a float that has several right encodings.
_UNSET, _KNOWN, _OPEN = b"u", b"k", b"o"
_WIDEST_FLOAT = 8


class Buffer:
    def __init__(self, clock: Clock, initial: Data, is_set: bool = True) -> None:
        self.dtype = initial.dtype
        self.data = bytearray(initial.tobytes())
        self._states = bytearray(_KNOWN if is_set else _UNSET) * len(self.data)
        self._floats: dict[int, Real] = {}  # those that were stored, by offset
        self._history = History(clock)

    def read(self, offset: int, name: str, mode: str = "read") -> Number:
        if name in FORMATS:
            return self._read_float(offset, name, mode)
        if name in PART_OF:
            part = PART_OF[name]
            real = self._read_float(offset, part, mode)
            return Complex(real, self._read_float(offset + real.format.size, part, mode))
        bits = INTEGER_BITS.get(name, 8)
        self._history.record(offset, bits // 8, mode)
        value = int.from_bytes(self._known_bytes(offset, bits // 8), "little")
        return bool(value) if name == "bool" else Int(value, name in SIGNED, bits)

    def _read_float(self, offset: int, name: str, mode: str) -> Real:
        format = FORMATS[name]
        self._history.record(offset, format.size, mode)
        stored = self._floats.get(offset)
        if stored is not None and stored.format == format:
            return stored
        return Float(format, [format.decode_quiet(self._known_bytes(offset, format.size))])

    def _known_bytes(self, offset: int, size: int) -> bytes:
        states = self._states[offset : offset + size]
        if _UNSET in states:
            raise Invalid("a read before any write")
        if _OPEN in states:
            raise Invalid("a read of the bits of a NaN or of an inexact result")
        return bytes(self.data[offset : offset + size])

    def write(self, offset: int, name: str, value: Number, mode: str = "write") -> None:
        match cast(name, value):
            case bool(truth):
                self._write_bytes(offset, 1, bytes([truth]), mode)
            case Int() as integer:
                size = integer.bits // 8
                self._write_bytes(
                    offset, size, integer.value.to_bytes(size, "little", signed=integer.signed), mode
                )
            case Complex(real, imag):
                self._write_float(offset, real, mode)
                self._write_float(offset + real.format.size, imag, mode)
            case real:
                self._write_float(offset, real, mode)

    def _write_float(self, offset: int, value: Real, mode: str) -> None:
        self._write_bytes(offset, value.format.size, value.bits(), mode)
        self._floats[offset] = value

    def _write_bytes(self, offset: int, size: int, data: bytes | None, mode: str) -> None:
        self._history.record(offset, size, mode)
        end = offset + size
        for start in self._floats.keys() & range(offset - _WIDEST_FLOAT + 1, end):
            stop = start + self._floats[start].format.size
            if stop <= offset:
                continue
            is_cut = start < offset or stop > end
            if self._floats.pop(start).bits() is None and is_cut:
                raise Invalid("a write to part of a NaN or of an inexact result")
        self._states[offset:end] = (_KNOWN if data else _OPEN) * size
        self.data[offset:end] = data or bytes(size)

    def unset(self, offset: int, size: int) -> None:
        """After this, the bytes may hold anything."""
        self._write_bytes(offset, size, None, "write")
        self._states[offset : offset + size] = _UNSET * size

    def _unset_offsets(self) -> list[int]:
        return np.flatnonzero(np.frombuffer(self._states, "S1") == _UNSET).tolist()

    def _open_floats(self) -> dict[int, Real]:
        return {offset: value for offset, value in self._floats.items() if value.bits() is None}

    def mismatch(self, found: bytes) -> str | None:
        """Describes a wrong item in what a device left in this buffer."""
        expected, found = self.data.copy(), self.comparable(found)
        for offset, value in self._open_floats().items():
            place = slice(offset, offset + value.format.size)
            number = value.format.decode(found[place])
            if not value.allows(number):
                return f"{self._position(offset)} is {number}, not {value}"
            expected[place] = found[place]
        if expected == found:
            return None
        offset = next(n for n, byte in enumerate(found) if byte != expected[n])
        item = offset // self.dtype.itemsize
        theirs, ours = (np.frombuffer(data, self.dtype)[item] for data in (found, expected))
        return f"{self._position(offset)} is {theirs}, not {ours}"

    def _position(self, offset: int) -> str:
        item, byte = divmod(offset, self.dtype.itemsize)
        return f"[{item}], at byte {byte}," if self.dtype.names else f"[{item}]"

    def comparable(self, found: bytes) -> bytes:
        """What a device left, with zeros in unset bytes, and one encoding for the NaNs that were stored."""
        plain = bytearray(found)
        for offset in self._unset_offsets():
            plain[offset] = 0
        for offset, value in self._open_floats().items():
            place = slice(offset, offset + value.format.size)
            if math.isnan(value.format.decode(found[place])):
                plain[place] = value.format.encode(math.nan)
        return bytes(plain)
