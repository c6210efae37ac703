"""$KUBERAY names a checkout of KubeRay, whose own schemas judge the manifests."""

import importlib.metadata
import json
import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from synmorph.actors.cluster import GPU_WORK_LABEL

ROOT = Path(__file__).parents[2]
KUBERAY = os.environ.get("KUBERAY")
HADOLINT = shutil.which("hadolint", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
CLUSTER_SPECS = {"ray-cluster": None, "ray-job": "rayClusterSpec", "ray-service": "rayClusterConfig"}


def manifest(name):
    return yaml.safe_load((ROOT / "cluster" / "kuberay" / f"{name}.yaml").read_text())


def closed(schema):
    """Kubernetes drops unknown keys, so a plain check would let a typo through."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.skipif(not KUBERAY, reason="needs a KubeRay checkout in $KUBERAY")
@pytest.mark.parametrize("name", CLUSTER_SPECS)
def test_kuberays_schema_passes_it_and_catches_a_typo(name):
    document = manifest(name)
    file = Path(KUBERAY, f"ray-operator/config/crd/bases/ray.io_{document['kind'].lower()}s.yaml")
    versions = yaml.load(file.read_text(), yaml.CSafeLoader)["spec"]["versions"]
    [schema] = [
        one["schema"]["openAPIV3Schema"] for one in versions if document["apiVersion"] == f"ray.io/{one['name']}"
    ]
    validator = jsonschema.Draft4Validator(closed(schema))
    validator.validate(document)
    assert not validator.is_valid(json.loads(json.dumps(document).replace("maxReplicas", "maxReplica")))


@pytest.mark.parametrize(("name", "key"), CLUSTER_SPECS.items())
def test_it_autoscales_with_a_token_on_the_pinned_ray_and_not_as_root(name, key):
    spec = manifest(name)["spec"][key] if key else manifest(name)["spec"]
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["enableInTreeAutoscaling"]
    assert spec["rayVersion"] == importlib.metadata.version("ray")
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        assert group["template"]["spec"]["securityContext"]["runAsNonRoot"]


def test_the_embedded_serve_config_loads():
    from ray.serve import Application
    from ray.serve.schema import ServeDeploySchema

    config = ServeDeploySchema.model_validate(yaml.safe_load(manifest("ray-service")["spec"]["serveConfigV2"]))
    [app] = config.applications
    arguments = app.args | {"models": ["shipped:single", "shipped:differential"]}  # its own are on the cluster's volume
    assert isinstance(pkgutil.resolve_name(app.import_path)(arguments), Application)


def test_the_cloud_config_passes_rays_schema_and_asks_for_a_token():
    config = yaml.safe_load((ROOT / "cluster" / "aws.yaml").read_text())
    schema = importlib.metadata.distribution("ray").locate_file("ray/autoscaler/ray-schema.json")
    jsonschema.validate(config, json.loads(schema.read_text()))
    assert "--env RAY_AUTH_MODE=token" in config["docker"]["run_options"]


def test_cloud_nodes_log_in_to_the_registry_and_pass_their_gpus_to_the_container():
    config = yaml.safe_load((ROOT / "cluster" / "aws.yaml").read_text())
    registry = config["docker"]["image"].partition("/")[0]
    assert any("docker login" in line and line.endswith(registry) for line in config["initialization_commands"])
    assert "--env NVIDIA_VISIBLE_DEVICES=all" in config["docker"]["run_options"]


def test_every_cluster_for_builds_keeps_its_gpu_group_for_gpu_work():
    groups = [yaml.safe_load((ROOT / "cluster" / "aws.yaml").read_text())["available_node_types"]]
    for spec in (manifest("ray-cluster")["spec"], manifest("ray-job")["spec"]["rayClusterSpec"]):
        groups.append({group["groupName"]: group for group in spec["workerGroupSpecs"]})
    for named in groups:
        assert named["gpu"]["labels"] == {GPU_WORK_LABEL: "true"} and "labels" not in named["cpu"]


@pytest.mark.skipif(not HADOLINT, reason="needs hadolint")
def test_the_dockerfile_passes_hadolint():
    result = subprocess.run([HADOLINT, ROOT / "docker" / "Dockerfile"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
