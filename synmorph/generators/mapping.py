"""StyleGAN2's mapping network, from Z to W. MobileStyleGAN uses its teacher's unchanged."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

W_DIM = 512


class MappingNetwork(nn.Module):
    """Maps Z to W. Its weights have the equalised learning rate's gains already applied."""

    def __init__(self, depth: int = 8) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(W_DIM, W_DIM) for _ in range(depth))

    def forward(self, z: Tensor) -> Tensor:
        x = z * torch.rsqrt(z.square().mean(1, keepdim=True) + 1e-8)
        for layer in self.layers:
            x = F.leaky_relu(layer(x), 0.2) * math.sqrt(2)
        return x
