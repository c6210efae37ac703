import json
from types import SimpleNamespace

import onnx

from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.health.behaviour import ModelsToCheck, check_models
from synmorph.health.check import Check
from synmorph.health.doctor import check_nodes
from synmorph.health.machine import Machine
from synmorph.runtime.executor import Node
from synmorph.toolkit import Models, Toolkit
from synmorph.weights import store


def test_doctor_passes_the_default_models_and_fails_one_fed_the_wrong_scale(cluster, in_process, run, tmp_path):
    model = onnx.load(store.path("sface"))
    del model.graph.input[1:]
    for name, sidecar in (("right", {"mean": 0, "deviation": 1}), ("wrong", {"mean": 0, "deviation": 255})):
        onnx.save(model, tmp_path / f"{name}.onnx")
        (tmp_path / f"{name}.json").write_text(json.dumps(sidecar))
    own = f"{tmp_path}/right.onnx,{tmp_path}/wrong.onnx"
    outcome = run("doctor", "--preset", "demo", "--out", tmp_path / "new", "--recognisers", own, "--json")
    statuses = {check["name"]: check["status"] for check in json.loads(outcome.stdout)["checks"]}
    assert outcome.code == 1 and [name for name in statuses if statuses[name] == "failed"] == [own.split(",")[1]]
    for name in ("versions", "shared storage", "free space", "mobilestylegan", "sface", "dlib", "landmarks pose"):
        assert statuses[name] == "ok"
    assert not (tmp_path / "new").exists()

    settings = ("--preset", "demo", "--set=identities.steering=0", "--set", f"models.recogniser={tmp_path}/wrong.onnx")
    assert "wrong.onnx does not behave" in run("build", tmp_path / "new", *settings).stderr


def test_the_checks_leave_the_models_fit_for_gradients():
    toolkit = Toolkit()
    check_models(toolkit, Models(), ModelsToCheck(recognisers=["sface"], perceptual=["resnet18"]))
    loaded = (toolkit.generator("mobilestylegan"), toolkit.recogniser("sface"), toolkit.load(PERCEPTUAL, "resnet18"))
    assert not any(weights.is_inference() for network in loaded for weights in network.parameters())


def test_a_mirrored_pose_estimator_fails(toolkit, monkeypatch):
    pose_of = toolkit.pose("landmarks")
    monkeypatch.setattr(toolkit, "pose", lambda _: lambda *photo: (pose := pose_of(*photo))._replace(yaw=-pose.yaw))
    checks = check_models(toolkit, Models(), ModelsToCheck(poses=["landmarks"]))
    assert [check.name for check in checks if check.status == "failed"] == ["landmarks pose"]


def test_an_unusable_gpu_is_a_warning_unless_another_nodes_works():
    def statuses(*machines):
        cluster = SimpleNamespace(on_every_node=lambda _: [(Node("id", 8, 2**35, 1), one) for one in machines])
        return {check.name: check for check in check_nodes(cluster)}

    faiss = Check("FAISS", "ok", "")
    old = Machine("old", {"torch": "1"}, [], "The driver is too old", faiss)
    alone, mixed = statuses(old), statuses(old, Machine("new", {"torch": "2"}, ["T4"], None, faiss))
    assert alone["node old"].status == "warning" and "driver is too old" in alone["node old"].detail
    assert [mixed[name].status for name in ("node old", "node new", "versions")] == ["failed", "ok", "failed"]
