"""Multi-scale structural similarity (Wang, Simoncelli and Bovik, 2003), differentiable."""

import torch
from torch import Tensor
from torch.nn import functional as F

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
WINDOW, SIGMA = 11, 1.5
C1, C2 = 0.01**2, 0.03**2


def ms_ssim(x: Tensor, y: Tensor) -> Tensor:
    """(N,), for (N, C, H, W) images in 0..1 with sides of at least 176."""
    window = torch.softmax(-((torch.arange(WINDOW).to(x) - WINDOW // 2) ** 2) / (2 * SIGMA**2), dim=0)
    similarity = x.new_ones(x.shape[:2])
    for scale, weight in enumerate(SCALE_WEIGHTS):
        moments = _blur(torch.cat([x, y, x * x + y * y, x * y], dim=1), window)
        mean_x, mean_y, squares, product = moments.chunk(4, dim=1)
        means, mean_squares = mean_x * mean_y, mean_x**2 + mean_y**2
        term = (2 * (product - means) + C2) / (squares - mean_squares + C2)
        if scale == len(SCALE_WEIGHTS) - 1:
            term = term * (2 * means + C1) / (mean_squares + C1)
        similarity = similarity * term.mean((2, 3)).clamp(min=1e-6) ** weight
        x, y = F.avg_pool2d(x, 2), F.avg_pool2d(y, 2)
    return similarity.mean(1)


def _blur(x: Tensor, window: Tensor) -> Tensor:
    channels = x.shape[1]
    x = x.contiguous(memory_format=torch.channels_last)
    for shape in ((1, WINDOW), (WINDOW, 1)):
        x = F.conv2d(x, window.reshape(1, 1, *shape).expand(channels, -1, -1, -1), groups=channels)
    return x
