import random
import re

import pytest
import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.task import reader, volume_file
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.infra import Infra
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.volume_file import WantedVolume

from tests.support.paths import REPOSITORY

TEXT = """name: checkpoints
type: k8s-pvc
infra: k8s/arn:aws:eks:us-east-1:1:cluster/lab
size: 1.5Ti
labels: {team: ml, release: 3.10}
config:
  namespace: research
  access_mode: ReadWriteMany
  storage_class_name:
"""


def wanted(origin):
    infra = Infra("kubernetes", "arn:aws:eks:us-east-1:1:cluster/lab")
    config = {"namespace": "research", "access_mode": "ReadWriteMany"}
    return WantedVolume("checkpoints", infra, 1536, {"team": "ml", "release": "3.10"}, False, config, origin)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_as_editors_save_it(tmp_path, encoding, newline):
    (path := tmp_path / "volume.yaml").write_text(TEXT, encoding=encoding, newline=newline)
    assert volume_file.read(str(path)) == wanted(str(path))


def test_text_a_mapping_a_name_and_overrides():
    assert volume_file.read(TEXT) == wanted("sky_volume")
    assert volume_file.read("data") == WantedVolume("data")
    assert volume_file.read({"name": "data", "type": "gcp-disk"}).infra == Infra("gcp")
    written_by_skypilot = {"name": "a", "type": "k8s-pvc", "infra": None, "cloud": "Kubernetes", "region": "lab"}
    assert volume_file.read(written_by_skypilot).infra == Infra("kubernetes", "lab")
    changed = volume_file.read(TEXT, {"size": ("2TB", "--size"), "name": ("", "--name")})
    assert (changed.name, changed.size, changed.locate("size")) == ("checkpoints", 2048, "--size")
    unset = {"size": (None, "--size")}
    assert volume_file.read("data", unset).locate("size") == "--size"
    assert volume_file.read({"name": "data", "type": "gcp-disk"}, unset).locate("size") == "sky_volume: size"


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("name: a\nsise: 5", "sky_volume, line 2: sise: unknown key. Did you mean 'size'?"),
        ("name: a\nrun: ls", "The keys of a volume file are: name, type"),
        ("size: 5\n", "the volume has no name"),
        ("name: ' '\n", "line 1: name: it is empty"),
        ("name: a\nsize: 0", "line 2: size must be a size above 0"),
        ("name: a\nsize: 1,5TB", "line 2: size must be a size above 0"),
        ("name: a\ntype: k8s-hostpath", "k8s-hostpath is not supported. Use k8s-pvc"),
        ("name: a\ntype: ebs", "line 2: type must be one of aws-ebs, gcp-disk, k8s-pvc"),
        ("name: a\ntype: k8s-pvc\ninfra: aws", "k8s-pvc is a volume on kubernetes, and the place is on aws"),
        ("name: a\nconfig: fast", "line 2: config must be a mapping"),
        ("name: a\n---\nname: b", "several YAML documents"),
        ("absent.yaml", "absent.yaml"),
    ],
)
def test_a_slip_is_named(given, complaint):
    with pytest.raises(InputError, match=re.escape(complaint)):
        volume_file.read(given)


def test_any_value_under_any_key_is_read_or_refused_cleanly():
    rng, read = random.Random(20), 0
    odd = [None, "", " ", 0, -1, 1.5, True, [], ["a"], {}, {"a": {"b": []}}, "a\0b", "*", "aws//", "9" * 400]
    for _round in range(600):
        given = yaml.safe_load(TEXT)
        given |= {rng.choice([*given, "use_existing", "cloud", "zone"]): rng.choice(odd)}
        try:
            assert volume_file.read(given).name
            read += 1
        except InputError as error:
            assert str(error).startswith("sky_volume")
    assert 100 < read < 500


def test_the_manuals_examples_are_valid():
    examples = re.findall(r"```yaml\n(# (\w+).*?)```", (REPOSITORY / "docs/storage.md").read_text(), re.DOTALL)
    assert {kind for _text, kind in examples} == {"volume", "task"}
    for text, kind in examples:
        assert volume_file.read(text).size if kind == "volume" else reader.read_text(text, "example").unsupported == ()


@pytest.mark.parametrize(("mode", "section"), [("MOUNT", "mount"), ("MOUNT_CACHED", "mount_cached")])
@pytest.mark.parametrize("read_only", [True, False])
def test_a_bucket_mount_may_be_read_only(mode, section, read_only):
    mount = {"source": "s3://data", "mode": mode, "config": {section: {"read_only": read_only}}}
    file = reader.read_mapping({"file_mounts": {"/data": mount}}, "task")
    assert (file.tasks[0].buckets[0].read_only, file.unsupported) == (read_only, ())
