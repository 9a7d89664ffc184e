"""Takes salt-and-pepper noise out of an image, with a 3 x 3 median that each thread sorts in registers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cuda_jit import cuda


@cuda.jit
def median(out, image):
    x, y = cuda.grid(2)
    height, width = image.shape
    if y < height and x < width:
        rows = np.clip(np.arange(y - 1, y + 2), 0, height - 1)
        columns = np.clip(np.arange(x - 1, x + 2), 0, width - 1)
        out[y, x] = np.median(image[rows[:, None], columns])


device = cuda.get_current_device()
side = 512 if device.is_cpu else 2048
y, x = np.mgrid[:side, :side] / side
clean = (128 + 100 * np.sin(20 * x) * np.cos(15 * y)).astype(np.uint8)
chance = np.random.default_rng(0).random(clean.shape)
noisy = np.where(chance < 0.05, 0, np.where(chance > 0.95, 255, clean))
out = cuda.device_array_like(noisy)
median[(side // 32, side // 8), (32, 8)](out, cuda.to_device(noisy))

filtered = out.copy_to_host()
np.testing.assert_array_equal(
    filtered, np.median(sliding_window_view(np.pad(noisy, 1, "edge"), (3, 3)), (2, 3))
)
before, after = (abs(image.astype(int) - clean).mean() for image in (noisy, filtered))
print(f"the mean error fell from {before:.1f} to {after:.2f} grey levels, on: {device.name}")
