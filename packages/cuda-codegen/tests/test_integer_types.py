"""What type inference needs of the integer types, whichever front end runs it."""

import itertools
import subprocess
import sys

from cuda_codegen.semantics.integers.integer_types import EITHER, IntegerType, join, passed, result


def reachable_types():
    """Those within two operations of the plain ones."""
    kinds = {IntegerType(bits, signed) for bits in (8, 32, 64) for signed in (False, True)} | {EITHER}
    one = IntegerType(64, signed=True, constant=1)
    for _ in range(2):
        pairs = list(itertools.product(kinds, [one, *kinds]))
        kinds |= {result(name, *pair) for name in ("add", "sub", "mul", "max") for pair in pairs}
        kinds |= {result("int", kind) for kind in kinds} | set(map(passed, kinds))
    return kinds


def test_a_join_settles_and_loses_nothing():
    for first, second in itertools.combinations(reachable_types(), 2):
        joined = join(first, second)
        assert joined == join(second, first) == join(first, joined) == join(joined, second), (first, second)
        assert joined.is_full == (first.is_full or second.is_full)
        assert joined.may_be_negative == (first.may_be_negative or second.may_be_negative)


def test_the_rules_need_no_numba():
    check = "import sys, cuda_codegen.semantics as s; s.load(); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
