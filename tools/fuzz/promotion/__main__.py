"""Compares generated kernels that have promotion="numpy" with Python and NumPy."""

import argparse
import sys
import warnings

from .kernels import difference, generate


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.fuzz.promotion", description=__doc__)
    parser.add_argument("start", type=int, help="the first seed")
    parser.add_argument("stop", type=int, nargs="?", help="the seed after the last; without it, one kernel")
    parser.add_argument("--show", action="store_true", help="print the kernels, and run nothing")
    options = parser.parse_args()
    seeds = range(options.start, options.start + 1 if options.stop is None else options.stop)
    if options.show:
        print(*map(generate, seeds), sep="\n\n")
        return 0
    warnings.simplefilter("ignore")
    failed = 0
    for seed in seeds:
        try:
            failure = difference(seed)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        if failure:
            failed += 1
            print(f"seed {seed}: {failure}", flush=True)
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
