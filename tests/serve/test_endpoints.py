import io
import subprocess
import sys
import threading

import numpy as np
import PIL.Image
import pytest
from requests import ReadTimeout, get, post

from synmorph.api.morphing import morph
from synmorph.detectors.model import read_model_info
from synmorph.errors import FailureToAcquire
from synmorph.faces.photo import read_photo
from synmorph.io.png import SourceType, encode_png, marked_source_type
from synmorph.serve.engines import Abandoned, Job, MorphRequest, ScoreRequest
from tests.serve.files import tiff
from tests.waiting import eventually

BLANK = encode_png(np.full((200, 200, 3), 128, np.uint8), None)


def test_a_morph_is_the_one_from_python_and_is_marked(start_app, photos):
    answer = post(f"{start_app()}/v1/morph", {"alpha": 0.3, "method": "opencv"}, files={"a": photos[0], "b": photos[1]})
    assert answer.headers["content-type"] == "image/png"
    assert np.array_equal(read_photo(answer.content), morph(*photos[:2], method="opencv", alpha=0.3))
    assert marked_source_type(answer.content) == SourceType.COMPOSITE


def test_alpha_moves_the_morph_from_one_parent_to_the_other(start_app, photos):
    url, parents = f"{start_app()}/v1/morph", {"a": photos[0], "b": photos[1]}
    answers = [post(url, {"alpha": alpha, "distances": True}, files=parents) for alpha in (0, 0.5, 1)]
    to_a, to_b = ([float(answer.headers[f"x-distance-{parent}"]) for answer in answers] for parent in "ab")
    assert to_a[0] < 0.02 < to_a[1] < to_a[2]
    assert to_b[2] < 0.02 < to_b[1] < to_b[0]


def test_the_probe_chooses_the_detector(start_app, photos):
    url = start_app()
    offer = get(f"{url}/v1/info").json()
    alone = post(f"{url}/v1/score", files={"image": photos[0]}).json()
    assert alone.keys() == {"score", "is_morph", "verdict", "reason", "threshold", "model"}
    assert alone["model"] == offer["single_image"]
    assert post(f"{url}/v1/score", files={"image": photos[0], "probe": ("", b"")}).json() == alone
    same, other = (post(f"{url}/v1/score", files={"image": photos[0], "probe": photos[n]}).json() for n in (0, 2))
    assert same["model"] == offer["differential"]
    assert (same["is_morph"], other["is_morph"]) == (False, True)
    assert (same["verdict"], other["verdict"]) == ("bona fide", "different person")
    assert post(f"{url}/v1/score", {"threshold": 0}, files={"image": photos[0]}).json()["verdict"] == "morph"


def test_each_page_is_judged_and_the_riskiest_answers(start_app, small_photos):
    url, files = f"{start_app()}/v1/score", {"probe": small_photos[0]}
    answer = post(url, files=files | {"image": tiff(small_photos[0], BLANK, small_photos[2])}).json()
    assert (answer["page"], answer["verdict"]) == (3, "different person")
    assert [page.get("verdict") for page in answer["pages"]] == ["bona fide", None, "different person"]
    assert "(page 2): no face" in answer["pages"][1]["error"]
    unjudged = post(url, files=files | {"image": tiff(small_photos[0], BLANK)})
    assert (unjudged.status_code, len(unjudged.json()["pages"])) == (422, 2)
    assert "at most 16" in post(url, files={"image": tiff(*[BLANK] * 17)}).json()["detail"]
    assert "2 pages" in post(url, files={"image": small_photos[0], "probe": tiff(*small_photos[:2])}).json()["detail"]


def test_files_that_people_bring_are_scored(start_app, shared_data):
    url = f"{start_app()}/v1/score"
    plain, *others = (
        post(url, files={"image": (shared_data / "ordinary" / name).read_bytes()}).json()["score"]
        for name in ("plain.jpg", "IMG_0001.HEIC", "scan.pdf", "00123")
    )
    assert others == pytest.approx([plain] * 3, abs=0.05)


def test_the_info_and_the_docs_give_the_models_own_error_rates(start_app, models):
    url, shipped = start_app({"models": ["shipped:single", models[1]]}), read_model_info("shipped:single")
    info, docs = get(f"{url}/v1/info").json(), get(f"{url}/openapi.json").json()["info"]["description"]
    assert info["error_rates"][shipped.name] == list(shipped.error_rates) != []
    assert "not been measured" in info["error_rates"][info["differential"]][0]
    assert "no proof" in docs and shipped.error_rates[0] in docs
    assert [info["method_info"][name]["slow"] for name in ("ubo", "latent")] == [False, True]
    assert all(method["summary"] for method in info["method_info"].values())


def test_what_the_service_lacks_is_explained(start_app, photos, models):
    url = start_app({"models": models[:1], "morphs": False})
    answer = post(f"{url}/v1/score", files={"image": photos[0], "probe": photos[1]})
    assert answer.status_code == 409
    assert "no differential detector. Start it with `--model shipped:differential" in answer.json()["detail"]
    assert "--no-morph" in post(f"{url}/v1/morph", files={"a": photos[0], "b": photos[1]}).json()["detail"]


def test_bad_photos_and_fields_are_named(start_app, photos):
    url = start_app()
    PIL.Image.new("1", (9000, 9000)).save(huge := io.BytesIO(), "PNG")
    both = {"a": photos[0], "b": photos[1]}
    for path, fields, files, reason in [
        ("score", {}, {"image": BLANK}, "The image: no face"),
        ("score", {}, {"image": ("<script>.png", b"text")}, "The image: not an image"),
        ("score", {}, {"image": photos[0][:9000]}, "damaged"),
        ("score", {}, {"image": huge.getvalue()}, "64 megapixels"),
        ("score", {}, {"image": photos[0], "probe": b""}, "The probe: not an image"),
        ("score", {}, {"image": photos[0], "prob": photos[1]}, "prob: Extra"),
        ("score", {"image": "me.png"}, {"probe": photos[0]}, "image: Send a file"),
        ("morph", {}, {"a": photos[0], "b": BLANK}, "The second photo: no face"),
        ("morph", {}, {"a": photos[0]}, "b: Field required"),
        ("morph", {"alpha": "nan"}, both, "alpha"),
        ("morph", {"alpha": 1.5}, both, "alpha"),
        ("morph", {"method": "magic"}, both, "Choose from ubo"),
    ]:
        answer = post(f"{url}/v1/{path}", fields, files=files)
        assert (answer.status_code, reason in answer.json()["detail"]) == (422, True), answer.text


def test_one_bad_image_never_fails_its_batch(engines, photos):
    good = [ScoreRequest(photos[0]), ScoreRequest(photos[1], photos[0]), ScoreRequest(photos[2])]
    requests = [good[0], ScoreRequest(BLANK), good[1], ScoreRequest(photos[0], b"junk"), good[2]]
    [first], [blank], [second], junk, [third] = engines["score"].answer(list(map(Job, requests)))
    assert isinstance(blank, FailureToAcquire) and isinstance(junk, FailureToAcquire)
    alone = [engines["score"].answer([Job(request)])[0][0].score for request in good]
    assert [first.score, second.score, third.score] == pytest.approx(alone, abs=1e-5)


def test_a_failure_late_in_a_batch_stays_with_its_request(engines, photos):
    good, unchecked = MorphRequest(*photos[:2], "ubo", 0.5), MorphRequest(*photos[:2], "ubo", None)
    failure, file = engines["morph"].answer([Job(unchecked), Job(good)])
    assert isinstance(failure, TypeError)
    assert file == engines["morph"].answer([Job(good)])[0]


def test_abandoned_work_that_has_not_begun_is_not_done(engines, photos):
    for lane, request in (("score", ScoreRequest(photos[0])), ("morph", MorphRequest(*photos[:2], "ubo", 0.5))):
        (left := Job(request)).abandoned.set()
        skipped, done = engines[lane].answer([left, Job(request)])
        assert isinstance(skipped, Abandoned) and not isinstance(done, Exception)


def test_a_client_that_leaves_frees_its_place(start_app, jobs):
    url = start_app({"generate.queue": 1}, gates={MorphRequest: threading.Event()})
    for count in (1, 2):
        with pytest.raises(ReadTimeout):
            post(f"{url}/v1/morph", {"method": "mipgan"}, files={"a": b"junk", "b": b"junk"}, timeout=(60, 0.5))
        eventually(lambda count=count: f'path="/v1/morph",status="499"}} {count}.0' in get(f"{url}/metrics").text)
    assert all(job.abandoned.is_set() for job in jobs)


def test_a_generative_morph_is_marked_as_generated(start_app, photos):
    answer = post(f"{start_app()}/v1/morph", {"method": "latent"}, files={"a": photos[0], "b": photos[1]})
    assert marked_source_type(answer.content) == SourceType.GENERATED


def test_metrics_count_answers_under_fixed_labels(start_app, photos):
    url = start_app()
    for photo in (photos[0], BLANK, BLANK):
        post(f"{url}/v1/score", files={"image": photo})
    get(f"{url}/someone")
    metrics = get(f"{url}/metrics").text
    assert 'synmorph_requests_total{path="/v1/score",status="422"} 2.0' in metrics
    assert 'synmorph_request_seconds_count{path="/v1/score"} 1.0' in metrics
    assert "someone" not in metrics


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(start_app, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{start_app(api_key='key')}/openapi.json"]
    options = ["-H", "Authorization: Bearer key", "--checks", checks, "--max-examples=50", "--seed=0"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 7" in result.stdout
