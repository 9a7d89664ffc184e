"""The length of a slice such as `a[i : i + 3]`, which is 3 unless the array's end cuts it short.

Code that needs that length as a constant takes the 3, and tests it as it runs.
"""

from cuda_codegen.ir.ops import Block, Op
from cuda_codegen.ir.types import I1, I64
from cuda_codegen.ir.values import Parameter, Value, integer

UNCUT = Parameter(I1, "<uncut>")  # among the grounds of a constant: it holds only if no slice is cut short
CUT_SHORT = "the array's end cuts this slice short, and the code needs its whole length"


class WindowLength(Op):
    """A slice's true length. As an operation it changes nothing, and is soon folded.

    `distance` lies between its bounds. One below `least` shows that a bound counts from the other end.
    """

    def __init__(self, block: Block, length: Value, distance: Value, pace: int, least: int) -> None:
        super().__init__("or", I64, [length, integer(I64, 0)])
        self.block, self.distance, self.pace, self.least = block, distance, pace, least
