"""Each example checks its own results."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[4] / "examples" / "interop"


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("torch_op", "torch"),
        ("torch_layer", "torch"),
        ("jax_arrays", "jax"),
        pytest.param("cupy_pipeline", "cupy", marks=pytest.mark.gpu),
    ],
)
def test_example(name, library, capsys):
    pytest.importorskip(library)
    if not EXAMPLES.is_dir():
        pytest.skip("needs the repository's examples")
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert "agree" in capsys.readouterr().out
