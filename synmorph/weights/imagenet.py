"""The input scale of networks that were trained on ImageNet."""

from torch import Tensor

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def standardise(images: Tensor) -> Tensor:
    """Scale (N, 3, H, W) RGB images from 0 to 1 by ImageNet's mean and deviation."""
    return (images - images.new_tensor(MEAN).view(3, 1, 1)) / images.new_tensor(DEVIATION).view(3, 1, 1)
