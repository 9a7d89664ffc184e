"""`np.linalg`: the shapes, dtypes and faults. solvers.py has the methods."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cuda_codegen.language.gradients import stop_gradient
from cuda_codegen.semantics.arrays import Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.assignment import assign
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple, convert, zero_of
from cuda_codegen.semantics.device.gradients import differentiating
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import ComplexKind, Num, Real, number, where
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.small import arguments, dtypes, shapes, slopes, solvers, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.creation import identity
from cuda_codegen.semantics.small.elementwise import conjugate, operate
from cuda_codegen.semantics.small.products import matmul
from cuda_codegen.semantics.small.reductions import whole
from cuda_codegen.semantics.small.views import diagonal, sliced, swapped, with_new_axes

_CLOSED_FORMS = {2: solvers.determinant_of_2, 3: solvers.determinant_of_3}


class EighResult(NamedTuple):
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray


class SVDResult(NamedTuple):
    U: np.ndarray
    S: np.ndarray
    Vh: np.ndarray


class SlogdetResult(NamedTuple):
    sign: complex
    logabsdet: float


def _element(*arrays: Array) -> Element:
    element = dtypes.common([dtypes.inexact(array.kind.element) for array in arrays])
    if not isinstance(element, Real | ComplexKind):
        raise Refusal(f"np.linalg does not take arrays of {element}", "convert with `.astype(np.float32)`")
    return element


def real_one(code: Code, element: Element) -> Num:
    part = dtypes.real_part(element)
    assert isinstance(part, Real)
    return number(code, part, 1)


def _constants(code: Code, element: Element) -> tuple[Num, Num]:
    """1, and a bound on one rounding that is less than the step from 1 to the next number."""
    one = real_one(code, element)
    return one, one.like(0.75 * float(np.finfo(str(one.kind)).eps))


def _square_copy(code: Code, name: str, a: Array, element: Element) -> Array:
    copy = storage.copy_of(code, a, element)
    shapes.require_square(storage.shape_of(code, copy), f"np.linalg.{name}")
    return copy


def _each_matrix(code: Code, arrays: Sequence[Array], visit: Callable[..., object]) -> None:
    """The first array is a stack of matrices, and the others have the same leading axes."""
    each_position(
        code, arrays[0].shape[:-2], lambda at: visit(*(storage.subarray(code, array, at) for array in arrays))
    )


def _as_constant(code: Code, a: Array) -> Array:
    """A copy with no gradient."""
    return storage.as_array(code, apply(code, stop_gradient, a))


def _in_adjoint(code: Code, function: Callable[..., None], *given: Datum) -> None:
    with code.when(*apply(code, differentiating).parts()):
        code.run(function, *given)


# Linear systems


def _solve_in_place(code: Code, a: Array, b: Array) -> None:
    found = code.run(solvers.eliminate, a, b, *_constants(code, a.kind.element))
    fail_if(code, found.parts()[1], np.linalg.LinAlgError, "Singular matrix")
    code.run(solvers.substitute, a, b)


@defines(np.linalg.solve)
def _solve(code: Code, a: Array, b: Array) -> Array:
    element, is_vector = _element(a, b), b.kind.ndim == 1
    given = with_new_axes(code, b, [1]) if is_vector else b
    first, second = storage.shape_of(code, a), storage.shape_of(code, given)
    shapes.require_square(first, "np.linalg.solve")
    if second[-2:-1] != first[-1:]:
        raise Refusal(f"a matrix of shape {first} cannot be solved for shape {storage.shape_of(code, b)}")
    stack = shapes.broadcast([first[:-2], second[:-2]])
    matrices, unknowns = (storage.new(code, (*stack, *shape[-2:]), element) for shape in (first, second))
    assign(code, matrices, a)
    assign(code, unknowns, given)
    _each_matrix(code, [matrices, unknowns], functools.partial(_solve_in_place, code))
    if is_vector:
        return Array(code, replace(unknowns.kind, ndim=len(stack) + 1), unknowns.data, unknowns.shape[:-1])
    return unknowns


@defines(np.linalg.inv)
def _inv(code: Code, a: Array) -> Array:
    matrices = _square_copy(code, "inv", a, _element(a))
    inverses = identity(code, storage.shape_of(code, matrices), matrices.kind.element)
    _each_matrix(code, [matrices, inverses], functools.partial(_solve_in_place, code))
    return inverses


@defines(np.linalg.det)
def _det(code: Code, a: Array) -> Datum:
    element = _element(a)
    matrices = _square_copy(code, "det", a, element)
    *stack, count, _ = storage.shape_of(code, matrices)

    def item_at(at: storage.Positions) -> Datum:
        matrix = storage.subarray(code, matrices, at)
        if count in _CLOSED_FORMS:
            found: Datum = code.run(_CLOSED_FORMS[count], matrix)
        else:
            nothing = storage.new(code, (count, 0), element)
            found = code.run(solvers.determinant, matrix, nothing, *_constants(code, element))
        return found

    return storage.computed(code, tuple(stack), element, item_at)


@defines(np.linalg.slogdet)
def _slogdet(code: Code, a: Array) -> Tuple:
    element = _element(a)
    matrix = _square_copy(code, "slogdet", a, element)
    if matrix.kind.ndim > 2:
        raise Refusal("np.linalg.slogdet takes one matrix in a kernel", "loop over the stack")
    nothing = storage.new(code, (storage.shape_of(code, matrix)[0], 0), element)
    sign, is_singular = code.run(solvers.eliminate, matrix, nothing, *_constants(code, element)).items
    pivots = diagonal(code, matrix)
    signs, sizes = (storage.as_array(code, operate(code, ufunc, pivots)) for ufunc in (np.sign, np.absolute))
    total = whole(code, "sum", storage.as_array(code, operate(code, np.log, sizes)))
    assert isinstance(total, Num)
    product = operate(code, np.multiply, whole(code, "prod", signs), sign)
    signed = apply(code, np.where, is_singular, zero_of(code, element), product)
    return Tuple([signed, where(is_singular, -math.inf, total)], SlogdetResult)


@defines(np.linalg.matrix_power)
def _matrix_power(code: Code, a: Array, n: Datum) -> Array:
    exponent, shape = arguments.integer(code, n, "n"), storage.shape_of(code, a)
    shapes.require_square(shape, "np.linalg.matrix_power")
    if not exponent:
        return identity(code, shape, a.kind.element)
    found = base = _inv(code, a) if exponent < 0 else a
    for digit in f"{abs(exponent):b}"[1:]:
        found = storage.as_array(code, matmul(code, found, found))
        if digit == "1":
            found = storage.as_array(code, matmul(code, found, base))
    return found


# Factors


def _adjoint(code: Code, a: Array) -> Array:
    return storage.as_array(code, conjugate(code, swapped(code, a, -2, -1)))


@defines(np.linalg.cholesky)
def _cholesky(code: Code, a: Array, *, upper: Datum = NONE) -> Array:
    is_upper, element = arguments.integer(code, upper, "upper"), _element(a)
    factors = _square_copy(code, "cholesky", _adjoint(code, a) if is_upper else a, element)

    def factorise(matrix: Array) -> None:
        (has_failed,) = code.run(solvers.cholesky, matrix, real_one(code, element)).parts()
        fail_if(code, has_failed, np.linalg.LinAlgError, "Matrix is not positive definite")

    _each_matrix(code, [factors], factorise)
    return storage.copy_of(code, _adjoint(code, factors)) if is_upper else factors


def _eigen(code: Code, a: Array, triangle: Datum, has_vectors: bool) -> list[Array]:
    letter = (arguments.text(triangle) or "").upper() if is_given(triangle) else "L"
    element = _element(a)
    if letter not in ("L", "U"):
        raise Refusal(f"UPLO must be 'L' or 'U', not {triangle.kind}")
    matrices = _square_copy(code, "eigh", _adjoint(code, a) if letter == "U" else a, element)
    *stack, count, _ = storage.shape_of(code, matrices)
    values = storage.new(code, (*stack, count), dtypes.real_part(element))
    vectors = identity(code, (*stack, count if has_vectors else 0, count), element)
    one, epsilon = _constants(code, element)

    def decompose(matrix: Array, *factors: Array) -> None:
        used_up = _as_constant(code, matrix) if has_vectors else matrix
        code.run(solvers.eigenvectors, used_up, *factors, one, epsilon)
        if has_vectors and count:
            _in_adjoint(code, slopes.follow_eigenvectors, matrix, *factors, epsilon)

    _each_matrix(code, [matrices, values, vectors], decompose)
    return [values, vectors]


@defines(np.linalg.eigh)
def _eigh(code: Code, a: Array, UPLO: Datum = NONE) -> Tuple:
    return Tuple(_eigen(code, a, UPLO, has_vectors=True), EighResult)


@defines(np.linalg.eigvalsh)
def _eigvalsh(code: Code, a: Array, UPLO: Datum = NONE) -> Array:
    return _eigen(code, a, UPLO, has_vectors=False)[0]


def _decomposed(code: Code, a: Array, has_vectors: bool, is_followed: bool = False) -> list[Array]:
    """The left singular vectors, the values and the right vectors. Vectors are columns.

    Where there are vectors, they and the values have gradients only with `is_followed`.
    """
    element, shape = _element(a), storage.shape_of(code, a)
    if len(shape) < 2 or 0 in shape or isinstance(element, ComplexKind):
        raise Refusal(f"singular values are found for real matrices, not for {element} of shape {shape}")
    *stack, rows, columns = shape
    if rows < columns:
        return _decomposed(code, swapped(code, a, -2, -1), has_vectors, is_followed)[::-1]
    left, right = (
        identity(code, (*stack, count if has_vectors else 0, count), element) for count in (rows, columns)
    )
    values = storage.new(code, (*stack, columns), element)
    one, epsilon = _constants(code, element)

    def decompose(matrix: Array, *factors: Array) -> None:
        used_up = _as_constant(code, matrix) if has_vectors else matrix
        code.run(solvers.singular_vectors, used_up, *factors, one, epsilon)
        if is_followed:
            _in_adjoint(code, slopes.follow_singular_vectors, matrix, *factors, epsilon)

    _each_matrix(code, [storage.copy_of(code, a, element), left, values, right], decompose)
    return [left, values, right]


@defines(np.linalg.svd)
def _svd(code: Code, a: Array, full_matrices: Datum = NONE, compute_uv: Datum = NONE) -> Datum:
    has_vectors = bool(arguments.integer(code, compute_uv, "compute_uv", 1))
    left, values, right = _decomposed(code, a, has_vectors, is_followed=has_vectors)
    if not has_vectors:
        return values
    if not arguments.integer(code, full_matrices, "full_matrices", 1):
        count, last = storage.shape_of(code, values)[-1], left.kind.ndim - 1
        left, right = (storage.copy_of(code, sliced(code, each, last, 0, count)) for each in (left, right))
    return Tuple([left, values, storage.copy_of(code, swapped(code, right, -2, -1))], SVDResult)


@defines(np.linalg.svdvals)
def svdvals(code: Code, x: Array) -> Array:
    return _decomposed(code, x, has_vectors=False)[1]


def _pseudo_inverse(code: Code, a: Array, cutoff: Datum, default: float) -> tuple[Array, Array, Array]:
    """Also which singular values count, and those values. The cutoff is a share of the largest."""
    if a.kind.ndim != 2:
        raise Refusal(
            f"this takes one matrix, not an array of {a.kind.ndim} dimensions", "loop over the stack"
        )
    a = storage.as_array(code, a, _element(a))
    left, values, right = _decomposed(code, a, has_vectors=True)
    (count,), element = storage.shape_of(code, values), values.kind.element
    share = convert(code, cutoff, element) if is_given(cutoff) else real_one(code, element).like(default)
    least = operate(code, np.multiply, share, values.at(code, [storage.FIRST]))
    counts = storage.as_array(code, operate(code, np.greater, values, least))
    scaled = operate(code, np.divide, sliced(code, right, 1, 0, count), values)
    kept = storage.as_array(code, apply(code, np.where, counts, scaled, zero_of(code, element)))
    inverse = storage.as_array(code, matmul(code, kept, swapped(code, sliced(code, left, 1, 0, count), 0, 1)))
    _in_adjoint(code, slopes.follow_pseudo_inverse, a, inverse)
    _in_adjoint(code, slopes.follow_singular_values, a, left, values, right)
    return inverse, counts, values


def _default_cutoff(code: Code, a: Array) -> float:
    """What is below it is only rounding, in the precision that the values have."""
    return float(np.finfo(str(real_one(code, _element(a)).kind)).eps) * max(
        storage.shape_of(code, a), default=1
    )


@defines(np.linalg.pinv)
def _pinv(code: Code, a: Array, rcond: Datum = NONE) -> Array:
    return _pseudo_inverse(code, a, rcond, max(1e-15, _default_cutoff(code, a)))[0]


@defines(np.linalg.lstsq)
def _lstsq(code: Code, a: Array, b: Array, rcond: Datum = NONE) -> Tuple:
    """The length of NumPy's residuals depends on the rank, so None stands in their place."""
    a = storage.as_array(code, a, _element(a, b))
    inverse, counts, values = _pseudo_inverse(code, a, rcond, _default_cutoff(code, a))
    return Tuple([matmul(code, inverse, b), NONE, whole(code, "sum", counts), values])
