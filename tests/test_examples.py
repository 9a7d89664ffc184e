"""The examples check their own results, and so do the manual's code samples."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cuda_jit import cuda

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("packages/*/README.md"))]
# A comment before a sample names what it needs: `<!-- needs: gpu torch -->`.
SAMPLE = re.compile(r"(?:<!-- needs: (.*?) -->\n+)?```python\n(.*?)```", re.DOTALL)
# This comment keeps a sample out of its page's program.
APART = re.compile(r"<!-- a file of its own -->\n```python\n(.*?)```", re.DOTALL)
OUTPUT = re.compile(r"```text\n(.*?)```", re.DOTALL)
TUTORIAL = ROOT / "docs" / "tutorial.md"


def run(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(example, tmp_path):
    assert run(example, tmp_path).rstrip().endswith(f"on: {cuda.get_current_device().name}")


def test_notebook(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(ROOT / "examples" / "editing.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    assert "first variant" in notebook.cells[-1].outputs[-1].text


def is_met(need):
    return not cuda.get_current_device().is_cpu if need == "gpu" else importlib.util.find_spec(need)


def run_samples(page, folder):
    found = SAMPLE.findall(APART.sub("", page.read_text("utf-8")))
    samples = [code for needs, code in found if all(map(is_met, needs.split()))]
    if not samples:
        pytest.skip("its samples need a GPU or another library")
    script = folder / "samples.py"
    script.write_text("\n".join(["import numpy as np", "from cuda_jit import cuda", *samples]), "utf-8")
    return run(script, folder)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != TUTORIAL and SAMPLE.search(page.read_text("utf-8"))],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_samples_of_a_page_run_as_one_program(page, tmp_path):
    run_samples(page, tmp_path)


def test_the_tutorial_prints_the_remarks_that_it_shows(tmp_path):
    remarks, _ = OUTPUT.findall(TUTORIAL.read_text("utf-8"))
    printed = run_samples(TUTORIAL, tmp_path)
    assert not [line for line in remarks.splitlines() if line not in printed]


def test_the_checker_reports_the_tutorials_race_as_shown(tmp_path):
    text = TUTORIAL.read_text("utf-8")
    (script := tmp_path / "misfit.py").write_text(APART.search(text)[1], "utf-8")
    checked = os.environ | {"CUDA_JIT_CHECK": "1", "CUDA_JIT_DEVICE": "cpu"}
    done = subprocess.run([sys.executable, script], env=checked, capture_output=True, text=True, timeout=300)
    report = done.stderr.replace(str(script), script.name)
    _, shown = OUTPUT.findall(text)
    meeting = re.compile(r"(read|write) of .*")  # which two accesses meet first depends on the cores
    assert meeting.sub("", shown) in meeting.sub("", report)
