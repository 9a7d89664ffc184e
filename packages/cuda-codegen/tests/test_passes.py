"""IR in, IR out. Each file of passes/ is named for the pass that it shows, and goes through all of them.

After a deliberate change, run this file to write the results anew, and read their diff.
"""

import json
import re
from pathlib import Path
from unittest import mock

import pytest

from cuda_codegen import Options
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.printer import show
from cuda_codegen.ir.reader import read
from cuda_codegen.passes import split
from cuda_codegen.pipeline import passes

FOLDER = Path(__file__).with_name("passes")
PASSES = {each.name: each for each in passes.ONCE + passes.FOR_EACH_SCHEDULE + passes.FOR_EACH_VARIANT}
BECOMES = "; becomes\n"


def example(name):
    return (FOLDER / f"{name}.ir").read_text().split(BECOMES)


def optimised(text):
    given = json.loads(re.search(r"^; given (.*)", text, re.MULTILINE)[1])
    launch = Launch(given.pop("arguments", []), given.pop("facts", {}))
    sizes = given.pop("split", {"HUGE": split.HUGE})
    unit = passes.Unit(read(text), Options().as_data(), launch, **given)
    passes.run(passes.ONCE, unit)
    passes.run(passes.FOR_EACH_SCHEDULE, unit)
    unit.general = unit.module.copy()
    with mock.patch.multiple(split, **sizes):
        passes.run(passes.FOR_EACH_VARIANT, unit)
    launched = {"grid": unit.steps and unit.launch.grid, "most_threads": unit.most_threads}
    return show(unit.module) + "".join(f"; {name} {value}\n" for name, value in launched.items() if value)


@pytest.mark.parametrize("name", PASSES)
def test_pass_gives_its_result(name):
    before, after = example(name)
    assert optimised(before) == after


@pytest.mark.parametrize("name", [name for name, each in PASSES.items() if not each.required])
def test_result_differs_without_the_pass(name, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_SKIP", name)
    before, after = example(name)
    assert optimised(before) != after


@pytest.mark.parametrize("name", PASSES)
def test_printed_code_reads_back(name):
    for text in example(name):
        printed = show(read(text))
        assert show(read(printed)) == printed


def test_names_of_passes_may_be_written_loosely(monkeypatch):
    before, _ = example("dead-code")
    monkeypatch.setenv("CUDA_JIT_SKIP", " Dead_Code, FUSE ")
    assert "fcmp" in optimised(before.replace("fadd", "fsub"))


@pytest.mark.parametrize("name", ["flatten", "no-such-pass"])
def test_only_an_optional_pass_can_be_turned_off(name, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_SKIP", name)
    with pytest.raises(ValueError, match=f"CUDA_JIT_SKIP cannot take {name}: it takes aliasing, "):
        optimised(example("fuse")[0])


def test_dump_shows_the_code_after_the_named_passes(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_JIT_DUMP", "frontend,fuse")
    optimised(example("fuse")[0])
    _, first, second = re.split(r"; after (?:frontend|fuse)\n", capsys.readouterr().err)
    assert "llvm.fma" not in first
    assert "llvm.fma" in second


if __name__ == "__main__":
    for file in FOLDER.glob("*.ir"):
        before, _ = example(file.stem)
        file.write_text(before + BECOMES + optimised(before))
