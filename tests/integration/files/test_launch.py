"""Whole launches, by the playbooks."""

from pathlib import Path
from unittest.mock import ANY

from ansible_collections.skylaunch.cluster.plugins.module_utils.node.rclone import MARK_FILE
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.fakes.s3 import KEYS, S3
from tests.support.ansible import Controller
from tests.support.containers import Registry, install_podman
from tests.support.needs import need_programs
from tests.support.trees import files_holding, read_tree, write_tree

SENDING = "skylaunch.cluster.files : Send the files"
SECRET_KEY = KEYS["AWS_SECRET_ACCESS_KEY"]


def test_fault_28_a_job_in_a_private_image_reads_a_copy_and_writes_to_a_mount(bed, tmp_path):
    need_programs("rclone", "rsync")
    machine = bed.boot()
    inventory = bed.inventory(tmp_path / "hosts.yml", {"hosts": [machine]})
    controller = Controller(tmp_path / "controller", variables=bed.variables, inventory=inventory)
    controller.variables.update(sky_cluster="files", sky_infra="inventory/hosts")
    write_tree(controller.folder, {"work/requirements.txt": "one\n"})
    with S3(bed.gateway_ip) as s3, Registry(tmp_path, bed.gateway_ip) as registry:
        install_podman(machine, registry)
        s3.put("data", {"set/numbers": "42"})
        secrets = {**KEYS, **registry.login}
        controller.env.update(secrets, AWS_ENDPOINT_URL=s3.url, AWS_EC2_METADATA_DISABLED="true")
        controller.variables["sky_providers"] = "inventory"
        task = {
            "resources": {"image_id": f"docker:{registry.image}"},
            "config": {"docker": {"run_options": ["--env OPTION=given"]}},
            "workdir": "work",
            "envs": {"AWS_EC2_METADATA_DISABLED": "true"},
            "secrets": dict.fromkeys(secrets),
            "file_mounts": {"/data": "s3://data/set", "/checkpoints": {"name": "checkpoints"}},
            "setup": "cat requirements.txt >> /installed",
            "run": "echo $IMAGE_VARIABLE $OPTION $(cat /data/numbers /installed) > /checkpoints/model; echo 1 > result",
        }
        try:
            first = controller.run("launch", "-vvvv", sky_task=task)
            assert s3.objects("checkpoints") == {"model": "from-the-image given 42one\n", MARK_FILE: ANY}
            assert "installed rclone" in first.output
            assert any("rclone mount" in line for line in machine.processes())
            seen = first.output + "\n".join(machine.processes())
            for secret in (SECRET_KEY, "s3cret pass"):
                assert secret not in seen
                assert files_holding(secret, controller.folder) == []

            assert SENDING in first.changed_tasks
            assert controller.run("launch", sky_task=task).changed_tasks == ["skylaunch.cluster.job : Run the job"]
            task["config"]["docker"]["run_options"] = ["--env OPTION=other"]
            write_tree(controller.folder, {"work/new.py": ""})
            assert ": ~/sky_workdir/new.py" in controller.run("launch", "--diff", sky_task=task).output
            assert s3.objects("checkpoints") == {"model": "from-the-image other 42one\n", MARK_FILE: ANY}

            fetched = controller.run("download", sky_paths="result")
            assert [Path(path).read_text() for path in fetched.result["downloaded"]] == ["1\n"]
        finally:
            controller.run("down")
        assert list(s3.objects("checkpoints")) == [MARK_FILE, "model"]
        assert not any("rclone" in line for line in machine.processes())


def test_fault_14_the_log_of_a_detached_job_outlives_its_cluster(s3, tmp_path):
    s3.put("logs", {})
    variables = {"sky_cluster": "files", "sky_providers": "local", "sky_log_bucket": "s3://logs/team"}
    controller = Controller(tmp_path, env={**KEYS, **s3.address}, variables=variables)
    task = {"num_nodes": 2, "run": 'echo "rank $SKYPILOT_NODE_RANK has ${AWS_SECRET_ACCESS_KEY:-no key}"'}
    try:
        controller.run("launch", sky_task=task)
        controller.run("download")
        downloaded = read_tree(tmp_path / "sky_downloads/files")
        assert downloaded["rank-1/job-1/rank-1.log"] == "rank 1 has no key\n"
        assert "rank 1 has" in downloaded["rank-0/job-1/run.log"]

        controller.run("exec", sky_run="echo the last words", sky_detach=True, sky_down=True)
        wait_for(lambda: not any(controller.home.glob("local/**/node-*")), "the cluster to end itself", 240)
    finally:
        controller.run("down")
    logs = {key.partition("-job-")[2]: text for key, text in s3.objects("logs").items() if key.startswith("team/")}
    assert logs["1/rank-1.log"] == "rank 1 has no key\n"
    assert "the last words" in logs["2/run.log"]
    assert files_holding(SECRET_KEY, tmp_path) == []
