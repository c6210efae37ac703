"""Requests are admitted by the memory that they need. `benchmarks/service_memory.py` measures the result."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import PIL.Image
import pytest
from requests import get, post

from synmorph.faces.acquisition import WORKING_PIXELS
from synmorph.faces.photo import MAX_PIXELS
from synmorph.serve.engines import ScoreRequest
from synmorph.serve.memory import MB, MORPHING, SCORING, SMALL_WORK, estimate_cost
from synmorph.serve.settings import Service
from tests.waiting import eventually


def blank(side, kind="PNG"):
    PIL.Image.new("L", (side, side)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_the_cost_follows_the_pixels_and_the_largest_jpegs_fit(photos):
    largest, service = blank(int(MAX_PIXELS**0.5), "JPEG").ljust(16 * MB, b"\0"), Service()
    for working in (SCORING, MORPHING):
        assert estimate_cost(photos[:2], WORKING_PIXELS, working) < SMALL_WORK
        assert 0.5 < estimate_cost([largest] * 2, WORKING_PIXELS, working) / (service.work_megabytes * MB) <= 1
    assert estimate_cost([b"junk"], WORKING_PIXELS, SCORING) < 100


def test_large_photos_take_turns_and_small_ones_pass_them(start_app, jobs, small_photos):
    large = blank(2500)
    settings = {"work_megabytes": 1.05 * estimate_cost([large], WORKING_PIXELS, SCORING) / MB, "score.timeout_s": 600}
    url = start_app(settings, gates={ScoreRequest: (gate := threading.Event())})

    def score(photo):
        return post(f"{url}/v1/score", files={"image": photo})

    with ThreadPoolExecutor(12) as clients:
        try:
            sent = [clients.submit(score, large) for _ in range(10)]
            # One is at work and eight wait, so the last is refused.
            eventually(lambda: any(one.done() for one in sent))
            small = clients.submit(score, small_photos[0])
            eventually(lambda: len(jobs) >= 2)
            assert [job.request.image for job in jobs] == [large, small_photos[0]]
        finally:
            gate.set()
    assert sorted(one.result().status_code for one in sent) == [422] * 9 + [503]
    assert small.result().status_code == 200
    assert "synmorph_work_bytes 0.0" in get(f"{url}/metrics").text


@pytest.mark.parametrize(("path", "fields"), [("score", ["image"]), ("preview", ["image"]), ("morph", ["a", "b"])])
def test_a_photo_that_cannot_fit_is_refused_undecoded(start_app, jobs, path, fields):
    answer = post(f"{start_app({'work_megabytes': 100})}/v1/{path}", files=dict.fromkeys(fields, blank(4000)))
    assert (answer.status_code, "MB of memory" in answer.json()["detail"], jobs) == (413, True, [])
