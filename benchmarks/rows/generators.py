"""These rows time rendering, alone and with all the work that a stored sample takes."""

import copy
import statistics
import tempfile
import time
import warnings
import zipfile
from collections.abc import Callable
from itertools import count, product
from pathlib import Path
from typing import Any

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
from synmorph.identities.base import GENDERS, Candidate
from synmorph.identities.inspection import Sample, inspect
from synmorph.identities.mated import render_mated
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.recognition.deepface_models import place_weights
from synmorph.recognition.onnx_session import open_session
from synmorph.toolkit import Toolkit
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen

BATCH = 4
PEOPLE = 6


def mobilestylegan(bench: Bench) -> list[Result]:
    theirs, ours = _authors_graph(), bench.toolkit.generator("mobilestylegan")
    latents = np.stack([face.latent for face in bench.faces(BATCH)])
    times = in_turns(lambda: list(map(theirs, latents)), lambda: ours.render(latents, range(BATCH)), 5, BATCH)
    return [Result("MobileStyleGAN, an image", "ms", *times)]


def stylegan2(bench: Bench) -> list[Result]:
    """Time FFHQ's architecture, with the weights that NVIDIA's code starts from."""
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
    """Time a whole sample from the same latents. Ours also hashes and syncs each file, and writes the tables."""
    latents, render = np.stack([face.latent for face in bench.faces(BATCH)]), _authors_graph()
    crop_and_save = _stock_crop_and_save()
    with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
        sface = open_session(place_weights("SFace", store.path("sface"), Path(scratch)), bench.device)

        def baseline() -> None:
            for number, image in enumerate(map(render, latents)):
                sface.run(None, {"data": cv2.dnn.blobFromImage(crop_and_save(image, f"{scratch}/{number}.png"))})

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


def sample_beside_a_gpu(bench: Bench) -> list[Result]:
    """Measure the processor time that a stored mated sample takes outside the generator and the recogniser.

    The default mix of kinds is made for a few people, with its rejected attempts and its share of gate images. The two
    networks run once, and their results are then played back. A copy of each image stands for its way from the GPU.
    """
    toolkit = Toolkit(bench.device)  # the playback changes its models
    models, rows, subjects = toolkit.face_models(CONFIG.models), CONFIG.base_sampler.row, []
    candidates = (Candidate(gender, number) for number in count() for gender in GENDERS)
    while len(subjects) < PEOPLE:
        latents = CONFIG.base_sampler.examples(models, [candidate := next(candidates)])
        if isinstance(base := inspect(models, latents, [candidate.number], CONFIG.passport)[0], Sample):
            subjects.append(Subject.of(rows(candidate), base.vectors))
    models.generator.render = _played_back(models.generator.render)
    models.recogniser.embed = _played_back(models.recogniser.embed)

    def milliseconds_for_each() -> float:
        with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
            info, stored, started = DatasetInfo(), 0, time.process_time()
            for subject, kind in product(subjects, CONFIG.mated.kinds):
                shard = Shard(Folder(scratch), f"{kind}-{subject.row.identity}", info)
                render_mated(toolkit, shard, CONFIG.mated_sampler(kind), subject)
                stored += len(shard.rows)
            return 1000 * (time.process_time() - started) / stored

    ours = statistics.median([milliseconds_for_each() for _ in range(4)][1:])
    faces, crop_and_save, started = bench.faces(BATCH), _stock_crop_and_save(), time.process_time()
    for face in faces:
        crop_and_save(face.image, f"{bench.work}/stock.png")
    baseline = 1000 * (time.process_time() - started) / BATCH
    return [Result("A stored mated sample, outside the networks", "ms", baseline, ours, "processor time")]


def _played_back(network: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that runs the network only on inputs that it has not seen, and gives copies of its results."""
    results: dict[bytes, Any] = {}

    def play(*inputs: Any) -> Any:
        key = b"".join(np.asarray(one).tobytes() for one in inputs)
        if key not in results:
            results[key] = network(*inputs)
        return copy.deepcopy(results[key])

    return play


def _stock_crop_and_save() -> Callable[[Image, str], Image]:
    """Return a function that saves an image with OpenCV, and crops the face that dlib's detector finds in it."""
    import dlib

    detect, predict = dlib.get_frontal_face_detector(), dlib.shape_predictor(str(store.path("dlib-landmarks")))

    def crop_and_save(image: Image, path: str) -> Image:
        face = Face(np.array([(p.x, p.y) for p in predict(image, detect(image)[0]).parts()], float))
        cv2.imwrite(path, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        return cv2.warpAffine(image, similarity_transform(face.five_points, ARCFACE_TEMPLATE), (112, 112))

    return crop_and_save


def _authors_graph() -> Callable[[Floats], Image]:
    """Compile MobileStyleGAN's published graph at the faster precision, which is not always its default, bfloat16."""
    import openvino

    core = openvino.Core()
    with zipfile.ZipFile(store.path("mobilestylegan")) as wheel:
        graph = core.read_model(*(wheel.read(f"random_face/data/SynthesisNetwork.{end}") for end in ("xml", "bin")))
    hints, zero = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": 1}, np.zeros((1, 512), np.float32)
    both = [core.compile_model(graph, "CPU", hints | extra) for extra in ({}, {"INFERENCE_PRECISION_HINT": "f32"})]
    compiled = min(both, key=lambda model: min(seconds(lambda: model(zero)) for _ in range(2)))
    return lambda w: to_images(torch.from_numpy(compiled(w[None].astype(np.float32), share_outputs=True)[0]))[0]
