"""SER-FIQ (Terhörst et al., CVPR 2020): a face image is good if dropout changes its embedding little."""

from collections.abc import Sequence

import torch
from torch.nn import functional as F

from synmorph.arrays import Floats, Image
from synmorph.recognition import sface
from synmorph.runtime.devices import ONEDNN

PASSES = 100


class SerFiq:
    """Scores are raw, 2 sigmoid(-mean distance): the authors' rescaling fits their ArcFace alone."""

    def __init__(self, device: str = "cpu") -> None:
        self.network = sface.load(device)
        self.crop, self.fingerprint = self.network.crop, self.network.fingerprint
        # The same masks for every image, so that a score depends on nothing else.
        keep = 1 - self.network.dropout
        draws = torch.rand(1, PASSES, 1, self.network.weight.shape[1], generator=torch.Generator().manual_seed(0))
        self.masks = ((draws < keep) / keep).permute(0, 3, 1, 2).to(device)

    @torch.inference_mode()
    def score(self, crops: Sequence[Image]) -> Floats:
        weight, scores = self.network.weight[:, :, None, None], []
        for features in self.network.features(self.network.batch(crops)):
            passes = F.conv2d(self.masks * features[:, None, None], weight, self.network.bias, dilation=ONEDNN)
            scores.append(2 * torch.sigmoid(-F.pdist(F.normalize(passes[0, :, :, 0].T)).mean()))
        return torch.stack(scores).cpu().numpy()
