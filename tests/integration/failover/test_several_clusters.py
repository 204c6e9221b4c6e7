"""`down`, `stop` and `status` with names and patterns."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, overview, selection
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import (
    CONTROLLERS,
    JOBS_CONTROLLER,
    Purpose,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import controller

from tests.support.clouds import both_clouds


@pytest.fixture
def clouds(tmp_path):
    with both_clouds(tmp_path) as both:
        yield both


def make(clouds, *names, infra="gcp", **more):
    for name in names:
        clouds.caller(cluster=name, infra=infra, **more).ensure_machines()


def picked(clouds, **given):
    return [request.cluster.name for request in clouds.caller(**given)(selection.clusters)]


def end(caller, operation=ending.tear_down):
    return selection.end_each(caller.env, caller(selection.clusters), operation)


def states(clouds):
    return sorted((each["name"], each["status"]) for each in clouds.caller()(overview.status))


def test_fault_31_a_pattern_takes_only_the_owners_own_matches(clouds):
    make(clouds, "run1", "run[1]", "Run3", JOBS_CONTROLLER)
    make(clouds, "run2", infra="aws")
    make(clouds, "run4", owner="bob")
    managed = clouds.caller(cluster="run5", infra="gcp")
    managed.request = replace(managed.request, purpose=Purpose("job", "run5"))
    managed.ensure_machines()

    assert set(CONTROLLERS) == {controller.LOCAL_NAME, controller.REMOTE_NAME}
    assert picked(clouds, all_clusters=True) == ["Run3", "run1", "run2", "run[1]"]
    assert picked(clouds, matching="run?") == ["run1", "run2"]
    assert picked(clouds, matching="run?", infra="aws") == ["run2"]
    assert picked(clouds, matching="run?", owner="bob") == ["run4"]
    assert picked(clouds, matching="run[1]") == ["run[1]"]
    assert picked(clouds, matching="run5,run1,run[12],run1") == ["run5", "run1", "run2"]
    assert picked(clouds, cluster="run*") == ["run*"]
    for both in ({"cluster": "run1", "matching": "*"}, {"matching": "run1", "all_clusters": True}):
        with pytest.raises(InputError, match="Nothing was changed"):
            picked(clouds, **both)

    before = states(clouds)
    assert [each.changed for each in end(clouds.caller(matching="run?", check_mode=True))] == [True, True]
    assert end(nothing := clouds.caller(matching="x*")) == []
    assert "no cluster that matches 'x*'" in nothing.heard[-1]
    assert states(clouds) == before
    end(caller := clouds.caller(matching="run?"))
    assert [(each["name"], each["status"]) for each in caller.result["clusters"]] == [
        ("run1", "ABSENT"),
        ("run2", "ABSENT"),
    ]
    assert states(clouds) == [each for each in before if each[0] not in ("run1", "run2")]


def test_a_failure_stops_no_other_and_all_failures_are_named(clouds):
    make(clouds, "one", "two")
    with pytest.raises(SkyError, match=r"(?s)2 of 3 clusters failed.\nlost: .*\ngone: "):
        end(clouds.caller(matching="lost,one,gone"), ending.stop)
    (caller := clouds.caller(matching="one,two"))(overview.status)
    _header, stopped, running, details = caller.heard[-1].splitlines()
    assert ("STOPPED" in stopped, "disks" in stopped, "$0.10" in stopped, "$0.10" in running) == (
        True,
        True,
        False,
        True,
    )
    assert details.startswith("  at ")


def test_fault_07_what_could_not_be_listed_is_not_reported_as_ended(clouds):
    make(clouds, "seen")
    make(clouds, "unseen", infra="aws")
    caller = clouds.caller(all_clusters=True)
    environ = {name: value for name, value in caller.request.environ.items() if name not in clouds.aws.environment}
    caller = type(caller)(caller.request.given, environ)
    with pytest.raises(SkyError, match=r"may still be billing\.\naws: There are no credentials"):
        end(caller)
    assert states(clouds) == [("unseen", "UP")]


def test_twins_are_both_taken(clouds):
    make(clouds, "twin")
    make(clouds, "twin", infra="aws", home="other", providers="aws")
    assert len(end(clouds.caller(matching="tw*"), ending.stop)) == 2
    assert states(clouds) == [("twin", "STOPPED")] * 2
