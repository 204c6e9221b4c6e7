"""A limit that would skip one of our plays is refused, with one that would not."""

import shlex

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.plugin_utils import limit

from tests.support.ansible import Controller
from tests.support.paths import REPOSITORY

OWN = {"all": ["web1", "web2", "db1"], "web": ["web1", "web2"], "db": ["db1"]}
NODES = {"x-head": ["sky_nodes", "sky_head"], "x-worker1": ["sky_nodes", "sky_workers"]}


def check(monkeypatch, groups, pattern):
    monkeypatch.setattr(limit, "given", lambda: pattern)
    limit.require_controller(groups, "launch")
    limit.require_nodes(groups, NODES)


@pytest.mark.parametrize("explicit", [[], ["localhost"], ["127.0.0.1"]], ids=["implicit", "explicit", "address"])
@pytest.mark.parametrize(
    "pattern",
    ["web", "web:db", "web[0]", "~^db", "localhost,web", "localhost,sky_head", "sky_nodes,db", "all:&web",
     "localhost,all,!sky_workers", "!localhost,!db", "localhost,x-head"],
)  # fmt: skip
def test_the_advice_is_accepted_and_keeps_the_users_choice(monkeypatch, pattern, explicit):
    groups = {**OWN, "all": OWN["all"] + explicit}
    with pytest.raises(InputError, match="leaves out") as refusal:
        check(monkeypatch, groups, pattern)
    advice = shlex.split(str(refusal.value).rpartition("Use --limit ")[2])[0]
    check(monkeypatch, groups, advice)
    assert {*limit.admitted(groups, advice)} == {"localhost", *limit.admitted(groups, pattern)}


@pytest.mark.parametrize("pattern", ["all,localhost", "localhost,x-*", "web,127.0.0.1,sky_head,sky_workers"])
def test_other_limits_that_admit_both_are_accepted(monkeypatch, pattern):
    check(monkeypatch, OWN, pattern)
    assert "localhost" in limit.admitted(OWN)


def test_a_limit_is_read_from_its_file(monkeypatch, tmp_path):
    (tmp_path / "retry").write_text("web2\n")
    with pytest.raises(InputError, match=r"Use --limit web2,localhost,sky_nodes$"):
        check(monkeypatch, OWN, f"@{tmp_path}/retry")


@pytest.mark.parametrize(
    ("verb", "inventory", "pattern", "advice"),
    [
        ("launch", "web,", "web", "web,localhost,sky_nodes"),
        ("launch", None, "localhost", "localhost,sky_nodes"),
        ("down", "web,", "all", "all,localhost"),
        ("status", None, "web", "web,localhost"),
    ],
)
def test_a_playbook_fails_before_anything_is_created(tmp_path, verb, inventory, pattern, advice):
    controller = Controller(tmp_path, inventory=inventory)
    run = controller.run(verb, "--limit", pattern, sky_infra="local", sky_run="true", fails=True)
    assert f"Use --limit {advice}" in run.output
    assert not list(controller.home.glob("local/*/*"))


def test_an_inclusion_that_is_left_out_does_not_mind_the_limit(tmp_path):
    launch = {"import_playbook": "skylaunch.cluster.launch"}
    own = {"hosts": "web", "gather_facts": False, "tasks": [{"debug": {"msg": "their own play"}}]}
    plays = [{**launch, "tags": ["ml"]}, {**launch, "when": False}, own]
    run = Controller(tmp_path, inventory="web,").run(plays, "--limit", "web", "--skip-tags", "ml")
    assert "their own play" in run.output and not run.result


def test_every_playbook_begins_with_the_guard():
    for path in (REPOSITORY / "playbooks").glob("*.yml"):
        guard = f"lookup('skylaunch.cluster.controller', '{path.stem}')"
        text = path.read_text()
        if "import_playbook: plays/launch.yml" in text:
            assert f"__sky_verb: {path.stem}" in text
            text = (path.parent / "plays/launch.yml").read_text().replace("__sky_verb)", f"'{path.stem}')")
        assert guard in text, path
