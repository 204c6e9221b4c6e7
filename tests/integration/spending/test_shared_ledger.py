"""One ledger in moto's S3."""

import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import costs, ending
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger import own_end
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.bucket import SharedLedger
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger.store import Ledger

from tests.fakes.s3 import KEYS, S3
from tests.integration.spending.world import ManagedJob
from tests.support.engine import Caller
from tests.support.needs import need_programs
from tests.support.watching import eventually
from tests.unit.ledger.made_up import whole_life

URL = "s3://team/ledger"


@pytest.fixture
def s3():
    need_programs("rclone")
    with S3() as server:
        server.put("team", {})
        yield server


def colleague(world, s3, home, endpoint=None, **given):
    """On GCP, with no other provider."""
    environ = {**world.caller(home=home).request.environ, **s3.address, **KEYS}
    environ["AWS_ENDPOINT_URL"] = endpoint or s3.url
    standing = {"providers": "gcp", "catalog_dir": world.clouds.variables["sky_catalog_dir"], "cpus": 2}
    return Caller({**standing, "ledger": URL, "owner": home, **given}, environ)


def report_of(world, s3, home, **given):
    (call := colleague(world, s3, home, owner=None, **given))(costs.report)
    return sorted((row["name"], row["cost"], row["estimated"]) for row in call.result["costs"]), call.warnings


def test_two_controllers_with_empty_homes_write_at_once_and_each_sees_all_rows(world, s3):
    together, s3.upload_seconds = threading.Barrier(2), 0.3
    put = SharedLedger._put
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(SharedLedger, "_put", lambda *given: (together.wait(120), put(*given)))
        list(pool.map(lambda name: colleague(world, s3, name, cluster=name).ensure_machines(), ("ada", "bo")))
        world.at(3)
        # As in AWX, the one who ends a cluster knows nothing of its launch.
        ends = [colleague(world, s3, f"new-{name}", cluster=name, owner=name) for name in ("ada", "bo")]
        list(pool.map(lambda call: call(ending.tear_down), ends))
    world.at(9)
    assert len(s3.objects("team")) == 4
    for home in ("ada", "bo"):
        assert report_of(world, s3, home) == ([("ada", 6, False), ("bo", 6, False)], [])
    assert not any(KEYS["AWS_SECRET_ACCESS_KEY"] in text for text in s3.objects("team").values())


@pytest.fixture
def dead_endpoint():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


@pytest.mark.parametrize("trouble", ["no answer", "no right to write"])
def test_a_bucket_in_trouble_stops_no_down_and_gets_the_rows_later(world, s3, dead_endpoint, trouble):
    colleague(world, s3, "ada", cluster="train").ensure_machines()
    s3.refuses_uploads, endpoint = True, dead_endpoint if trouble == "no answer" else None
    call = colleague(world.at(2), s3, "ada", endpoint, cluster="train")
    assert call(ending.tear_down).changed
    assert not world.gcp.instances()
    assert ["not written" in warning for warning in call.warnings] == [True]
    rows, [warning] = report_of(world.at(3), s3, "ada", endpoint=endpoint)
    assert (rows, ("can't be reached" if endpoint else "not written") in warning) == ([("train", 4, False)], True)
    s3.refuses_uploads = False
    colleague(world, s3, "ada", cluster="other")(ending.tear_down)
    assert report_of(world, s3, "bo") == ([("train", 4, False)], [])


def test_a_ledger_that_is_damaged_all_over_stops_no_down_and_loses_no_row(world, s3):
    colleague(world, s3, "ada", cluster="train").ensure_machines()
    for path in (world.clouds.folder / "ada" / "ledger").rglob("*"):
        if path.is_file():
            path.write_bytes(b"\xff\0{" * 50)
    call = colleague(world.at(2), s3, "ada", cluster="train")
    assert call(ending.tear_down).changed
    assert not world.gcp.instances()
    assert report_of(world.at(3), s3, "bo") == ([("train", 4, False)], [])
    rows, [warning] = report_of(world, s3, "ada")
    assert (rows, "damaged" in warning) == ([("train", 4, False)], True)


def test_damage_gives_a_warning_and_each_copy_mends_the_other(world, s3):
    ledger = Ledger(world.clouds.folder / "ada")
    ledger.append(each.encode() for name in "ab" for each in whole_life(name, 0, 1))
    whole = [("a", 2, False), ("b", 2, False)]
    assert report_of(world.at(5), s3, "ada") == (whole, [])
    [(name, text)] = s3.objects("team").items()
    s3.put("team", {name: text[:-30]})
    rows, warnings = report_of(world, s3, "bo")
    assert (rows[0], rows[1][2], any(name in warning for warning in warnings)) == (whole[0], True, True)
    assert report_of(world, s3, "ada")[0] == whole
    assert report_of(world, s3, "bo") == (whole, [])

    shutil.rmtree(ledger.folder / "shared")
    ledger.file.write_bytes(b"\0" * 200)
    rows, [warning] = report_of(world, s3, "ada")
    assert (rows, "damaged" in warning) == (whole, True)


def test_a_jobs_controller_looks_for_the_ledger_where_the_user_does(world, s3):
    job = ManagedJob(world, {"run": "true"}, environ={"AWS_ENDPOINT_URL_S3": s3.url}, infra="gcp", ledger=URL)
    os.environ.update(KEYS)  # the controller's, in which S3 is another server
    assert job.launch().outcome == "up"
    world.at(2)
    job.down()
    assert report_of(world, s3, "bo") == ([("tune", 4, False)], [])


def test_a_head_that_ends_its_own_cluster_tells_the_shared_ledger_when(world, s3, monkeypatch):
    call = colleague(world, s3, "ada", cluster="train")
    cluster = call.ensure_machines()
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    head = world.at(2).gcp.provider(world.clouds.folder / "head")
    orders = own_end.orders_for(URL, call.request.environ)
    assert KEYS["AWS_SECRET_ACCESS_KEY"] not in repr(orders)
    own_end.record(head, cluster.id.key, cluster.place, True, orders)
    head.delete(cluster.machines)
    eventually(lambda: not world.gcp.instances(), "it to be gone")
    assert report_of(world.at(30), s3, "bo") == ([("train", 4, False)], [])
