"""A launch of a `differentiable=True` kernel as an in-place operation of PyTorch's autograd."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.function import FunctionCtx, once_differentiable

from cuda_codegen import GradientError
from cuda_dispatch import Array, Launcher
from cuda_driver import Stream, torch_stream
from cuda_jit.arguments.foreign import Borrowed
from cuda_jit.arguments.staging import leaves
from cuda_jit.arrays import tracing
from cuda_jit.gradients.floats import may_repeat
from cuda_jit.gradients.launches import Launch
from cuda_jit.gradients.mirrors import Mirror
from cuda_jit.gradients.spans import Span, address_of
from cuda_jit.gradients.steps import Backward
from cuda_jit.variants.loaded import Variants

_Backward = TypeVar("_Backward", bound=Callable[..., object])


def tensor_of(value: object) -> Tensor | None:
    """The tensor that a launch was given, if this is its view."""
    tensor = getattr(value, "_tensor", None) if isinstance(value, Borrowed) else None
    return tensor if isinstance(tensor, Tensor) else None


def has_gradient(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


class Owner(NamedTuple):
    """A tensor that autograd knows, without its values. Some of a launch's arrays lie in it."""

    names: frozenset[str]
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, tensor: Tensor, names: Sequence[str]) -> "Owner":
        return cls(
            frozenset(names), tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, tensor.device
        )

    def new(self) -> Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)


def _current_stream(step: Launch, device: torch.device) -> Stream:
    handle = torch_stream(device.index) if device.type == "cuda" else 0
    return step.context.external_stream(handle) if handle else step.context.default_stream


def gradients_before(
    step: Launch, owners: Sequence[Owner], after: Sequence[Tensor | None], wanted: Sequence[bool]
) -> list[Tensor | None]:
    """From the gradient of each owner after the launch, which is None for those that it does not write."""
    stream = _current_stream(step, owners[0].device)
    gradients = list(after)
    is_lent = [gradient is not None for gradient in after]
    place_of = {id(step.arrays[name]): place for place, owner in enumerate(owners) for name in owner.names}
    spare: list[Mirror] = []  # for the constants that share memory, or a pointer, with an owner

    def shadow(array: Array, will_change: bool) -> Array:
        if (place := place_of.get(id(array))) is None:
            spare.append(Mirror.new(Span.of(array), stream, "a gradient"))
            stream.fill(spare[-1].start, 0, spare[-1].size)
            return spare[-1].view(array)
        owner, gradient = owners[place], gradients[place]
        if gradient is None:
            gradient = owner.new().zero_()
        elif is_lent[place] and (
            will_change or gradient.stride() != owner.strides or gradient.is_conj() or gradient.is_neg()
        ):
            gradient, is_lent[place] = owner.new().copy_(gradient), False
        gradients[place] = gradient
        return array._at(address_of(array) - owner.address + gradient.data_ptr())

    varied = frozenset(
        name for owner, is_wanted in zip(owners, wanted, strict=True) if is_wanted for name in owner.names
    )
    useful = step.written & {
        name for owner, each in zip(owners, after, strict=True) if each is not None for name in owner.names
    }
    if step.carries_gradient(varied, useful):
        with step.context.activated():
            step.run(Backward(varied, useful, shadow, stream))
    return [gradient if is_wanted else None for gradient, is_wanted in zip(gradients, wanted, strict=True)]


def _bytes_of(tensor: Tensor, span: Span) -> Tensor:
    """A flat view of a span of the tensor's storage, which shares its version."""
    size = tensor.element_size()
    offset = tensor.storage_offset() + (span.first - tensor.data_ptr()) // size
    return tensor.detach().as_strided((-((span.first - span.end) // size),), (1,), offset)


def with_no_derivative(backward: _Backward) -> _Backward:
    """Makes a gradient of the gradients an error.

    PyTorch's decorator does so only if an incoming gradient has one. But ours also depend on the arguments.
    """
    guarded = once_differentiable(lambda ctx, _, *given: backward(ctx, *given))

    def run(ctx: FunctionCtx, *given: Tensor | None) -> object:
        return guarded(ctx, torch.empty(0, requires_grad=True) if torch.is_grad_enabled() else None, *given)

    return cast(_Backward, run)


class _Call(NamedTuple):
    run: tracing.Run
    step: Launch
    tensors: Mapping[str, Tensor]  # by the name of the parameter
    owners: Sequence[Owner]


class _InPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx: FunctionCtx, call: _Call, *inputs: Tensor) -> tuple[Tensor, ...]:
        step = call.step
        overwritten = {step.hulls[name] for name in step.written}
        needed = {step.hulls[name]: call.tensors[name] for name in sorted(step.needed & call.tensors.keys())}
        saved = [_bytes_of(tensor, hull) for hull, tensor in needed.items()]
        saved = [
            each.clone() if hull in overwritten else each for hull, each in zip(needed, saved, strict=True)
        ]
        step.save(but=needed.keys())
        call.run()
        step.let_go_of(call.tensors.keys())  # or else the tensors and their history would hold each other
        dirty = [place for place, owner in enumerate(call.owners) if owner.names & step.written]
        vars(ctx)["launch"] = step, call.owners, list(needed), dirty
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        ctx.mark_dirty(*(inputs[place] for place in dirty))
        return tuple(inputs[place] for place in dirty)

    @staticmethod
    @with_no_derivative
    def backward(
        ctx: torch.autograd.function.BackwardCFunction, *given: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        step, owners, hulls, dirty = vars(ctx)["launch"]
        saved = [tensor.contiguous() for tensor in ctx.saved_tensors]
        step.lent = {hull: Mirror(hull, [], each.data_ptr()) for hull, each in zip(hulls, saved, strict=True)}
        by_place = dict(zip(dirty, given, strict=True))
        after = [by_place.get(place) for place in range(len(owners))]
        return None, *gradients_before(step, owners, after, ctx.needs_input_grad[1:])


def _inputs(step: Launch, tensors: Mapping[str, Tensor]) -> list[tuple[Tensor, list[str]]]:
    """The tensors that autograd is to know, with the parameters that lie in each.

    That is the base of a view that is broadcast, written, or overlaps one that is written.
    """
    overwritten = {step.hulls[name] for name in step.written}
    found: dict[int, tuple[Tensor, list[str]]] = {}
    writers: dict[Span, Tensor] = {}
    for name, tensor in tensors.items():
        hull, owner, repeats = step.hulls[name], tensor, may_repeat(step.arrays[name])
        is_part = tensor._base is not None and tensor._base.requires_grad == tensor.requires_grad
        if is_part and (hull in overwritten or repeats):
            owner = tensor._base
        elif repeats and tensor.requires_grad:
            raise GradientError(
                f"Items of the argument {name!r} share their memory\nFix: pass its .contiguous()"
            )
        if name in step.written and owner.is_leaf and owner.requires_grad:
            raise RuntimeError(
                "a leaf Variable that requires grad is being used in an in-place operation: "
                f"the kernel writes {name!r}"
            )
        if hull in overwritten and writers.setdefault(hull, owner) is not owner:
            raise GradientError(
                f"The argument {name!r} overlaps another, one of them is written, and autograd does not know "
                "that they share memory\nFix: pass views of one tensor, or a copy"
            )
        found.setdefault(id(owner), (owner, []))[1].append(name)
    return list(found.values())


def launch(run: tracing.Run, kernel: tracing.Launchable, launcher: Launcher, values: tracing.Values) -> None:
    given = [tensor for value in leaves(values) if (tensor := tensor_of(value)) is not None]
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in given):
        raise GradientError("Kernels have no forward-mode derivatives\nFix: use the reverse mode")
    if not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in given)):
        return run()
    assert isinstance(kernel, Variants)
    step = Launch(kernel, launcher, values)
    tensors = {
        name: tensor for name, array in step.arrays.items() if (tensor := tensor_of(array)) is not None
    }
    inputs = _inputs(
        step, {name: each for name, each in tensors.items() if has_gradient(each) and each.numel()}
    )
    owners = [Owner.of(tensor, names) for tensor, names in inputs]
    varied = frozenset(name for tensor, names in inputs if tensor.requires_grad for name in names)
    for name in step.reached_from(varied) & step.written - tensors.keys():
        raise GradientError(
            f"A gradient would flow through the argument {name!r}, which is no tensor\n"
            "Fix: pass a tensor, or launch under torch.no_grad()"
        )
    if not any(owner.names & step.written for owner in owners):
        return run()
    _InPlace.apply(_Call(run, step, tensors, owners), *(tensor for tensor, _ in inputs))
