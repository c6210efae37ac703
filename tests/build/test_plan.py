"""What a build plans, keeps and refuses. None of this needs a cluster."""

import shutil

import pandas as pd
import pytest

from synmorph import SynmorphError
from synmorph.config.build import load_config
from synmorph.datasets.contents import Contents
from synmorph.io.folder import Folder
from synmorph.pipeline.build import run_build
from synmorph.pipeline.order import stages_of
from synmorph.pipeline.resuming import continued, info_to_resume
from synmorph.runtime.executor import Resource
from tests.conftest import QUICK
from tests.in_process import InProcess, Interrupted

FEW = {"mated.kinds": "ifgs", "controls": 1}


def build_here(executor, location, **settings):
    contents = Contents(Folder(location))
    info = info_to_resume(contents)
    return run_build(executor, contents, info, load_config(None, None if info.config else QUICK, settings, info.config))


def finished(config, imported=False):
    return {stage.name: {stage.settings_hash} for group in stages_of(config, imported) for stage in group}


def test_each_stage_declares_what_it_needs():
    needs = {stage.name: stage.resource for group in stages_of(load_config(), False) for stage in group}
    assert {name for name in needs if needs[name] is Resource.CORE} == {
        "control",
        "morph-ubo",
        "morph-opencv",
        "morph-varied",
    }
    assert {name for name in needs if needs[name] is Resource.GPU} == {"morph-mipgan"}


def test_a_dataset_gains_methods_kinds_and_people():
    stored = load_config(settings={"morphs.methods": "ubo", "mated.kinds": "ifgs"})
    more = {"morphs.methods": "mipgan", "morphs.mipgan.steps": 3, "mated.kinds": "ifgd", "mated.ifgd.count": 1}
    config = continued(stored, load_config(settings=more), finished(stored), False)
    assert (config.morphs.methods, config.mated.kinds) == (("ubo", "mipgan"), ("ifgs", "ifgd"))


@pytest.mark.parametrize(
    ("key", "value", "imported"),
    [
        *((key, 7, False) for key in ("seed", "mated.ifgs.count", "pairs.train", "morphs.mipgan.steps", "controls")),
        ("morphs.balance", False, False),
        ("morphs.caps.mipgan", 2, False),
        ("passport.max_angle", 9, False),
        ("morphs.projection_steps", 2, True),
        ("morphs.projection.size", 200, True),
    ],
)
def test_no_setting_of_finished_work_can_change(key, value, imported):
    stored = load_config()
    with pytest.raises(SynmorphError, match=f"You changed {key} from"):
        continued(stored, load_config(settings={key: value}), finished(stored, imported), imported)


def test_the_settings_of_a_stage_with_no_finished_shard_can_change():
    stored = load_config()
    started = {name: hashes for name, hashes in finished(stored).items() if name != "morph-mipgan"}
    assert continued(stored, load_config(settings={"morphs.mipgan.steps": 1}), started, False).morphs.mipgan.steps == 1


def test_shards_that_disagree_with_the_stored_settings_are_refused():
    stored = load_config()
    with pytest.raises(SynmorphError, match="stage ifgd were made with other settings"):
        continued(stored, stored, finished(stored) | {"ifgd": {"0123"}}, False)


def test_order_and_interruptions_change_nothing_and_no_shard_is_made_twice(toolkit, tmp_path):
    whole = InProcess(toolkit)
    expected = build_here(whole, tmp_path / "whole", **FEW).manifest
    *cut, last = runs = [InProcess(toolkit, backwards=True, stop_after=stop) for stop in (3, 7, None)]
    for executor in cut:
        with pytest.raises(Interrupted):
            build_here(executor, tmp_path / "cut", **FEW)
    pd.testing.assert_frame_equal(build_here(last, tmp_path / "cut").manifest, expected)
    for job in whole.ran:
        if job[0] in ("render_mated", "render_morphs", "render_controls"):
            assert sum(executor.ran[job] for executor in runs) == whole.ran[job]
    assert whole.ran["render_morphs", Resource.CORE] and whole.ran["render_controls", Resource.CORE] == 4

    build_here(again := InProcess(toolkit), tmp_path / "cut")
    assert not again.ran


def test_a_shard_whose_inputs_would_differ_is_refused(toolkit, tiny_dataset, tmp_path):
    copy = shutil.copytree(tiny_dataset, tmp_path / "copy")
    ledger = pd.read_parquet(copy / "shards.parquet")
    ledger.assign(inputs=ledger["inputs"].mask(ledger["stage"] == "morph-ubo", "0123")).to_parquet(
        copy / "shards.parquet"
    )
    with pytest.raises(SynmorphError, match=r"morph-ubo-0000000 .* other images"):
        build_here(InProcess(toolkit), copy)
