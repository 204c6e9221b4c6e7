"""A `docker:` image through a real Apptainer, from a real registry that wants a password."""

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import jobs

from tests.integration.slurm.support import User, left_on, log_of, until
from tests.support.ansible import Controller
from tests.support.command import skylaunch
from tests.support.containers import Registry

NODES = 1
WITH_APPTAINER = True
ODD = "$(two)\n'lines'"


def test_setup_and_jobs_share_the_image_and_see_the_workdir_the_home_and_their_gpu(slurm, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "note").write_text("sent\n")
    slurm.ask("sh", "-c", "echo shared > ~/data", user="ada")
    slurm.submit("bo", "--gres=gpu:1")
    user = User(slurm, tmp_path / "user", infra="slurm")
    with Registry(tmp_path, slurm.bed.gateway_ip) as registry:
        task = {
            "resources": {"image_id": f"docker:{registry.image}", "accelerators": "H100:1"},
            "workdir": str(tmp_path / "project"),
            "secrets": registry.login,
            "envs": {"ODD": ODD},
            "setup": "sudo mkdir /opt/tool && echo installed > /opt/tool/state",
            "run": "echo $IMAGE_VARIABLE $(id -u) $PWD $(cat note /opt/tool/state /home/ada/data) "
            '$CUDA_VISIBLE_DEVICES "$ODD"',
        }
        log = log_of(user.launch(task=task)).replace("[rank 0] ", "")
    assert f"from-the-image 0 /root/sky_workdir sent installed shared 1 {ODD}\n" in log
    assert not slurm.nodes[0].path("/opt/tool").exists()
    elsewhere = Controller(tmp_path, {**slurm.environment(), "USER": "ada"})
    assert skylaunch(elsewhere, "ssh", "train", "cat /opt/tool/state; exit 3", status=3).out == "installed\n"

    user.execute("sleep 4321", detach=True)
    until(lambda: "sleep 4321" in slurm.nodes[0].processes())
    user.ask(jobs.cancel_jobs)
    until(lambda: "sleep 4321" not in slurm.nodes[0].processes())
    user.down()
    assert not left_on(slurm)
