"""The check's playbook calls the modules itself, and must not drift from the roles that a launch runs."""

import yaml

from tests.support.paths import REPOSITORY


def test_a_check_has_the_tasks_of_the_launchs_roles():
    [play] = yaml.safe_load((REPOSITORY / "playbooks/plays/preview.yml").read_text())
    files = [REPOSITORY / "roles" / role / "tasks/main.yml" for role in ("request", "plan", "instances", "job")]
    texts = [file.read_text().replace("{{ request_verb }}", "launch") for file in files]
    assert play["tasks"][0]["block"] == [task for text in texts for task in yaml.safe_load(text)]
