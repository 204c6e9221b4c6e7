"""SkyPilot itself says what a volume file means."""

import itertools
import json
import os
import subprocess
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.task import volume_file

from tests.prepare import skypilot
from tests.support.needs import need

PLACES = ["k8s", "kubernetes", "k8s/lab", "Kubernetes/arn:aws:eks:us-east-1:1:cluster/lab", None]
SIZES = ["10", "10Gi", "100GB", "2Ti", "1tb", "4096Mi", None]
EXTRAS = [
    {},
    {"use_existing": True, "labels": {"team": "ml", "example.com/release": "3.10"}},
    {"config": {"namespace": "research", "storage_class_name": "fast", "access_mode": "ReadWriteMany"}},
]
FILES = [
    {key: value for key, value in {"name": "data", "type": "k8s-pvc", "infra": place, "size": size}.items() if value}
    | extra
    for place, size, extra in itertools.product(PLACES, SIZES, EXTRAS)
]


def test_a_volume_file_means_what_it_does_to_skypilot_and_so_does_what_skypilot_writes(tmp_path):
    need(skypilot.PYTHON.exists(), "SkyPilot: python -m tests.prepare skypilot")
    subprocess.run(
        [skypilot.PYTHON, "-P", Path(__file__).with_name("volume_oracle.py"), tmp_path / "answer.json"],
        input=json.dumps(FILES).encode(),
        env={"HOME": str(tmp_path), "PATH": os.defpath, "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"},
        check=True,
    )
    answer = json.loads((tmp_path / "answer.json").read_text())
    assert set(answer["schema"]["properties"]) == {key for file in FILES for key in file}
    for file, theirs in zip(FILES, answer["readings"], strict=True):
        ours = volume_file.read(file)
        assert ours.infra == (theirs["cloud"].lower(), theirs["region"], theirs["zone"]), file
        assert ours.size == (theirs["size"] and int(theirs["size"])), file
        assert (ours.name, ours.labels, ours.config) == (theirs["name"], theirs["labels"], theirs["config"]), file
        assert ours.use_existing == bool(theirs["use_existing"]), file
        assert volume_file.read(theirs) == ours
