"""A 3 x 3 convolution with half the multiplications: Winograd's F(4, 3) down the rows (Lavin and Gray, CVPR 2016).

torch has none for the CPU.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ROWS = 4  # of output, from six of input
_POINTS = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)


def _evaluation(terms: int) -> Tensor:
    """(6, terms): from a polynomial's coefficients to its values at the points and at infinity."""
    return torch.vstack([torch.vander(_POINTS, terms, increasing=True), torch.eye(terms)[-1]])


class Winograd(nn.Module):
    """`conv2d(x, weight, padding=1)`, where the height is a multiple of ROWS."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        kernels = torch.einsum("ph,oihw->poiw", _evaluation(3).float(), weight)
        self.kernels = nn.ParameterList(kernel[:, :, None] for kernel in kernels)
        self.before = nn.Buffer(_evaluation(ROWS + 2).inverse().T.float().contiguous())
        self.after = nn.Buffer(_evaluation(ROWS).T.float().contiguous())

    def forward(self, x: Tensor) -> Tensor:
        count, channels, height, width = x.shape
        tiles = F.pad(x.permute(0, 2, 3, 1).flatten(2), (0, 0, 1, 1)).unfold(1, ROWS + 2, ROWS).mT
        parts = (self.before @ tiles).unflatten(3, (width, channels)).permute(2, 0, 4, 1, 3)
        products = [
            F.conv2d(part, kernel, padding=(0, 1)).permute(0, 2, 3, 1).flatten(2)
            for part, kernel in zip(parts, self.kernels, strict=True)
        ]
        return (self.after @ torch.stack(products, 2)).view(count, height, width, -1).permute(0, 3, 1, 2)
