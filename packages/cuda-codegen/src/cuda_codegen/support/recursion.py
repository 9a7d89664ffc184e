"""Makes room for the stages that recurse as deep as the user's code nests."""

import sys


def allow_frames(count: int) -> None:
    """The limit is never lowered again, since another thread may be relying on it."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), count))
