"""A launch, and its adjoint, as operators of the graphs that `torch.compile` makes.

An operator takes only tensors and numbers. The rest of a launch travels as text, in which objects have names.
"""

import ast
import contextvars
import dataclasses
import functools
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from cuda_codegen import GradientError
from cuda_dispatch import BFLOAT16, Array, Launcher
from cuda_jit import runtime
from cuda_jit.arguments.staging import leaves
from cuda_jit.arrays import tracing
from cuda_jit.gradients.launches import Launch
from cuda_jit.gradients.mirrors import Mirror
from cuda_jit.gradients.pytorch.autograd import (
    Owner,
    gradients_before,
    has_gradient,
    tensor_of,
    with_no_derivative,
)
from cuda_jit.gradients.recording import Unrecorded, detoured
from cuda_jit.gradients.spans import address_of
from cuda_jit.variants.loaded import Variants

# ("plain", value), ("numpy", tensor), ("object", name), ("tuple", *items) or ("struct", name, *items)
Encoded = tuple[object, ...]
_PROCESS = uuid.uuid4().hex  # in each name, since PyTorch keeps compiled graphs on disk
_FAR_APART = 2**40  # the addresses of the arrays that stand for tensors with no memory
_objects: dict[str, object] = {}  # a graph may run at any later time


def name_of(value: object) -> str:
    name = f"{_PROCESS}.{id(value)}"
    _objects[name] = value
    return name


def _mapped(encoded: Encoded, change: Callable[[str, object], Encoded]) -> Encoded:
    """With `change` applied to each leaf."""
    match encoded:
        case ("tuple" | "struct") as kind, *items:
            return kind, *(_mapped(item, change) if isinstance(item, tuple) else item for item in items)
        case str(kind), value:
            return change(kind, value)
    raise AssertionError(encoded)


def _struct(kind: type, fields: Sequence[object]) -> object:
    """Without its constructor, which has run already."""
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields)
    struct: object = object.__new__(kind)
    assert dataclasses.is_dataclass(kind)
    for field, value in zip(dataclasses.fields(kind), fields, strict=True):
        object.__setattr__(struct, field.name, value)
    return struct


def decoded(encoded: object) -> object:
    match encoded:
        case "tuple", *items:
            return tuple(map(decoded, items))
        case "struct", str(name), *items:
            return _struct(cast(type, _objects[name]), list(map(decoded, items)))
        case "object", str(name):
            return _objects[name]
        case "numpy", Tensor() as tensor:
            return tensor.cpu().numpy()[()]
        case _, value:
            return value
    raise AssertionError(encoded)


class _Launch(NamedTuple):
    """`kernel.method(*configuration)(*args, **keywords)`. With no method, the kernel is a launcher."""

    kernel: Callable[..., None]
    method: str
    configuration: tuple[object, ...]
    args: tuple[object, ...]
    keywords: tuple[tuple[str, object], ...]


def _launch(encoded: Encoded) -> None:
    kernel, method, configuration, args, keywords = cast(_Launch, decoded(encoded))
    launcher = getattr(kernel, method)(*configuration) if method else kernel
    launcher(*args, **dict(keywords))


class _Rehearsal(Unrecorded):
    """Compiles a launch, and notes it in place of running it."""

    def __init__(self, encoded: Encoded) -> None:
        context = contextvars.Context()
        context.run(tracing.tracer.set, self)
        with detoured():
            context.run(_launch, encoded)

    def launch(self, run: tracing.Run, kernel: object, launcher: Launcher, values: tracing.Values) -> None:
        assert isinstance(kernel, Variants)
        self.variants, self.launcher, self.values = kernel, launcher, values


def _example(number: int | torch.SymInt) -> int:
    """A value that it has had, which makes no guard."""
    return number if isinstance(number, int) else int(number.node.hint or 0)


def _stand_in(tensor: Tensor, number: int) -> Array:
    dtype = BFLOAT16 if tensor.dtype is torch.bfloat16 else np.dtype(str(tensor.dtype).removeprefix("torch."))
    strides = [_example(stride) * dtype.itemsize for stride in tensor.stride()]
    device = runtime.launch_context().device.id
    return Array((number + 1) * _FAR_APART, list(map(_example, tensor.shape)), strides, dtype, device)


class _Operands(NamedTuple):
    """`text` is the encoded launch, with the places of these in place of their values."""

    text: str
    written: list[Tensor]
    read: list[Tensor]
    integers: list[int]

    @classmethod
    def of(cls, encoded: Encoded) -> "tuple[_Operands, bool]":
        """Also whether the kernel is differentiable."""
        tensors: list[Tensor] = []

        def rehearsed(kind: str, value: object) -> Encoded:
            if kind == "numpy":
                assert isinstance(value, Tensor)
                model = _stand_in(value, 0)
                return "plain", np.ones(model.shape, model.dtype)[()]
            if isinstance(value, Tensor):
                tensors.append(value)
                return kind, _stand_in(value, len(tensors) - 1)
            if isinstance(value, torch.SymFloat):
                return kind, float(value)
            return kind, _example(value) if isinstance(value, torch.SymInt) else value

        rehearsal = _Rehearsal(_mapped(encoded, rehearsed))
        program = rehearsal.variants.program
        pairs = zip(program.parameters, leaves(rehearsal.values), strict=False)
        writes = {address_of(value) // _FAR_APART - 1 for each, value in pairs if each.get("written")}
        numbers, operands = itertools.count(), cls("", [], [], [])

        def placed(kind: str, value: object) -> Encoded:
            if isinstance(value, Tensor):
                if program.sizes:  # then what it writes may depend on them, so each value needs its own graph
                    list(map(int, value.shape))
                name = "written" if kind == "plain" and next(numbers) in writes else "read"
            elif isinstance(value, torch.SymInt) and not program.sizes:
                name = "integers"
            elif isinstance(value, torch.SymFloat | float):
                return "float", float(value).hex()
            else:
                return kind, int(value) if isinstance(value, torch.SymInt) else value
            listed = getattr(operands, name)
            place = next((place for place, each in enumerate(listed) if each is value), len(listed))
            listed[place : place + 1] = [value]
            return "operand", (kind, name, place)

        text = repr(_mapped(encoded, placed))
        return operands._replace(text=text), rehearsal.variants.source.options.differentiable

    def encoded(self) -> Encoded:
        def filled(kind: str, value: object) -> Encoded:
            match kind, value:
                case "float", str():
                    return "plain", float.fromhex(value)
                case "operand", (str(original), str(name), int(place)):
                    return original, getattr(self, name)[place]
            return kind, value

        return _mapped(_parsed(self.text), filled)


_parsed = functools.lru_cache(1024)(ast.literal_eval)


@torch.library.custom_op("cuda_jit::launch", mutates_args=["written"])
def _launch_op(text: str, written: list[Tensor], read: list[Tensor], integers: list[int]) -> None:
    _launch(_Operands(text, written, read, integers).encoded())


@torch.library.custom_op("cuda_jit::adjoint", mutates_args=[])
def _adjoint_op(
    text: str,
    written: list[Tensor],
    read: list[Tensor],
    integers: list[int],
    after: list[Tensor],
    wanted: list[bool],
) -> list[Tensor]:
    """`written` have their values before the launch. Gives the gradients that are wanted."""
    tensors = [each.contiguous().view_as(each) for each in (*written, *read)]  # each is an object of its own
    rehearsal = _Rehearsal(
        _Operands(text, tensors[: len(written)], tensors[len(written) :], integers).encoded()
    )
    step = Launch(rehearsal.variants, rehearsal.launcher, rehearsal.values)
    step.lent = {hull: Mirror(hull, [], hull.first) for hull in step.hulls.values()}
    owners = [
        Owner.of(each, [name for name, array in step.arrays.items() if tensor_of(array) is each])
        for each in tensors
    ]
    given = [gradient if has_gradient(each) else None for each, gradient in zip(written, after, strict=True)]
    found = gradients_before(step, owners, [*given, *[None] * len(read)], wanted)

    def new_tensor(owner: Owner, gradient: Tensor | None) -> Tensor:
        """An operator cannot return one of its inputs."""
        if gradient is None:
            return owner.new().zero_()
        return owner.new().copy_(gradient) if any(gradient is each for each in after) else gradient

    rows = zip(owners, found, wanted, strict=True)
    return [new_tensor(owner, gradient) for owner, gradient, is_wanted in rows if is_wanted]


@_adjoint_op.register_fake
def _(
    text: str,
    written: list[Tensor],
    read: list[Tensor],
    integers: list[int],
    after: list[Tensor],
    wanted: list[bool],
) -> list[Tensor]:
    return [each.new_empty(each.shape) for each in itertools.compress([*written, *read], wanted)]


class _OutOfPlace(torch.autograd.Function):
    """Gives the written tensors' new values. The compiler makes that an update in place where it can."""

    @staticmethod
    def forward(ctx: FunctionCtx, operands: _Operands, *tensors: Tensor) -> tuple[Tensor, ...]:
        results = [
            each.clone(memory_format=torch.contiguous_format) for each in tensors[: len(operands.written)]
        ]
        _launch_op(operands.text, results, list(tensors[len(results) :]), operands.integers)
        vars(ctx)["launch"] = operands.text, len(results), operands.integers
        ctx.save_for_backward(*tensors)
        return tuple(results)

    @staticmethod
    @with_no_derivative
    def backward(ctx: torch.autograd.function.BackwardCFunction, *after: Tensor) -> tuple[Tensor | None, ...]:
        (text, count, integers), saved = vars(ctx)["launch"], list(ctx.saved_tensors)
        wanted = list(ctx.needs_input_grad[1:])
        found = iter(_adjoint_op(text, saved[:count], saved[count:], integers, list(after), wanted))
        return None, *(next(found) if is_wanted else None for is_wanted in wanted)


def _refuse_overlaps(written: Sequence[Tensor], read: Sequence[Tensor]) -> None:
    bases = [id(each if each._base is None else each._base) for each in (*written, *read)]
    if any(bases.count(base) > 1 for base in bases[: len(written)]):
        raise GradientError(
            "Under torch.compile, a differentiable kernel cannot write a tensor that shares memory with "
            "another argument\nFix: pass a copy, or launch it outside the compiled function"
        )


def launch_in_graph(encoded: Encoded) -> None:
    """Dynamo does not look inside this. The compiler's later stages call it with tensors of their own."""
    operands, is_differentiable = _Operands.of(encoded)
    written, read = operands.written, operands.read
    if (
        is_differentiable
        and torch.is_grad_enabled()
        and any(each.requires_grad for each in (*written, *read))
    ):
        _refuse_overlaps(written, read)
        results = _OutOfPlace.apply(operands, *(each.clone() for each in written), *read)
        for tensor, result in zip(written, results, strict=True):
            tensor.copy_(result)
    else:
        with torch.no_grad():
            _launch_op(*operands)
