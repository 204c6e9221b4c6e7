"""The quiet callback on the oldest and the newest ansible-core, whose results have different attributes."""

import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import last_lines
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.following import JobFailedError

from tests.integration.terminal.support import playbook_at_a_terminal, run
from tests.integration.versions.test_ansible_versions import controller  # noqa: F401


def test_the_error_of_a_sweep_names_every_job_and_repeats_no_output(controller):  # noqa: F811
    error = JobFailedError([(last_lines.added(f"Job {job} failed.", "oops"), f"{job}.log") for job in (1, 2)])
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"fail": {"msg": str(error)}, "name": "Try"}]}
    (controller.folder / "sweep.yml").write_text(yaml.safe_dump([play]))
    shown = "\n".join(playbook_at_a_terminal(controller, "sweep.yml", "a=1", 2))
    assert error.brief == "Job 1 failed.\nThe whole log is in 1.log\nJob 2 failed.\nThe whole log is in 2.log"
    assert shown == f"Error: localhost: Try: {error.brief}"


def test_the_users_own_tasks_are_heard_and_a_pipe_and_awx_get_ansibles_output(controller):  # noqa: F811
    (controller.folder / "own.yml").write_text(
        "- hosts: localhost\n  gather_facts: false\n  tasks:\n"
        "  - {debug: {msg: 'seen {{ item }}'}, loop: [1, 2]}\n"
        "  - {debug: {msg: hidden}, no_log: true}\n"
        "  - {skylaunch.cluster.sky_cluster_info: {cluster: none}, vars: {sky_odd: 1}}\n"
        "  - {name: Try, fail: {msg: broken}}\n"
    )
    quiet = playbook_at_a_terminal(controller, "own.yml", "a=1", 2)
    assert (quiet[:2], quiet[-1]) == (["seen 1", "seen 2"], "Error: localhost: Try: broken")
    assert (
        "sky_odd is not a variable" in "".join(quiet) and "msg: hidden" not in "".join(quiet) and "hidden" not in quiet
    )
    assert "PLAY RECAP" in "".join(
        playbook_at_a_terminal(controller, "own.yml", "a=1", 2, AWX_PRIVATE_DATA_DIR="/runner")
    )
    assert "PLAY RECAP" in run(controller, controller.programs / "ansible-playbook", "own.yml", status=2).stdout
