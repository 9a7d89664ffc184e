"""Ranges of device addresses. A tape knows arrays by these, so views and aliases need no special care."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple

from cuda_dispatch import Array


class Span(NamedTuple):
    first: int
    end: int

    @classmethod
    def of(cls, array: Array) -> "Span":
        return cls(*array._extent[:2])

    @classmethod
    def around(cls, spans: Iterable["Span"]) -> "Span":
        firsts, ends = zip(*spans, strict=True)
        return cls(min(firsts), max(ends))

    def overlaps(self, other: "Span") -> bool:
        return max(self.first, other.first) < min(self.end, other.end)


EVERYWHERE = Span(0, 2**64 - 1)


class Spans:
    """A set of addresses, as ranges in order. Ranges that overlap are joined, and neighbours are not."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._spans: list[Span] = []
        for span in spans:
            self.add(span)

    def _overlapping(self, span: Span) -> slice:
        start = bisect.bisect_right(self._spans, span.first, key=lambda each: each.end)
        return slice(start, bisect.bisect_left(self._spans, span.end, start, key=lambda each: each.first))

    def add(self, span: Span) -> None:
        if span.first < span.end:
            joined = self._overlapping(span)
            self._spans[joined] = [Span.around([span, *self._spans[joined]])]

    def overlaps(self, span: Span) -> bool:
        return span.first < span.end and bool(self._spans[self._overlapping(span)])

    def holding(self, span: Span) -> Span:
        """The range that one which was added has become part of."""
        return self._spans[self._overlapping(span)][0] if span.first < span.end else span
