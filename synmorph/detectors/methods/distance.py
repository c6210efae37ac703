"""The plain face distance between an image and its probe: the baseline that a differential detector must beat."""

from collections.abc import Sequence

from synmorph.arrays import Floats, Image
from synmorph.detectors.detector import Detector, TaskResources, require_probe
from synmorph.faces.face import FaceImage
from synmorph.io.settings import Section
from synmorph.recognition.catalogue import prepare_recogniser, recogniser_models
from synmorph.recognition.protocol import Recogniser, distance
from synmorph.runtime.executor import Resource


class DistanceSettings(Section):
    recogniser: str = "sface"


class Distance(Detector):
    """Its inputs are (N, 2, dimensions): the embeddings of the image and of the probe."""

    Settings = DistanceSettings
    differential = True
    resources = TaskResources(encode=Resource.GPU_SHARE)
    learns = False
    compares_originals = True
    """Whether the inputs are the embeddings of the unchanged images, which a dataset's side tables already hold."""

    @property
    def recogniser(self) -> Recogniser:
        return self.toolkit.recogniser(self.settings.recogniser)

    @property
    def encoding(self) -> str:
        return f"embeddings-{self.recogniser.fingerprint}"

    @property
    def models(self) -> tuple[str, ...]:
        return recogniser_models(self.settings.recogniser)

    def fetch(self) -> None:
        prepare_recogniser(self.settings.recogniser)

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> list[Image]:
        probe = require_probe(probe)
        return [self.recogniser.crop(one.image, one.face) for one in (self.image_to_compare(image, probe), probe)]

    def image_to_compare(self, image: FaceImage, probe: FaceImage) -> FaceImage:
        """Return the face that is compared with the probe. Here it is the image as it is."""
        return image

    def encode(self, prepared: Sequence[list[Image]]) -> Floats:
        return self.recogniser.embed([crop for pair in prepared for crop in pair]).reshape(len(prepared), 2, -1)

    def embed(self, inputs: Floats) -> Floats:
        return distance(inputs[:, :1], inputs[:, 1:], self.recogniser.metric).astype(float).clip(0)

    def decide(self, vectors: Floats) -> Floats:
        return vectors[:, 0] / (1 + vectors[:, 0])
