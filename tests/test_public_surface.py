"""Released names and arguments stay. Run this file to record new ones."""

import ast
import importlib
import inspect
import types
from pathlib import Path

RECORD = Path(__file__).with_name("public_surface.txt")
MODULES = (
    "cuda_driver",
    "cuda_codegen",
    "cuda_codegen.embedding",
    "cuda_codegen.gradients",
    "cuda_codegen.extending",
    "cuda_codegen.language.groups",
    "cuda_dispatch",
    "cuda_jit.cuda",
    "cuda_jit.checking",
    "cuda_jit.compat",
    "cuda_jit.cli",
)
# Programs get instances of these without naming them.
RETURNED = ("cuda_jit.arrays.DeviceRecord", "cuda_jit.kernel.kernel.Kernel")


def is_ours(value):
    return (getattr(value, "__module__", None) or getattr(value, "__name__", "")).startswith("cuda_")


def members(value):
    if isinstance(value, types.ModuleType):
        own = [
            name for name, item in vars(value).items() if inspect.isfunction(item) or inspect.isclass(item)
        ]
        names = getattr(
            value, "__all__", [name for name in own if vars(value)[name].__module__ == value.__name__]
        )
    else:
        names = [name for base in value.__mro__ if is_ours(base) for name in vars(base)]
    return {name: getattr(value, name) for name in names if not name.startswith("_")}


def walk(path, value):
    yield path, value
    if is_ours(value) and (inspect.ismodule(value) or inspect.isclass(value)):
        for name, member in members(value).items():
            if not inspect.isclass(value) or not inspect.isclass(member):
                yield from walk(f"{path}.{name}", member)


def public():
    for name in MODULES:
        yield from walk(name, importlib.import_module(name))
    for path in RETURNED:
        module, _, name = path.rpartition(".")
        yield from walk(name, getattr(importlib.import_module(module), name))


def arguments(value):
    function = value.__init__ if inspect.isclass(value) else value
    return list(inspect.signature(function).parameters.values()) if inspect.isfunction(function) else []


def surface():
    """For each name, its arguments: those that have a position, in order, then `*`, then the others."""
    found = {}
    for path, value in public():
        named = [
            p
            for p in arguments(value)
            if p.name != "self" and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        words = [(p.kind is p.KEYWORD_ONLY, p.name + "?" * (p.default is not p.empty)) for p in named]
        found[path] = [word for late, word in words if not late], [word for late, word in words if late]
    return found


def recorded():
    for line in RECORD.read_text().splitlines():
        before, _, after = line.partition("*")
        path, *positional = before.split()
        yield path, positional, after.split()


def test_no_name_or_argument_has_gone():
    now = surface()
    for path, positional, keywords in recorded():
        assert path in now
        ordered, others = now[path]
        assert [word.rstrip("?") for word in ordered[: len(positional)]] == [
            w.rstrip("?") for w in positional
        ], path
        old, new = set(positional + keywords), set(ordered + others)
        assert all(word in new or f"{word}?" in new for word in old), path
        assert all(word in old or word.endswith("?") for word in new), path


def test_every_name_is_recorded():
    assert set(surface()) == {path for path, _, _ in recorded()}


def test_packages_import_only_public_names_of_each_other():
    """They are released separately, so a private name could vanish under them."""
    modules = {*MODULES, "cuda_codegen.language", "cuda_codegen.language.vectors"}
    allowed = {*modules, *(f"{m}.{n}" for m in modules for n in ("*", *members(importlib.import_module(m))))}
    allowed |= {f"cuda_codegen.language.{name}" for name in ("bf16", "libdevice", "tile")}
    files = list(RECORD.parents[1].glob("packages/*/src/**/*.py"))
    private = []
    for file in files:
        own = file.parts[len(RECORD.parents[1].parts) + 3]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = {f"{getattr(node, 'module', '')}.{each.name}".lstrip(".") for each in node.names}
                private += [n for n in names - allowed if n.startswith("cuda_") and not n.startswith(own)]
    assert files
    assert not private


def test_every_function_and_class_has_a_docstring():
    documented = (
        inspect.isfunction,
        inspect.isclass,
        inspect.ismodule,
        lambda value: isinstance(value, property),
    )
    assert not [
        path
        for path, value in public()
        if any(test(value) for test in documented) and not inspect.getdoc(value)
    ]


if __name__ == "__main__":
    test_no_name_or_argument_has_gone()
    lines = (
        " ".join([path, *first, *["*"] * bool(rest), *rest])
        for path, (first, rest) in sorted(surface().items())
    )
    RECORD.write_text("\n".join(lines) + "\n")
