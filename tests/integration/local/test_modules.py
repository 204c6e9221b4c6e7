"""Modules used alone: in check mode, for real, and once more."""

import json

STEPS = [
    ("sky_instances", {"infra": "local"}, ("after", "UP")),
    ("sky_runtime", {}, ("prepared", "-head: the runtime\n")),
    ("sky_autostop", {"idle_minutes": 45}, ("prepared", "- idle rule: none.\n+ idle rule: the cluster stops")),
    ("sky_instances", {"state": "absent"}, ("after", "ABSENT")),
]


def test_check_mode_foresees_each_change_with_its_diff_and_makes_none(controller):
    tasks, names = [], []
    for number, (module, options, _shown) in enumerate(STEPS):
        for turn, check_mode in enumerate((True, True, False, True, False)):
            names.append(f"step_{number}_{turn}")
            task = {f"skylaunch.cluster.{module}": {"cluster": "alone", **options}}
            tasks.append({**task, "check_mode": check_mode, "register": names[-1]})
    kept = {"content": f"{{{{ [{', '.join(names)}] | to_json }}}}", "dest": str(controller.folder / "results")}
    tasks.append({"ansible.builtin.copy": kept, "diff": False})
    controller.run([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}], "--diff")

    results = json.loads((controller.folder / "results").read_text())
    for number, (module, _options, (part, shown)) in enumerate(STEPS):
        turns = results[5 * number : 5 * number + 5]
        assert [each["changed"] for each in turns] == [True, True, True, False, False], module
        assert turns[0]["diff"] == turns[2]["diff"]
        assert shown in str(turns[2]["diff"][part])
