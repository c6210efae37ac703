import json

import onnx

from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.health.behaviour import ModelsToCheck, check_models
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

    settings = ("--preset", "demo", "--set", f"models.recogniser={tmp_path}/wrong.onnx")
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
