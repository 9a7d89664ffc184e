"""Ranges of device addresses. A tape knows arrays by these, so views and aliases need no special care."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from cuda_dispatch import Array

_BEYOND = 2**64
_Key = TypeVar("_Key")


def address_of(array: Array) -> int:
    """Of its first item. Unlike `array.pointer`, it waits for nothing, so it serves only to compute with."""
    return array._address


class Span(NamedTuple):
    first: int
    end: int

    @staticmethod
    def of(array: Array) -> "Span":
        return tuple.__new__(Span, array._extent[:2])  # half the cost of the constructor

    def overlaps(self, other: "Span") -> bool:
        return max(self.first, other.first) < min(self.end, other.end)


EVERYWHERE = Span(0, 2**64 - 1)


class Spans:
    """A set of addresses, as ranges in order. Ranges that overlap are joined, and neighbours are not."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        # The last range lies beyond all addresses, so every search finds one.
        self._firsts, self._ends = [_BEYOND], [_BEYOND]
        for span in spans:
            self.add(span)

    def add(self, span: Span) -> None:
        first, end = span
        start = bisect_right(self._ends, first)
        if first == end or (self._firsts[start] <= first and end <= self._ends[start]):
            return
        stop = bisect_left(self._firsts, end, start)
        if start < stop:
            first, end = min(first, self._firsts[start]), max(end, self._ends[stop - 1])
        self._firsts[start:stop], self._ends[start:stop] = [first], [end]

    def overlaps(self, span: Span) -> bool:
        first, end = span
        return first < end and self._firsts[bisect_right(self._ends, first)] < end

    def holding(self, span: Span) -> Span:
        """The range that one which was added has become part of."""
        if span.first == span.end:
            return span
        place = bisect_right(self._ends, span.first)
        return Span(self._firsts[place], self._ends[place])


def hulls_of(spans: Mapping[_Key, Span]) -> Mapping[_Key, Span]:
    """For each, the range of it and all that overlap it."""
    ordered, reached = sorted(spans.values()), 0
    for first, end in ordered:
        if first < reached:
            joined = Spans(ordered)
            return {key: joined.holding(span) for key, span in spans.items()}
        reached = end
    return spans
