"""What checked code reports, and where."""

from enum import IntEnum, auto

MOST_SITES = 0xFFFF  # what each of the two sites in a thread's `place` can count
REPORT_MARK = 0x63756A6974E91D57  # in an image, where a loader puts the address that faults are reported to
FAULT_RECORD = "cuda_jit_fault"  # the global in which a GPU notes its first fault


class CheckEvent(IntEnum):
    """What checked code tells the checker. cuda_dispatch's native/checker/checker.h has the same."""

    READ = 0
    PEEK = auto()  # a load that decides on an atomic to the same array: it may meet other atomics
    FLAG = auto()  # a load that decides a branch ahead of a fence: it may meet anything, and acquires
    ATOMIC = auto()
    ACQUIRE = auto()  # an atomic whose result can tell the thread that another is done
    SWAP = auto()  # acquires too, and needs no earlier value
    WRITE = auto()
    FENCED_WRITE = auto()  # the checker's name for a store after a fence, which may set a flag
    COMMON_WRITE = auto()  # and for a value that several threads have stored
    ALIGN = auto()  # only checks the address
    BEGIN = auto()  # a thread starts
    SHARED = auto()  # declares an array
    LOCAL = auto()
    FENCE = auto()
    GRID = auto()  # a block arrives at the grid's barrier
    SHUFFLE = auto()  # the values are a mask and a lane
    BUTTERFLY = auto()
    INDEX = auto()  # the values are a site, then bad indices and the shape, or an exception's code
