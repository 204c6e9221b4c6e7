"""Variables that were meant for us, and would be ignored."""

from tests.integration.verbs.plays import instances, local_names, play, task


def importing(playbook, **variables):
    return [{"import_playbook": f"skylaunch.cluster.{playbook}", "vars": variables}]


def test_fault_38_a_misspelt_variable_of_an_import_or_an_inventory_is_refused(controller):
    error = controller.run(importing("launch", sky_tasks="t.yaml", sky_max_hour=2), "--check", fails=True).result[
        "error"
    ]
    assert "sky_tasks is not a variable of skylaunch.cluster. Did you mean 'sky_task'?" in error
    assert "Did you mean 'sky_max_hours'?" in error

    controller.inventory = controller.folder / "hosts"
    controller.inventory.write_text("[all:vars]\nsky_use_spots=true\n")
    run = controller.run("launch", "--check", sky_run="true", sky_infra="local", fails=True)
    assert "Did you mean 'sky_use_spot'?" in run.result["error"]


def test_fault_38_a_variable_without_its_prefix_is_refused_unless_the_playbook_is_the_users(controller):
    given = {"sky_run": "true", "sky_infra": "local"}
    error = controller.run("launch", "--check", "-e", "use_spot=true gpu=T4", **given, fails=True).result["error"]
    assert "Did you mean 'sky_use_spot'?" in error
    assert "Did you mean 'sky_gpus'?" in error
    plays = importing("launch", **given, sky_cluster="{{ cluster }}")
    output = " ".join(controller.run(plays, "--check", "-e", "use_spot=true cluster=mine").output.split())
    assert "Did you mean 'sky_use_spot'? It is ignored." in output
    assert "sky_cluster" not in output


def test_fault_38_the_example_says_what_it_is_and_never_runs_beside_an_unknown_variable(controller):
    assert "this is the bundled example" in controller.run("launch", "--check").output
    assert (
        "sky_training is not a variable"
        in controller.run(importing("launch", sky_training="t"), "--check", fails=True).output
    )


def test_fault_38_modules_report_slips_and_leave_the_users_own_variables_alone(controller):
    printed = play(
        controller,
        {
            "make": instances({"register": "sky_jobs"}, infra="local"),
            "own": task("sky_cluster_info", {"vars": {"sky_clusters": "{{ ['a', 'b'] }}"}}),
            "slip": instances({"vars": {"sky_idle_minute": 5}}, name="new", infra="local"),
            "other word": instances({"vars": {"sky_name": "mine"}}, state="absent"),
        },
    )
    assert (printed["own"].outcome, "sky_jobs" in printed["own"]) == ("ok", False)
    assert "Did you mean 'sky_idle_minutes'?" in printed["slip"]
    assert "Did you mean 'sky_cluster'?" in printed["other word"]
    assert local_names(controller) == ["sky"]
