"""What the cache says of a kernel's lines follows the kernel when it moves."""

import cuda_codegen
from cuda_codegen import Proposal, Remark
from cuda_jit import cuda

TEXT = """
{}@cuda.jit(device=True)
def size_of(out):
    return out.size
{}@cuda.jit
def kernel(out):
    out[0] = size_of(out)
"""


def test_code_and_remarks_move_with_the_kernel(load, launch, monkeypatch):
    def propose(program, facts, machine):
        lines = {op.location[:2] for op in program.module.ops() if op.location}
        return Proposal([], [Remark(file, line, "is slow") for file, line in sorted(lines)])

    def remarks(kernel):
        return [line.strip() for line in kernel.explain().splitlines() if line.endswith("is slow")]

    monkeypatch.setattr(cuda_codegen, "propose", propose)
    kernel = load(TEXT.format("", ""))["kernel"]
    kernel.optimize(1, 1, cuda.device_array(3))
    assert "<cell>:10: is slow" in remarks(kernel)

    moved = load(TEXT.format("\n", "\n\n"), 'C:/é "x".py')["kernel"]
    assert launch(moved, size=2) == ([2, 0], "hit")
    from_code = remarks(moved)[len(remarks(kernel)) :]  # after those of the hot launch
    assert 'C:/é "x".py:13: is slow' in from_code
    assert not any("<cell>" in remark for remark in from_code)

    monkeypatch.setattr(cuda_codegen, "propose", None)  # so these are the stored ones
    moved = load(TEXT.format("\n", "\n\n"), 'C:/é "x".py')["kernel"]
    assert launch(moved, size=3)[1] == "hit"
    assert remarks(moved) == from_code
