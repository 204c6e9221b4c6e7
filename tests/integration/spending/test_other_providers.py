"""A budget and the history on the providers that tell less than AWS and GCP."""

import pytest
import time_machine
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import costs, ending, planning, provision
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError

from tests.integration.markets.test_reap import fake
from tests.integration.spending.world import BEGINNING, HOUR
from tests.support import price_lists
from tests.support.engine import Caller

pytestmark = pytest.mark.contract

# The hour at which a budget of 10 hours is spent, after a stop from hour 2 to hour 5. None where it rules out a stop.
ENDS = {
    **dict.fromkeys(("azure", "ibm", "oci"), 13),  # Nebius is like them, but gRPC hangs on a moved clock
    **dict.fromkeys(("do", "seeweb", "vast"), 10),
    **dict.fromkeys(("cudo", "fluidstack", "hyperbolic", "lambda", "runpod"), None),
}


@pytest.mark.parametrize("name", ENDS)
def test_a_budget_across_a_stop_and_a_start(name, tmp_path):
    with time_machine.travel(BEGINNING) as clock, fake(name) as cloud:
        price_lists.write_rows(tmp_path, name, cloud.price_rows())
        environ = {**cloud.environment, "HOME": str(tmp_path), "SKYLAUNCH_HOME": str(tmp_path)}

        def at(hour, **more):
            clock.move_to(BEGINNING + hour * HOUR)
            call = Caller({"config": {name: cloud.settings}, "infra": name, "catalog_dir": tmp_path, **more}, environ)
            call.env._loaded[name] = cloud.provider()
            return call

        def ends(cluster):
            return round((cluster.machines[0].expires_at + 60 - BEGINNING) / HOUR, 1)

        wanted = {"gpus": cloud.offer().accelerator and str(cloud.offer().accelerator)}
        price = at(0, **wanted)(planning.plan).choices[0].hourly_cost
        assert ends(at(0, **wanted, max_total_cost=10 * price).ensure_machines()) == 10
        again = at(1, **wanted, max_total_cost=10 * price).ensure_machines()
        assert (again.changed, ends(again)) == (False, 10)
        if not (ENDS[name] == 13 or name == "cudo"):
            with pytest.raises(InputError, match="keeps the budget"):
                at(1, **wanted, max_total_cost=5 * price).ensure_machines()
        if ENDS[name] is None:
            with pytest.raises(InputError, match="can't be stopped"):
                at(2)(ending.stop)
        else:
            at(2)(ending.stop)
            call = at(5)
            started = call(provision.ensure_machines, call(planning.plan_restart))
            assert ends(started) == ENDS[name]
        at(7)(ending.tear_down)
        (report := at(8))(costs.report)
        hours = 7 if name in ("do", "seeweb") or ENDS[name] is None else 4
        totals = report.result["cost_totals"]
        assert (totals["cost"], totals["estimated"]) == (pytest.approx(hours * price, rel=0.02), False)
