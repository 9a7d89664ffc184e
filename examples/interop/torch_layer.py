"""A recurrent layer that is one kernel, trained by PyTorch with no backward pass written for it."""

import math

import torch

from cuda_jit import cuda


@cuda.jit(differentiable=True, promotion="numpy")
def recur(states, inputs, memory, gain):
    """Each thread runs one unit through one sequence."""
    sequence, unit = cuda.blockIdx.x, cuda.threadIdx.x
    keep, state = 1 / (1 + math.exp(-memory[unit])), 0.0
    for time in range(inputs.shape[1]):
        state = keep * state + (1 - keep) * math.tanh(gain[unit] * inputs[sequence, time] + state / 2)
        states[sequence, time, unit] = state


class Leaky(torch.nn.Module):
    def __init__(self, units):
        super().__init__()
        self.memory = torch.nn.Parameter(torch.randn(units))
        self.gain = torch.nn.Parameter(torch.randn(units))

    def forward(self, inputs):
        states = inputs.new_empty(*inputs.shape, len(self.gain))
        recur[len(inputs), len(self.gain)](states, inputs, self.memory, self.gain)
        return states


def in_pytorch(layer, inputs):
    keep, state, states = layer.memory.sigmoid(), 0, []
    for column in inputs.T:
        state = keep * state + (1 - keep) * torch.tanh(layer.gain * column[:, None] + state / 2)
        states.append(state)
    return torch.stack(states, 1)


torch.manual_seed(0)
device = "cpu" if cuda.get_current_device().is_cpu else "cuda"
model = torch.nn.Sequential(Leaky(32), torch.nn.Linear(32, 1), torch.nn.Flatten()).to(device)
optimiser, losses = torch.optim.Adam(model.parameters(), lr=0.03), []
for step in range(80):
    clean = torch.sin(torch.rand(16, 1) * 6 + torch.arange(40) / 8).to(device)
    loss = torch.nn.functional.mse_loss(model(clean + 0.5 * torch.randn_like(clean)), clean)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    losses.append(loss.item())
    if step % 20 == 0:
        print(f"step {step}: loss {losses[-1]:.3f}")
assert losses[-1] < 0.1  # the noise alone has 0.25
layer = model[0]
found, expected = (
    torch.autograd.grad(states.square().mean(), list(layer.parameters()))
    for states in (layer(clean), in_pytorch(layer, clean))
)
torch.testing.assert_close(found, expected)
print("The trained layer's gradients agree with PyTorch's on:", cuda.get_current_device().name)
