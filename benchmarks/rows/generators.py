"""Rendering, alone and with all the work that a stored sample takes."""

import tempfile
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.bench import CONFIG, Bench, Result, in_turns, seconds
from synmorph.arrays import Floats, Image
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.faces.alignment import ARCFACE_TEMPLATE, similarity_transform
from synmorph.faces.face import Face
from synmorph.generators.generator import to_images
from synmorph.generators.stylegan2 import StyleGAN2
from synmorph.identities.inspection import Sample, inspect
from synmorph.io.folder import Folder
from synmorph.recognition.deepface_models import place_weights
from synmorph.recognition.onnx_session import open_session
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen

BATCH = 4


def mobilestylegan(bench: Bench) -> list[Result]:
    theirs, ours = _authors_graph(), bench.toolkit.generator("mobilestylegan")
    latents = np.stack([face.latent for face in bench.faces(BATCH)])
    times = in_turns(lambda: list(map(theirs, latents)), lambda: ours.render(latents, range(BATCH)), 5, BATCH)
    return [Result("MobileStyleGAN, an image", "ms", *times)]


def stylegan2(bench: Bench) -> list[Result]:
    """FFHQ's architecture, with the weights that NVIDIA's code starts from."""
    bench.peer("stylegan2-ada-pytorch")
    from training.networks import Generator

    warnings.filterwarnings("ignore", "conv2d_gradfix")
    theirs = Generator(512, 0, 512, 1024, 3).eval().requires_grad_(False).to(bench.device)
    ours = frozen(StyleGAN2(theirs.state_dict() | {"c_dim": 0, "img_resolution": 1024}), bench.device)
    w = ours.map(np.random.default_rng(0).standard_normal((1, 512)))
    baseline = torch.no_grad()(lambda: to_images(theirs.synthesis(ours.styles(w), force_fp32=True)))
    apart = cv2.absdiff(baseline()[0], ours.render(w, [0])[0]).max()  # the noise starts at a strength of 0
    times = in_turns(baseline, lambda: ours.render(w, [0]), 5)
    return [Result("StyleGAN2, an image", "ms", *times, f"pixels differ by at most {apart} of 255")]


def mated_sample(bench: Bench) -> list[Result]:
    """From the same latents. Ours also hashes each file, syncs it to the disk, and writes the shard's tables."""
    import dlib

    latents, render = np.stack([face.latent for face in bench.faces(BATCH)]), _authors_graph()
    detect, predict = dlib.get_frontal_face_detector(), dlib.shape_predictor(str(store.path("dlib-landmarks")))
    with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
        sface = open_session(place_weights("SFace", store.path("sface"), Path(scratch)), bench.device)

        def baseline() -> None:
            for number, image in enumerate(map(render, latents)):
                face = Face(np.array([(p.x, p.y) for p in predict(image, detect(image)[0]).parts()], float))
                crop = cv2.warpAffine(image, similarity_transform(face.five_points, ARCFACE_TEMPLATE), (112, 112))
                sface.run(None, {"data": cv2.dnn.blobFromImage(crop)})
                cv2.imwrite(f"{scratch}/{number}.png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))

        def ours(info: DatasetInfo) -> None:
            shard = Shard(Folder(scratch), "shard", info)
            for number, sample in enumerate(inspect(bench.toolkit.face_models(CONFIG.models), latents, range(BATCH))):
                assert isinstance(sample, Sample)
                shard.add(
                    ManifestRow(id=str(number), kind="ifgd", identity="", source=""), sample.image, sample.vectors
                )
            shard.commit()

        return [
            Result(name, "ms", *in_turns(baseline, lambda info=info: ours(info), 4, BATCH))
            for name, info in (
                ("A stored mated sample", DatasetInfo()),
                ("The same, with compress=true", DatasetInfo(compressed=True)),
            )
        ]


def _authors_graph() -> Callable[[Floats], Image]:
    """At whichever precision is faster here. Its default, bfloat16, is not always."""
    import openvino

    core = openvino.Core()
    with zipfile.ZipFile(store.path("mobilestylegan")) as wheel:
        graph = core.read_model(*(wheel.read(f"random_face/data/SynthesisNetwork.{end}") for end in ("xml", "bin")))
    hints, zero = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": 1}, np.zeros((1, 512), np.float32)
    both = [core.compile_model(graph, "CPU", hints | extra) for extra in ({}, {"INFERENCE_PRECISION_HINT": "f32"})]
    compiled = min(both, key=lambda model: min(seconds(lambda: model(zero)) for _ in range(2)))
    return lambda w: to_images(torch.from_numpy(compiled(w[None].astype(np.float32), share_outputs=True)[0]))[0]
