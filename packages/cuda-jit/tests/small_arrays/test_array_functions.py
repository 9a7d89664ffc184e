"""Each function of small arrays gives NumPy's values, shape and item size."""

import numpy as np
import pytest

from cuda_jit import cuda


def operands():
    draw = np.random.default_rng(17)
    m = draw.uniform(-2, 2, (3, 3))
    z = draw.uniform(-1, 1, (3, 3)) + 1j * draw.uniform(-1, 1, (3, 3))
    large = draw.uniform(-1, 1, (9, 9))
    return {
        "v": draw.uniform(0.5, 2, 3),
        "w": draw.uniform(-2, 2, 3).astype(np.float32),
        "m": m,
        "s": m @ m.T + np.eye(3),
        "r": draw.uniform(-2, 2, (4, 6))[::2, ::2],
        "t": np.asfortranarray(draw.uniform(-2, 2, (2, 3, 4))),
        "n": np.array([5, -3, 5, 2], np.int32),
        "u": np.array([200, 100, 7], np.uint8),
        "h": np.array([0.5, 1.25, -3], np.float16),
        "z": z,
        "gaps": np.array([2, np.nan, -np.inf, 2, 0.5, np.nan, -1]),
        "long": draw.integers(0, 20, 70).astype(np.float32),
        "large": large @ large.T + np.eye(9),
        "k": 2,
    }


EXPRESSIONS = {
    "creating": """
        np.array((1, 2.5, k)); np.array(((1, 2), (3, 4)), np.int8); np.array((v, w)); np.array(range(k, 5))
        np.asarray(v); np.zeros((2, k)); np.ones(3, dtype="int16"); np.full((2, 3), w); np.full(k, True)
        np.zeros_like(r); np.ones_like(n, np.float32); np.full_like(w, 7); np.empty_like(m)[:0]; np.eye(3)
        np.eye(2, 3, k=1, dtype=np.float32); np.identity(k); np.arange(4); np.arange(7, k, -2)
        np.arange(n[0], n[0] + 3).astype(int); np.arange(0, 1, 0.3); np.linspace(v[0], 3, 5)
        np.linspace(0, 1, 4, False); np.diag(v); np.diag(w, -1); np.diag(m); np.tril(m); np.triu(r, 1)
        r.copy(); m.astype(np.int32); np.float32((1, 2)); np.float32(v); np.zeros(0); z.real.copy()
        np.ascontiguousarray(m.T)
    """,
    "joining": """
        np.stack((v, w)); np.stack((v, w), axis=-1); np.concatenate((v, n, u)); np.concatenate((r, m))
        np.concatenate((r, r), axis=1); np.concatenate((r, v), axis=None); np.vstack((v, r))
        np.hstack((v, 1.0)); np.column_stack((v, m)); np.append(w, k); np.tile(v, (2, 2))
        np.repeat(r, 2, axis=1); v.repeat(2); np.roll(v, n[1]); np.roll(r, 1); np.roll(m, -1, axis=0)
        np.diff(n); np.diff(m, 2, axis=0)
    """,
    "operators": """
        v + w; v - m; m * v[:, None]; 1 / v; v**2; 2**v; -w; +n; abs(n); n // n[::-1]; n % n[1]; v % 0.3
        n & n[0]; ~u; u + u; u << u // u; v > w; (v > 1) & (w < 1); (n == 5) | (n != 2); v * (1, 2, 3)
        divmod(v, 0.4)[1]; np.sqrt(v); np.hypot(r, v); np.maximum(w, 0); np.exp(z); z * z.conj(); z.real / v
        np.modf(v)[0]; h * h; np.floor(w); np.add((1, 2), (3, 4)); t * t[:, :1]; n / n; np.angle(z); w * w
    """,
    "choosing": """
        np.where(m > 0, m, 0); np.where(v > 1, w, -w); np.where(k > 1, v, m); np.clip(m, -1, v)
        w.clip(max=w[0]); np.clip(n, None, n[3]); m.round(1); np.round(w); np.isclose(gaps, gaps + 1e-9)
        np.allclose(v * 1, v + 1); np.array_equal(v * 1, v); m[np.argsort(v)]; m[:, n[3:] - 1]
        t[:, np.arange(2), np.arange(2)]; t[np.arange(2), :, 1]; t[..., np.eye(2, dtype=np.int64)]
        np.take(r, np.arange(3) * 2); long[n]
    """,
    "reducing": """
        (m * m).sum(); m.sum(0); t.sum(axis=(0, 2)); np.sum(r, axis=-1, keepdims=True); n.sum(keepdims=True)
        u.sum(dtype=np.uint8); np.prod(m, 1); t.mean(axis=1); m.var(axis=0); np.std(m, axis=1, ddof=1)
        v.var(ddof=1); m.min(axis=0); np.max(t, axis=(1, 2)); m.argmin(1); np.argmax(t, axis=2)
        (m > 0).any(axis=0); (m > -1).all(1); np.count_nonzero(m > 0, axis=1); np.ptp(m, axis=0)
        np.average(m, 1, v); np.sum((1.5, k)); (w * w).mean(); np.cumsum(n); m.cumsum(axis=1); np.cumprod(r)
        h.sum(); (gaps * 1).max(); np.median(n); np.median(m, axis=0); np.median(gaps); np.median(long)
    """,
    "sorting": """
        np.sort(gaps); np.argsort(gaps, kind="stable"); np.sort(m, axis=0); np.sort(r, axis=None)
        np.sort(z[0]); n.argsort(kind="stable"); np.sort(long); np.argsort(long, stable=True)
        np.argsort(m, 0); np.sort(h)
    """,
    "viewing": """
        r.ravel(); m.T.ravel(); t.flatten(); r.reshape(3, 2); (m * 1).reshape(-1, 1); t.reshape((6, 4))
        r[0].reshape(3, 1); np.reshape(m, 9); np.transpose(t); t.swapaxes(0, 2); t.mT; np.expand_dims(v, 0)
        v[None].squeeze(); np.flip(r); np.fliplr(m); np.flipud(m); r.diagonal(1)
        np.broadcast_to(v * 1, (2, 3)); np.imag(v); np.real(z)
    """,
    "products": """
        v @ w; m @ v; v @ m; r @ m; m.T @ m; t @ t.mT; m @ t; np.dot(long, long); m.dot(r.T); np.dot(2.0, v)
        n @ n; np.dot(m, t); np.inner(r, m); np.vdot(z, z.T); np.vecdot(m, v); np.outer(v, n)
        np.cross(v, w); np.cross(m, v); np.trace(m); (r * 1).trace(1); z @ z; np.polyval(v, m); h @ h
        (m > 0) @ (m > 1)
    """,
    "contracting": """
        np.einsum("ij,j->i", m, v); np.einsum("ii", m); np.einsum("ij, kj", r, m)
        np.einsum("i,ij,j->", v, m, w); np.kron(r, v); np.convolve(v, long[:6])
        np.convolve(long[:7], n, "same"); np.convolve(v, w, "valid"); np.convolve(n, long[:7], mode="same")
        np.add.reduce(m); np.logical_or.reduce(m > 1, axis=None); np.maximum.accumulate(m, 1)
        np.subtract.outer(v, n); np.subtract.reduce(r, 1)
    """,
    "statistics": """
        np.cov(r); np.cov(r, rowvar=False, bias=True); np.cov(w); np.percentile(long, 30)
        np.quantile(m, v[0] / 2, 1); np.quantile(gaps, 0.5); np.searchsorted(np.sort(n), n, side="right")
        np.sort(gaps).searchsorted(2); np.interp(m, np.sort(w), v); np.interp(0.5, (0, 1), (3, 5))
        np.nan_to_num(gaps, nan=-1); np.meshgrid(v, n)[0]; np.meshgrid(v, n, indexing="ij")[1]
        np.array(v.tolist(), ndmin=2); np.size(r, 1); np.linalg.pinv(r); np.linalg.pinv(np.outer(v, v))
        np.linalg.lstsq(r.T, v)[0]
    """,
    "arranging": """
        np.r_[v, 1, 0:2]; np.c_[v, w]; np.block([[m, m], [r, r]]); np.dstack((v, w)); np.pad(w, (1, 2))
        np.pad(r, 1, "reflect"); np.insert(v, k, w[0]); np.delete(m, 0, axis=1); np.repeat(v, [1, 2, 0])
        np.split(m, [1], axis=1)[1]; np.moveaxis(t, 0, -1); np.atleast_2d(v[0]); m[np.triu_indices(3)]
        np.roll(m, (1, k), (0, 1)); np.broadcast_to(v, (2, 3)) * 2; np.mgrid[-1:2, :2]; np.hanning(k + 3)
        np.lib.stride_tricks.sliding_window_view(n, 2); np.einsum("...ii->...i", t[:, :, 1:])
        np.take_along_axis(m, np.argsort(m, 0), 0); np.unravel_index(t.argmax(), t.shape)
    """,
    "sampling": """
        np.nansum(gaps[3:] * 1); np.nanmax(gaps[None], 1); np.nanmean(gaps[3:] * 1); np.sinc(w); np.isin(n, u)
        np.select([v > 1, w > 0], [v, w]); np.digitize(m, [1, 0, -1]); np.bincount(abs(n), minlength=6)
        np.histogram(long, 4, (0, 16))[0]; np.gradient(m, 0.5)[1]; np.trapezoid(r, v); np.corrcoef(v, w)
        np.correlate(v, n, "same"); np.linspace(v, w, 3); np.percentile(n, [25, 75]); np.allclose(v, v)
        np.mean(m, 0, where=m > -1.5); np.max(w, initial=0, where=w < 0); np.finfo(w.dtype).eps
        np.divide(v, w, out=np.zeros(3), where=w > 0); v.sum().astype(np.float32); np.tensordot(t, m, (1, 0))
        np.linalg.qr(r.T).Q; np.linalg.qr(np.triu(m), "r"); np.vander(v); np.linalg.multi_dot([r, m, v])
    """,
    "solving": """
        np.linalg.det(m); np.linalg.det(m[:2, :2]); np.linalg.det(large); np.linalg.det(z); np.linalg.inv(m)
        np.linalg.solve(m, v); np.linalg.solve(z, r.T); np.linalg.solve(large, long[:9])
        np.linalg.det(np.stack((m, s))); np.linalg.cholesky(s)
        np.linalg.cholesky(z @ z.conj().T, upper=True); np.linalg.slogdet(m).logabsdet
        np.linalg.slogdet(m)[0]; np.linalg.matrix_power(m, -3); np.linalg.inv(np.diag(n))
        np.linalg.inv(np.diag(w))
    """,
    "spectra": """
        np.linalg.eigh(s)[0]; abs(np.linalg.eigh(m).eigenvectors); np.linalg.eigvalsh(z, "U")
        np.linalg.eigvalsh(large); np.linalg.svd(r, compute_uv=False)
        abs(np.linalg.svd(r.T, full_matrices=False).U); np.linalg.norm(m, 2); np.linalg.norm(long)
        np.linalg.norm(z); np.linalg.norm(n, 1); np.linalg.norm(v, 3); np.linalg.norm(w, -np.inf)
        np.linalg.norm(m, axis=1, keepdims=True); np.linalg.norm(r, np.inf); np.linalg.norm(r, 1)
        np.linalg.norm(m, "fro")
    """,
}


def compare(function_of, expressions, **options):
    given = operands()
    expected = [np.asarray(eval(text, {"np": np}, operands())) for text in expressions]
    lines = []
    for number, text in enumerate(expressions):
        lines += [
            f"found = np.asarray({text})",
            f"outs[{number}][...] = found",
            f"forms[{number}] = found.itemsize, found.ndim, found.size",
        ]
    outs = tuple(np.zeros(each.shape or 1, each.dtype) for each in expected)
    forms = np.zeros((len(outs), 3), int)
    cuda.jit(function_of(f"outs, forms, {', '.join(given)}", lines), **options)[1, 1](
        outs, forms, *given.values()
    )
    for text, found, form, wanted in zip(expressions, outs, forms.tolist(), expected, strict=True):
        assert form == [wanted.itemsize, wanted.ndim, wanted.size], text
        tolerance = 64 * np.finfo(wanted.dtype).eps if wanted.dtype.kind in "fc" else 0
        np.testing.assert_allclose(found.reshape(wanted.shape), wanted, tolerance, tolerance, err_msg=text)


@pytest.mark.parametrize("topic", EXPRESSIONS)
def test_functions_agree_with_numpy(function_of, topic):
    expressions = [
        text.strip() for line in EXPRESSIONS[topic].strip().splitlines() for text in line.split(";")
    ]
    compare(function_of, expressions)
