import runpy
import sys

import numpy as np
import pytest
from numba.core.errors import TypingError

MODULE = """
from cuda_jit import cuda

@cuda.jit(device=True, **OPTIONS)
def удвоить(значение):
    return 2 * значение

@cuda.jit(**OPTIONS)
def größe_核(données, 数):
    données[0] = удвоить(数)

@cuda.jit(**OPTIONS)
def échec(données):
    données[0, 0] = 1
"""


@pytest.mark.parametrize("options", [{}, {"lineinfo": True}, {"debug": True, "opt": False}], ids=str)
def test_names_and_paths_that_are_not_ascii(tmp_path, options):
    # Windows allows fewer characters in a name.
    name = "ядро '一'.py" if sys.platform == "win32" else 'ядро "一" \\n.py'
    path = tmp_path / "mön dossier 100%s" / name
    path.parent.mkdir()
    path.write_text(MODULE, encoding="utf-8")
    scope = runpy.run_path(str(path), {"OPTIONS": options}, "модуль")
    kernel, out = scope["größe_核"], np.zeros(1)
    kernel[1, 1](out, 数=21)
    assert out[0] == 42
    with pytest.raises(TypingError) as caught:
        scope["échec"][1, 1](out)
    assert "`données` has 1 dimension" in str(caught.value)
    assert f'File "{path}", line 14, in échec\n    données[0, 0] = 1' in str(caught.value)
    assert kernel.get_regs_per_thread(kernel.signatures[0]) > 0  # ptxas took it
    assert "EXIT" in kernel.inspect_sass(kernel.signatures[0])


def test_printed_strings(run_script):
    texts = ["100%", "%s %d %n %%", 'say "hi"', "it's", "back\\slash \\00", "{x}", "größe 核 🙂", "a\tb"]
    script = f"""
    @cuda.jit
    def show(number):
        print({", ".join(map(ascii, texts))}, number)

    show[1, 1](7)
    cuda.synchronize()
    assert show.get_regs_per_thread(show.signatures[0]) > 0
    """
    assert run_script(script) == " ".join([*texts, "7"])
