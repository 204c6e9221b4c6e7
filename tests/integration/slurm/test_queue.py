"""What comes before a node is set up: offers, refusals, the queue, bursting, and the ways in. No Ray is started."""

import contextlib
import json
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadRequestError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, planning
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.failover import NowhereError
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import bundle
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.channel import ConnectionLostError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import Channel

from tests.fakes.aws.cloud import FakeAws
from tests.fakes.slurm.cluster import add_program
from tests.integration.slurm.support import User, in_background, left_on, until
from tests.support.clouds import write_prices
from tests.support.engine import Caller

# Takes the folder of our code.
ON_THE_LOGIN_NODE = """
import json, os, pathlib, subprocess, sys
sys.path.insert(0, sys.argv[1])
from skylaunch.cluster import identity, model, provider, reconcile, record, teardown
from skylaunch.providers import registry
from skylaunch.task.model import Resources
slurm = registry.load("slurm", provider.Context(pathlib.Path.home() / ".skylaunch", {}, os.environ))
spec = model.Spec(record.Record(identity.ClusterId("ada", "here")), slurm.offers(Resources(), 1)[0])
head = reconcile.ensure_present(slurm, spec).machines[0]
seen = subprocess.run([*slurm.access(head).argv, "env"], capture_output=True, text=True, input="").stdout
teardown.ensure_absent(slurm, spec.key)
print(json.dumps([str(head.place), seen]))
"""


@pytest.fixture
def user(slurm, tmp_path):
    return User(slurm, tmp_path, infra="slurm")


def fill(slurm):
    return slurm.submit("bo", "--nodes=2", "--exclusive", "--time=60")


@contextlib.contextmanager
def wrapped(slurm, command, script):
    add_program(slurm.login, command, f"#!/bin/sh\n{script}\n")
    try:
        yield
    finally:
        slurm.login.path(f"/usr/local/bin/{command}").unlink()


def shown(slurm, job):
    return slurm.ask("scontrol", "--oneliner", "show", "job", job)


@pytest.mark.parametrize(
    ("given", "valid"),
    [
        ({"infra": "slurm/lab/gpu"}, "no partition 'gpu'.* valid ones are: main, short, spare."),
        ({"infra": "slurm/lap"}, "no Slurm cluster 'lap'. The valid ones are: lab."),
        ({"config": {"slurm": {"account": "visoin"}}}, "no account 'visoin'.* valid ones are: physics, vision."),
        ({"config": {"slurm": {"quota": {"queue": "high"}}}}, "no QOS 'high'.* valid ones are: normal, urgent."),
        ({"config": {"slurm": {"reservation": "mine"}}}, "no reservation 'mine'.* valid ones are: none."),
        ({"gpus": "A100:1"}, r"with A100:1.\n  lab/main: 2 node\(s\) with up to 8 CPUs, 32 GiB, H100:4\n"),
        ({"num_nodes": 3}, r"can hold 3 node\(s\).\n  lab/main: 2 node"),
        ({"task": {"resources": {"image_id": "docker:debian:12"}}}, "needs Apptainer"),
    ],
)
def test_what_slurm_does_not_have_is_refused_with_what_it_has(slurm, user, given, valid):
    with pytest.raises(SkyError, match=valid):
        user.caller(**given).ensure_machines()
    assert not slurm.ask("squeue", "--noheader", "--states=all", "--user=ada", "--name=" + user.caller().env.key)


def test_the_gpus_that_are_free_are_counted(slurm, user):
    slurm.submit("bo", "--gres=gpu:h100:3", "--nodelist=n2")
    rows = user.caller().env.provider("slurm").stock()
    counts = {row.node or row.place.zone: (row.accelerator, row.total, row.free) for row in rows}
    assert (counts["main"], counts["n1"], counts["n2"]) == (("H100", 8, 5), ("H100", 4, 4), ("H100", 4, 1))


def test_a_full_cluster_is_left_for_the_cloud_with_no_job_pending(slurm, tmp_path):
    with FakeAws() as aws:
        user = User(slurm, tmp_path, environ=aws.environment, catalog_dir=write_prices(tmp_path / "prices"))
        task = {"resources": {"cpus": 2, "any_of": [{"infra": "aws"}, {"infra": "slurm/lab/main"}]}}
        assert user.caller(task=task)(planning.plan).choices[0].offer.place.provider == "slurm"
        others = fill(slurm)
        cluster = user.caller(task=task).ensure_machines()
        assert (cluster.place.provider, cluster.status) == ("aws", "UP")
        assert "is pending in main (Resources)" in "\n".join(user.heard)
        assert slurm.queue() == [others]
        assert user.down().changed


def test_a_launch_that_may_wait_says_why_spares_slurmctld_outlasts_an_outage_and_starts_when_there_is_room(slurm, user):
    others = fill(slurm)
    with in_background(slurm, user.caller(retry_for="10m").ensure_machines) as launch:
        until(lambda: any("(Resources), and Slurm expects it to start at 20" in line for line in user.heard))
        began, before = time.monotonic(), slurm.calls_by("ada")
        until(lambda: slurm.calls_by("ada") >= before + 6)
        # One squeue is two requests. A slow machine only makes this easier to meet.
        assert slurm.calls_by("ada") - before <= (time.monotonic() - began) / 2 + 2
        with wrapped(slurm, "squeue", "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1"):
            until(lambda: any("keeps its place in the queue" in line for line in user.heard))
        slurm.ask("scancel", others)
        assert launch.result().status == "UP"
    assert slurm.queue("%u %T") == ["ada RUNNING"]


def test_down_ends_a_launch_that_waits_and_no_other_partition_is_tried(slurm, user, tmp_path):
    others = fill(slurm)
    waiting = user.caller(config={"slurm": {"provision_timeout": -1}})
    with in_background(slurm, waiting.ensure_machines) as launch:
        until(lambda: "PENDING" in slurm.queue("%T"))
        assert User(slurm, tmp_path / "second").down().changed
        with pytest.raises(SkyError, match="cancelled while it waited"):
            launch.result()
    assert slurm.queue() == [others]


@pytest.mark.parametrize(
    ("rewritten", "said"), [("--partition=spare", "pending in spare"), ("--comment=site", "submit plugin")]
)
def test_a_job_that_the_site_has_rewritten_is_withdrawn_too(slurm, user, rewritten, said):
    others = fill(slurm)
    with wrapped(slurm, "sbatch", f'exec /usr/bin/sbatch "$@" {rewritten}'), pytest.raises(NowhereError, match=said):
        user.caller(infra="slurm/lab/main").ensure_machines()
    assert slurm.queue() == [others]


def test_an_option_without_its_value_does_not_swallow_the_name_of_the_job(slurm, user):
    with pytest.raises(NowhereError, match="'--mail-user' requires an argument"):
        user.caller(config={"slurm": {"sbatch_options": {"mail-user": True}}}).ensure_machines()
    assert not slurm.queue()


def test_a_launch_through_the_second_of_two_login_nodes_does_not_cancel_itself(slurm, tmp_path):
    text = slurm.ssh_config().read_text()
    (tmp_path / "config").write_text(text + text.replace("Host lab", "Host second"))
    environ = {"SKYLAUNCH_SLURM_CONFIG": str(tmp_path / "config")}
    User(slurm, tmp_path, environ=environ, infra="slurm/second").caller().ensure_machines()
    assert slurm.queue("%T") == ["RUNNING"]
    found = User(slurm, tmp_path / "other", environ=environ).find()
    assert [str(machine.place) for machine in found.machines] == ["slurm/second/main"]


def test_fault_13_down_spares_a_job_of_the_same_account_that_only_has_the_name(slurm, user):
    user.caller().ensure_machines()
    namesake = slurm.submit("ada", f"--job-name={user.caller().env.key}")
    assert user.down().changed
    assert slurm.queue("%i %T") == [f"{namesake} RUNNING"]


def test_settings_and_the_lifetime_reach_slurm_as_text_and_commands_reach_the_node_as_words(slurm, user):
    odd = 'it\'s "$(touch ~/ran)" ; #SBATCH --nodes=2'
    settings = {"account": "vision", "qos": "urgent", "sbatch_options": {"mail-user": odd, "mail_type": "END"}}
    run = user.caller(infra="slurm/lab/short", config={"slurm": settings}, max_hours=0.25, gpus="H100:2", memory=3)
    head = run.ensure_machines().machines[0]
    job, provider = head.details["job"], run.env.provider("slurm")
    for part in ("Account=vision", "QOS=urgent", "TimeLimit=00:15:00", "NumNodes=1", "gpu:h100:2", "mem=3G", odd):
        assert part in shown(slurm, job)
    assert not slurm.login.path("/home/ada/ran").exists()
    assert head.expires_at == head.started_at + 900

    channel, data = Channel("n1", provider.access(head).argv), bytes(range(256)) * 4000
    done = channel.run_once(["sh", "-c", 'cat; printf "%s|" "$@" >&2; exit 3', "sh", odd, "", "a\nb\\"], data)
    assert (done.status, done.stdout == data, done.stderr.decode()) == (3, True, f"{odd}||a\nb\\|")

    assert provider.change_lifetime([head], Lifetime(head.started_at + 600))
    assert "TimeLimit=00:10:00" in shown(slurm, job)
    assert user.find().machines[0].expires_at == head.started_at + 600
    with pytest.raises(BadRequestError, match="only an administrator"):
        provider.change_lifetime([head], Lifetime(head.started_at + 1200))
    with pytest.raises(InputError, match=r"can't be stopped.*down"):
        run(ending.stop)
    user.down()
    with pytest.raises(ConnectionLostError):
        channel.run_once(["true"])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"account": "vision"}, "the partition short allows 0.5 h at most"),
        ({"account": "vision", "qos": "urgent"}, r"breaks a limit of short or of your account \(PartitionTimeLimit\)"),
    ],
)
def test_a_job_that_could_never_start_is_not_waited_for(slurm, user, settings, said):
    config = {"slurm": {**settings, "provision_timeout": 300}}
    with pytest.raises(NowhereError, match=said):
        user.caller(infra="slurm/lab/short", config=config, max_hours=1).ensure_machines()
    assert not slurm.queue()


def test_a_launch_does_not_wait_in_a_partition_that_is_closed_to_its_account(slurm, user):
    with pytest.raises(NowhereError, match=r"breaks a limit of short.*allows vision not physics"):
        user.caller(infra="slurm/lab/short", config={"slurm": {"provision_timeout": 300}}).ensure_machines()
    assert not slurm.queue()


def test_fault_01_a_forgotten_launch_releases_its_allocation(slurm, user):
    cluster = user.caller(num_nodes=2, config={"slurm": {"watchdog_minutes": 0.5}}).ensure_machines()
    until(lambda: not slurm.queue())
    assert "JobState=COMPLETED" in shown(slurm, cluster.machines[0].details["job"])
    assert not left_on(slurm)


def test_a_node_without_its_python_fails_the_attempt_with_the_cure(slurm, user):
    with pytest.raises(NowhereError, match=r"older than 3.8. Name another in config.slurm.python"):
        user.caller(infra="slurm/lab/main", config={"slurm": {"python": "/opt/none"}}).ensure_machines()
    assert not slurm.queue()
    assert not left_on(slurm)


def test_the_folder_of_a_step_that_was_killed_goes_with_the_next_launch(slurm, user):
    settings = {"slurm": {"sbatch_options": {"nodelist": "n1"}}}
    killed, kept = (user.caller(cluster=name, config=settings).ensure_machines().machines[0] for name in "ab")
    root_of = user.caller().env.provider("slurm").access
    slurm.ask("scancel", "--signal=KILL", f"{killed.details['job']}.0")
    until(lambda: len(slurm.queue()) == 1)
    assert slurm.nodes[0].path(root_of(killed).root).exists()
    user.caller(config=settings).ensure_machines()
    until(lambda: not slurm.nodes[0].path(root_of(killed).root).exists())
    assert slurm.nodes[0].path(root_of(kept).root).exists()


def test_a_config_file_as_windows_saves_it_leads_to_the_login_node(slurm, tmp_path):
    (tmp_path / "config").write_text(slurm.ssh_config().read_text(), encoding="utf-8-sig", newline="\r\n")
    user = User(slurm, tmp_path, environ={"SKYLAUNCH_SLURM_CONFIG": str(tmp_path / "config")})
    assert user.caller().env.provider("slurm").check().identity.startswith("ada at lab (Slurm ")


def test_a_login_node_may_be_an_inventory_host(slurm, user, tmp_path):
    groups = {"slurm_login": {"gate": slurm.bed.host_variables(slurm.login)}}
    environ = {"HOME": str(tmp_path / "other"), "SKYLAUNCH_HOME": str(tmp_path / "other")}
    run = Caller({**user.variables, "infra": "slurm/gate"}, environ, inventory=lambda group: groups.get(group, {}))
    assert str(run.ensure_machines().place) == "slurm/gate/main"
    assert str(user.find().place) == "slurm/lab/main"


def test_the_login_node_may_be_this_machine_whose_credentials_stay_out_of_the_job(slurm):
    slurm.login.path("/tmp/code.tar").write_bytes(bundle.archive())
    slurm.ask("sh", "-c", "mkdir /tmp/code && tar -xf /tmp/code.tar -C /tmp/code")
    inherited = {"AWS_SECRET_ACCESS_KEY": "s3cret", "SQUEUE_PARTITION": "short", "SLURM_MEM_PER_CPU": "99999"}
    inherited |= {"SBATCH_ARRAY_INX": "1-2", "SBATCH_GRES": "gpu:9", "SBATCH_ACCOUNT": "vision"}
    argv = ["/opt/node/runtime/bin/python", "-c", ON_THE_LOGIN_NODE, "/tmp/code"]
    place, seen = json.loads(slurm.login.run(argv, user="ada", env=inherited).stdout)
    assert place == "slurm/local/main"
    assert "SLURMD_NODENAME=n" in seen
    assert "SLURM_JOB_ACCOUNT=vision" in seen
    assert "s3cret" not in seen
