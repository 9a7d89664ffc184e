"""Finding the syntax tree of a function, in the places where users' functions come from."""

import ast
import doctest
import importlib
import linecache
import pickle
import sys
import threading
import types
import warnings
import zipfile

import pytest

from cuda_codegen.source import text

PLAIN = "import math\n\ndef f(x):\n    if x:\n        x = math.sqrt(x)\n    return x + 1\n"
FILES = {
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "CR": PLAIN.replace("\n", "\r").encode(),
    "tabs": PLAIN.replace("    ", "\t").encode(),
    "form feeds": ("\f\n# \f\n" + PLAIN.replace("def", "\fdef")).encode(),
    "encoding line": ("# coding: latin-1\n" + PLAIN.replace("x", "é")).encode("latin-1"),
    "BOM": PLAIN.encode("utf-8-sig"),
    "non-ASCII": ("# \u2028\n" + PLAIN.replace("x", "\u00b5")).encode(),
    "no last newline": PLAIN.rstrip().encode(),
    "future": b"from __future__ import annotations\ndef f(x: A) -> B:\n  y: Z = x\n  return y + 1\n",
    "nested": b"def make(n):\n    def f(x):\n        return x + n\n    return f\nf = make(1)\n",
    "decorated": b"same = lambda f: f\n@same\n# why\n@(\n  same)\ndef f(x): return x + 1\n",
    "lambdas": b"e, f, g = lambda x: x + 2, lambda x: x + 1, lambda x: x + 3\n",
    "lambda in lambda": b"f = (lambda n: lambda x: (x +\n n))(1)\n",
    "method": b"class A:\n  @staticmethod\n  def f(x):\n    '''Two\n lines.'''\n    return x + 1\nf = A.f\n",
    "defined twice": b"def f(x): return x\ndef f(x): return x + 1\n",
    "conditional": b"try:\n  import math as m\n  def f(x):\n    return m.floor(x) + 1\nfinally: pass\n",
    "long sum": b"def f(x): return " + b"x + " * 500 + b"1\n",
}


def imported(folder, monkeypatch):
    monkeypatch.syspath_prepend(str(folder))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "módulo", raising=False)
    return importlib.import_module("módulo")


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(content):
        folder = tmp_path / "carpeta ñ"
        folder.mkdir()
        (folder / "módulo.py").write_bytes(content)
        return imported(folder, monkeypatch)

    return load


def result_of(function, definition):
    """What the definition's last expression gives, with 0 for the parameter."""
    last = definition.body if isinstance(definition, ast.Lambda) else definition.body[-1].value
    names = dict.fromkeys(function.__code__.co_varnames, 0) | {"n": 1}
    return eval(compile(ast.Expression(last), "", "eval"), function.__globals__ | names)


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_a_file_and_an_excerpt_of_it(load, content):
    function = load(content).f
    assert result_of(function, text.definition_of(function)) == 1
    moved = function.__code__.replace(co_filename="elsewhere")
    copy = types.FunctionType(moved, {}, closure=function.__closure__)
    assert text.excerpt_of(copy) is None
    text.attach_excerpt(moved, pickle.loads(pickle.dumps(text.excerpt_of(function))))
    assert result_of(function, text.definition_of(copy)) == 1


def test_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("módulo.py", PLAIN.replace("\n", "\r\n"))
    function = imported(tmp_path / "code.zip", monkeypatch).f
    assert result_of(function, text.definition_of(function)) == 1


def test_a_notebook_compiles_each_statement_alone(monkeypatch):
    cell, scope = PLAIN + "await something()\n", {}
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(cell), None, cell.splitlines(True), "<cell 1>"))
    for statement in ast.parse(cell).body[:-1]:
        exec(compile(ast.Module([statement], []), "<cell 1>", "exec"), scope)
    assert result_of(scope["f"], text.definition_of(scope["f"])) == 1


def test_a_doctest():
    example = ">>> def f(x):\n...     return x + 1\n>>> result_of(f, text.definition_of(f))\n1\n"
    case = doctest.DocTestParser().get_doctest(example, dict(globals()), "example", None, None)
    assert tuple(doctest.DocTestRunner().run(case)) == (0, 2)


@pytest.mark.parametrize(
    "edited",
    [
        PLAIN.replace("+ 1", "+ 1.0"),
        PLAIN.replace("sqrt", "exp"),
        PLAIN.replace("    return", "\n    return"),
        "\n" + PLAIN,
        PLAIN + "def (",
        "\0",
    ],
    ids=["constant", "name", "line within", "moved", "broken", "binary"],
)
def test_an_edit_is_noticed_until_the_module_is_reloaded(load, edited):
    module = load(PLAIN.encode())
    with open(module.__file__, "w") as file:
        file.write(edited)
    with pytest.raises(text.NoSource):
        text.definition_of(module.f)
    with open(module.__file__, "w") as file:
        file.write(PLAIN.replace("+ 1", "+ 1000"))
    function = importlib.reload(module).f
    assert result_of(function, text.definition_of(function)) == 1000


def test_an_assert_that_pytest_has_rewritten():
    def rewritten(x):
        assert x > 0

    with pytest.raises(text.NoSource, match="not what Python compiled"):
        text.definition_of(rewritten)


def test_only_the_warnings_of_the_second_reading_are_hidden(load, monkeypatch):
    with pytest.warns((SyntaxWarning, DeprecationWarning)):
        function = load(b"def f(x):\n    x is 1, '\\d'\n    return x + 1\n").f

    def parse(*args, real=ast.parse):
        other = threading.Thread(target=warnings.warn, args=["from another thread"])
        other.start()
        other.join()
        return real(*args)

    with warnings.catch_warnings(record=True, action="always") as caught, monkeypatch.context() as patch:
        patch.setattr(ast, "parse", parse)
        filters = list(warnings.filters)
        definition = text.definition_of(function)
        assert warnings.filters == filters
    assert result_of(function, definition) == 1
    assert {str(each.message) for each in caught} == {"from another thread"}


def without_source(source):
    scope = {}
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize(
    "body",
    [
        "np.add(a, b, a)",
        "i = np.grid(1)\n    a[i, 0] = -b[i] ** 2 + (a.size < 3) * np.pi",
        "return (a // 2, ~b)",
    ],
)
@pytest.mark.parametrize("head", ["", "import numpy as np\n"])
def test_straight_code_with_no_source_is_read_from_its_bytecode(head, body):
    source = f"{head}def f(a, b):\n    {body}"
    expected = ast.parse(source).body[-1].body
    found = text.definition_of(without_source(source)).body[: len(expected)]
    assert [(ast.unparse(each), each.lineno) for each in found] == [
        (ast.unparse(each), each.lineno) for each in expected
    ]


@pytest.mark.parametrize(
    "source",
    ["def f(a):\n    if a: a[0] = 1", "def f(a): a(x=1)", "def f(a): a[0] += 1", "def f(*a): a[0]()"],
)
def test_other_code_with_no_source_is_not_guessed(source):
    with pytest.raises(text.NoSource, match="no source"):
        text.definition_of(without_source(source))
