import re
import time
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place

from tests.integration.aws.harness import AwsHarness
from tests.support.clouds import both_clouds


def test_fault_31_the_name_a_given_owner_and_the_region_narrow_reap(tmp_path):
    with both_clouds(tmp_path) as clouds:
        harness = AwsHarness(clouds.aws, tmp_path)
        expired = {"num_nodes": 1, "lifetime": Lifetime(int(time.time()) - 1)}
        for name, owner, region in [("a", "ada", 1), ("a", "ada", 2), ("a", "bo", 1), ("b", "ada", 1)]:
            spec, provider = harness.spec(name, owner, **expired), harness.provider()
            spec = replace(spec, offer=replace(spec.offer, place=Place("aws", f"us-east-{region}")))
            if region == 1:
                ensure_present(provider, spec)
            else:  # a launch would take it for a twin
                provider.create(spec, [0])

        run = clouds.controller().run("reap", sky_cluster="a", sky_owner="ada", sky_infra="aws/us-east-2")

        assert "Reaping clusters named 'a' of ada, on aws, in us-east-2." in run.output
        assert re.search(r"NAME +OWNER +PROVIDER.*\na +ada +aws ", run.output)
        ended = [one for one in harness.provider().machines() if one.state != "running"]
        assert [(one.record.id.name, one.record.id.owner, one.place.region) for one in ended] == [
            ("a", "ada", "us-east-2")
        ]
        assert len(clouds.controller().run("reap", "--check", sky_cluster="a").result["reaped"]) == 2
