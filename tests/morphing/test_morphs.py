from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import synmorph
from synmorph.config.build import Config, load_config
from synmorph.faces.acquisition import acquire
from synmorph.faces.face import Face, FaceImage
from synmorph.morphing.losses import LossNetworks
from synmorph.morphing.method import ParentPair
from synmorph.morphing.methods import mipgan, ubo
from synmorph.morphing.ms_ssim import ms_ssim
from synmorph.morphing.warp import IN_PLACE, Mesh, Window, ring
from synmorph.recognition.protocol import distance
from tests.conftest import neutral_latents

landmark_methods = pytest.mark.parametrize("method", ["ubo", "opencv"])


@pytest.fixture(scope="module")
def men(toolkit, portraits):
    latents = neutral_latents(toolkit, [("male", 0), ("male", 2)])
    return [
        replace(acquire(toolkit.face_locator, image, ""), latent=w)
        for image, w in zip(portraits[2:], latents, strict=True)
    ]


def distances(toolkit, image, others, name="dlib"):
    judge = toolkit.recogniser(name)
    embeddings = judge.embed([judge.crop(one, toolkit.face_locator.find(one)) for one in (image, *others)])
    return distance(embeddings[:1], embeddings[1:], judge.metric)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.integers(60, 500), st.integers(60, 500))
def test_the_warp_takes_each_landmark_to_its_place(seed, width, height):
    rng = np.random.default_rng(seed)
    lattice = np.stack(np.meshgrid(np.linspace(0.3, 0.7, 4), np.linspace(0.3, 0.7, 17)), -1).reshape(68, 2)
    source = (lattice + rng.uniform(-0.004, 0.004, (68, 2))) * (width, height)
    target = source * rng.uniform(0.95, 1.05) + rng.uniform(-3, 3, 2)
    ys, xs = np.mgrid[:height, :width].astype(np.float32)
    ruler = FaceImage(np.dstack([xs, ys, xs]), Face(source))
    [(warped, _)] = Mesh(target, ring(target), Window(0, 0, width, height)).warp((ruler, IN_PLACE))
    found = cv2.remap(warped, target[None].astype(np.float32), None, cv2.INTER_LINEAR)[0, :, :2]
    assert np.abs(found - source).max() < 0.7


@landmark_methods
def test_a_morph_lies_between_its_parents(toolkit, portraits, method):
    a, b = portraits[2:]
    assert distances(toolkit, synmorph.morph(a, b, method=method), [a, b]).max() < 0.85 * distances(toolkit, a, [b])[0]


@landmark_methods
def test_alpha_0_and_1_and_a_self_morph_give_the_photo_back(portraits, method):
    a, b = portraits[0], portraits[1][:901, 100:]
    for first, second, alpha, expected in ((a, b, 0, a), (a, b, 1, b), (a, a, 0.5, a)):
        assert np.abs(synmorph.morph(first, second, method=method, alpha=alpha).astype(int) - expected).max() <= 1


@landmark_methods
def test_photos_of_unlike_size_and_framing_give_the_same_face(toolkit, portraits, method):
    a, b = portraits[2:]
    small = np.pad(cv2.resize(b, (411, 411), interpolation=cv2.INTER_AREA), ((7, 200), (300, 0), (0, 0)), "edge")
    usual = synmorph.morph(a, b, method=method)
    for first, second in ((a, small), (a[:877, 260:], b), (a, b[:877, 260:]), (a[::3, ::3], b)):
        morph = synmorph.morph(first, second, method=method)
        assert morph.shape == first.shape
        assert distances(toolkit, morph, [usual])[0] < 0.25


@landmark_methods
def test_coinciding_landmarks_leave_no_hole(toolkit, men, method):
    closed = men[0].face.landmarks.copy()
    closed[[65, 66, 67]] = closed[[63, 62, 61]]
    parent = FaceImage(np.full_like(men[0].image, 180), Face(closed))
    [morph] = Config().method(method).morph(toolkit, [ParentPair(parent, replace(parent, face=Face(closed + 9)), 0.5)])
    assert (morph.image == 180).all()


def test_ubo_takes_nothing_from_outside_the_guests_face(toolkit, men):
    host, guest = men
    outline = cv2.convexHull(
        np.rint(np.vstack([guest.face.landmarks, guest.face.landmarks - (0, 120)])).astype(np.int32)
    )
    inside = cv2.dilate(cv2.fillConvexPoly(np.zeros((1024, 1024), np.uint8), outline, 1), np.ones((25, 25)))
    painted = replace(guest, image=np.where(inside[..., None], guest.image, np.uint8([255, 0, 255])))
    usual, other = Config().method("ubo").morph(toolkit, [ParentPair(host, guest, 0.5), ParentPair(host, painted, 0.5)])
    assert np.abs(usual.image.astype(int) - other.image).max() <= 8
    assert np.array_equal(usual.image[:60], host.image[:60]) and usual.background == "a"


@pytest.fixture
def opencv_threads():
    before = cv2.getNumThreads()
    yield cv2.setNumThreads
    cv2.setNumThreads(before)


def test_ubos_masks_are_exact_wherever_they_lie_in_memory(opencv_threads):
    """A worker's OpenCV has one thread, and then takes a path whose rounding depends on its buffers' addresses."""
    region, kept = cv2.circle(np.zeros((231, 237), np.uint8), (110, 120), 90, 1, cv2.FILLED), []
    exact = ndimage.distance_transform_edt(region).astype(np.float32) / ubo.MASK_EYE_DISTANCE
    for attempt in range(16):
        opencv_threads(1 + attempt % 2)
        kept += [np.empty(region.size * 4 + 16 * attempt, np.uint8), depth := ubo._depth(region)]
        assert np.array_equal(depth, exact)


@pytest.mark.parametrize("method", ["ubo", "opencv", "varied"])
def test_a_landmark_morph_is_the_same_alone_and_on_any_number_of_threads(toolkit, men, method, opencv_threads):
    pairs = [ParentPair(*men[::-1], 0.5, seed=1), ParentPair(*men, 0.5, seed=2)]
    opencv_threads(1)
    together = Config().method(method).morph(toolkit, pairs)
    opencv_threads(2)
    assert np.array_equal(together[1].image, Config().method(method).morph(toolkit, pairs[1:])[0].image)


def test_mipgan_comes_nearer_to_both_parents_than_the_mean_latent(toolkit, men):
    config, parents = Config(), [man.image for man in men]
    [start], [end] = (config.method(name).morph(toolkit, [ParentPair(*men, 0.5)]) for name in ("latent", "mipgan"))
    before, after = (distances(toolkit, morph.image, parents, "sface") for morph in (start, end))
    assert after.max() < before.max() and after.mean() < before.mean() - 0.01


def test_mipgans_loss_for_a_pair_does_not_depend_on_its_batch(toolkit, men):
    settings, pairs = Config().morphs.mipgan, [ParentPair(*men, 0.5), ParentPair(*men[::-1], 0.3)]
    networks = LossNetworks.load(toolkit, settings)
    images = networks.recogniser.batch([man.image for man in men]) / 255
    together = mipgan.objective(networks, settings, pairs)(images, None)
    assert mipgan.objective(networks, settings, pairs[1:])(images[1:], None) == pytest.approx(together[1:], abs=1e-4)


def test_projection_finds_the_face_alike_alone_and_in_a_batch(toolkit, men):
    config, photo = (
        load_config(settings={"morphs.projection_steps": 6}),
        acquire(toolkit.face_locator, men[0].image[:950, 90:], ""),
    )
    [alone], together = config.projection.project(toolkit, [photo]), config.projection.project(toolkit, [men[1], photo])
    assert np.array_equal(alone.latent, together[1].latent)
    latents = np.stack([toolkit.directions(config.models).mean, alone.latent])
    start, end = distances(toolkit, photo.image, toolkit.generator("mobilestylegan").render(latents, [0, 0]))
    assert end < start - 0.05


def test_ms_ssim_is_one_for_equal_images_and_falls_with_noise(portraits):
    image = torch.from_numpy(portraits[0][::4, ::4].copy()).permute(2, 0, 1)[None] / 255
    noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0))
    scores = [float(ms_ssim(image, image + level * noise)) for level in (0, 0.03, 0.2)]
    assert scores[0] == pytest.approx(1) and scores[0] > scores[1] > scores[2] > 0.2


def test_the_command_writes_a_marked_png_and_names_what_is_wrong(run, portraits, tmp_path):
    a, b, blank, out = (tmp_path / name for name in ("a.png", "b ü.JPG", "blank.png", "out/m.png"))
    for file, image in ((a, portraits[0]), (b, portraits[1]), (blank, portraits[0] * 0)):
        PIL.Image.fromarray(image[::2, ::2]).save(file)
    assert run("morph", a, b, "-o", out, "--json").json["width"] == 512
    assert b"compositeSynthetic" in PIL.Image.open(out).info["xmp"]
    assert run("morph", a, b, "-o", out, "--method", "latent", "--set", "morphs.projection_steps=1").code == 0
    assert b"trainedAlgorithmicMedia" in PIL.Image.open(out).info["xmp"]
    for arguments, cause in (
        ((a, blank, "-o", out), "blank.png: no face"),
        ((a, b, "-o", a), "one of the inputs"),
        ((a, b, "-o", out, "--alpha", 2), "alpha"),
        ((a, b, "-o", out, "--method", "magic"), "Choose from: ubo"),
    ):
        outcome = run("morph", *arguments)
        assert outcome.code == 1 and cause in outcome.stderr
