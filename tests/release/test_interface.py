"""All that a playbook or a program could name in a release is still there. The lists come from the release itself."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.release import releases
from tests.support.ansible import BIN
from tests.support.paths import REPOSITORY

TODAY = REPOSITORY / ".dev" / "ansible_collections" / "skylaunch" / "cluster"
PLUGIN_KINDS = {"module": "modules", "inventory": "inventory", "connection": "connection", "lookup": "lookup"}


def stems(folder, pattern):
    return {path.stem for path in folder.glob(pattern)} - {"__init__"}


def ansible_doc(collection, kind, names):
    command = [BIN / "ansible-doc", "--json", "--type", kind, *(f"skylaunch.cluster.{name}" for name in names)]
    environment = {**os.environ, **releases.only(collection)}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return json.loads(done.stdout)


def option_facts(owner, options):
    """One line for each thing that a caller may rely on."""
    for name, option in (options or {}).items():
        for spelling in (name, *option.get("aliases", ())):
            where = f"{owner} {spelling}"
            yield where
            yield from (f"{where} may be {choice}" for choice in option.get("choices", ()))
            if not option.get("required"):
                yield f"{where} is optional"
            yield from option_facts(where, option.get("suboptions") or option.get("options"))


def return_facts(owner, returned):
    for name, value in (returned or {}).items():
        yield f"{owner}.{name}"
        yield from return_facts(f"{owner}.{name}", value.get("contains"))


def required_options(owner, options):
    return {f"{owner} {name}" for name, option in (options or {}).items() if option.get("required")}


def documented(collection, like):
    """What ansible-doc says in `collection` of the plugins and roles that `like` has; and the required options."""
    facts, required = set(), set()
    for kind, folder in PLUGIN_KINDS.items():
        for name, page in ansible_doc(collection, kind, stems(like / "plugins" / folder, "*.py")).items():
            facts |= {f"{kind} {name}", *option_facts(f"{kind} {name}", page["doc"].get("options"))}
            facts |= set(return_facts(f"{name} returns ", page.get("return")))
            required |= required_options(f"{kind} {name}", page["doc"].get("options"))
    for name, page in ansible_doc(collection, "role", stems(like / "roles", "*")).items():
        for entry in stems(like / "roles" / name.rpartition(".")[2] / "tasks", "*.yml") & set(page["entry_points"]):
            options = page["entry_points"][entry].get("options")
            facts |= {f"role {name} {entry}", *option_facts(f"role {name} {entry}", options)}
            required |= required_options(f"role {name} {entry}", options)
    return facts, required


def test_every_plugin_role_option_and_returned_key_is_still_there(release):
    (promised, was_required), (kept, is_required) = documented(release, release), documented(TODAY, release)
    assert "module skylaunch.cluster.sky_instances state may be stopped" in promised
    assert "role skylaunch.cluster.ray main ray_token" in promised
    assert sorted(promised - kept) == []
    assert sorted(is_required - was_required) == []


@pytest.mark.parametrize("pattern", ["playbooks/*.yml", "roles/*/tasks/*.yml"])
def test_every_playbook_and_entry_point_is_still_there(release, pattern):
    promised = [path.relative_to(release) for path in release.glob(pattern)]
    assert len(promised) > 15
    assert [path for path in promised if not (REPOSITORY / path).is_file()] == []


def test_every_variable_is_still_accepted(release, controller):
    code = "from plugins.module_utils.control.variables import READERS; print(*READERS)"
    listed = subprocess.run([sys.executable, "-c", code], cwd=release, capture_output=True, text=True, check=True)
    unset = {f"sky_{name}": "" for name in listed.stdout.split() if name != "result_file"}
    assert len(unset) > 50
    assert controller.run("status", **unset).result["clusters"] == []
    assert "sky_tasks" in controller.run("status", **unset, sky_tasks="", fails=True).result["error"]


def wire_facts(collection):
    """Each RPC with its message types, and each field with its number, as the .proto files declare them."""
    facts = set()
    for path in collection.glob("plugins/module_utils/**/*.proto"):
        blocks = []
        text = re.sub(r"//.*", "", path.read_text())
        for statement, end in re.findall(r"([^{};]*)([{};])", text):
            words = " ".join(statement.split())
            facts.add((path.name, *blocks, words))
            blocks = [*blocks, words] if end == "{" else blocks[:-1] if end == "}" else blocks
    return facts


def test_every_rpc_and_field_of_the_skylet_is_still_there(release):
    promised = wire_facts(release)
    assert sum(fact[-1].startswith("rpc ") for fact in promised) >= 15
    assert sorted(promised - wire_facts(REPOSITORY)) == []


def template_names(collection):
    listed = yaml.safe_load((collection / "awx" / "vars" / "job_templates.yml").read_text())
    return {template["verb"] for template in listed["skylaunch_job_templates"]}


def test_every_awx_template_is_still_there(release):
    assert len(promised := template_names(release)) > 5
    assert sorted(promised - template_names(REPOSITORY)) == []
