"""The manual's commands, as they are written."""

import json
import re
import shutil
import subprocess

import pytest

from tests.prepare import embeddings
from tests.prepare.pytorch import WHEELS
from tests.support.needs import need, need_programs
from tests.support.paths import REPOSITORY


def follow(controller, page, prelude=""):
    shutil.copytree(REPOSITORY / "examples", controller.folder / "examples")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (REPOSITORY / page).read_text(), re.MULTILINE | re.DOTALL))
    options = {"cwd": controller.folder, "env": controller.env, "stdin": subprocess.DEVNULL, "text": True}
    done = subprocess.run(["bash", "-e", "-c", prelude + script], capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert "WARNING" not in done.stderr
    assert not list(controller.home.glob("local/*"))
    return done.stdout


def test_every_example_is_tried_below():
    """But for those that need machines: see test_example_playbooks.py, and for mpi hosts/test_two_nodes.py."""
    examples = ["clusters", "embeddings", "mpi", "pytorch", "queued-gpus", "site", "sweep"]
    assert sorted(path.name for path in (REPOSITORY / "examples").iterdir()) == examples


def test_the_quick_start(controller):
    output = follow(controller, "docs/quick-start.md")
    assert output.count("[rank 1] rank 1 of 2") == 3
    assert "[rank 1] hello from me" in output
    assert "local: enabled" in output


@pytest.mark.long
def test_the_pytorch_example_learns_and_resumes(controller):
    need((WHEELS / "ready").exists(), "python -m tests.prepare pytorch")
    # There is no network here, so the site's own settings name a folder of wheels.
    (controller.folder / "hosts").write_text(f"localhost sky_wheel_dir={WHEELS}")
    controller.env["ANSIBLE_INVENTORY"] = str(controller.folder / "hosts")
    output = follow(controller, "examples/pytorch/README.md")
    epochs = re.findall(r"^\[rank 0\] epoch (\d+): accuracy (\S+)$", output, re.MULTILINE)
    assert [int(epoch) for epoch, _accuracy in epochs] == list(range(1, 21))
    assert output.count("] resuming after epoch 10\n") == 2
    assert float(epochs[-1][1]) > 0.95
    assert list((controller.folder / "trained").rglob("checkpoint.pt"))


@pytest.mark.long
def test_the_sweep_example(controller):
    found = re.findall(
        r"^\[job (\d+)\] \[rank 0\] temperature (\S+): tour of length (\S+)$",
        follow(controller, "examples/sweep/README.md"),
        re.MULTILINE,
    )
    assert [(job, temperature) for job, temperature, _length in found] == [("1", "0.001"), ("2", "0.100")]
    assert all(5 < float(length) < 8 for _job, _temperature, length in found)


@pytest.mark.long
def test_the_embeddings_example_answers_through_its_endpoint(controller):
    need((embeddings.HOME / "ready").exists(), "python -m tests.prepare embeddings")
    need_programs("haproxy", "curl", "openssl")
    # There is no network here, so `serve up` is also told where the wheels and the model are.
    offline = f"--wheel-dir {embeddings.WHEELS} --env HF_HUB_CACHE={embeddings.MODELS} --env HF_HUB_OFFLINE=1"
    prelude = f'skylaunch() {{ [ "$2" != up ] || set -- "$@" {offline}; command skylaunch "$@"; }}\n'
    (reply,) = re.findall(r'^{"object".*', follow(controller, "examples/embeddings/README.md", prelude), re.MULTILINE)
    cat, kitten, rates = (each["embedding"] for each in json.loads(reply)["data"])
    alike, unlike = (sum(a * b for a, b in zip(cat, other, strict=True)) for other in (kitten, rates))
    assert len(cat) == 384
    assert alike > 0.4 > 0.2 > unlike
