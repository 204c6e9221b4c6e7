"""What each fake's firewall lets in, and which labels its machines have, read from the fake's own state."""

from ipaddress import ip_address, ip_network


def _span(text):
    return int(text.split("-")[0]), int(text.split("-")[-1])


def _aws(harness, key):
    groups = harness.aws.client("ec2").describe_security_groups(Filters=[{"Name": "group-name", "Values": [key]}])
    for rule in groups["SecurityGroups"][0]["IpPermissions"]:
        yield from ((rule["FromPort"], rule["ToPort"], end["CidrIp"], True) for end in rule["IpRanges"])


def _gcp(harness, key):
    network = next(iter(harness.gcp.all("networks").values()))["selfLink"]
    for rule in sorted(harness.gcp.all("firewalls").values(), key=lambda rule: rule.get("priority", 1000)):
        if rule["network"] == network and key in rule.get("targetTags", [key]):
            for entry in rule.get("allowed") or rule["denied"]:
                for ports in entry.get("ports", ["1-65535"]) if entry["IPProtocol"] in ("tcp", "all") else ():
                    yield from ((*_span(ports), source, "allowed" in rule) for source in rule["sourceRanges"])


def _azure(cloud, key):
    for rule in (found["properties"] for path, found in cloud.resources.items() if "/securityRules/" in path):
        for ports in rule["destinationPortRanges"]:
            yield from ((*_span(ports), source, True) for source in rule["sourceAddressPrefixes"])


def _oci(cloud, key):
    (rules,) = cloud.rules.values()
    for rule in (rule for rule in rules if "tcpOptions" in rule):
        span = rule["tcpOptions"]["destinationPortRange"]
        yield span["min"], span["max"], rule["source"], True


def _ibm(cloud, key):
    (group,) = cloud.resources["security_groups"].values()
    for rule in (rule for rule in group["rules"] if rule["protocol"] == "tcp"):
        yield rule["port_min"], rule["port_max"], rule["remote"]["cidr_block"], True


def _nebius(cloud, key):
    for rule in (rule["spec"].get("ingress", {}) for rule in cloud.parts_of("SecurityRule")):
        yield from (
            (one, one, cidr, True) for one in rule.get("destination_ports", ()) for cidr in rule["source_cidrs"]
        )


def _lambda(cloud, key):
    (ruleset,) = cloud.rulesets.values()
    return ((*rule["port_range"], rule["source_network"], True) for rule in ruleset["rules"])


_RULES = {"aws": _aws, "gcp": _gcp, "azure": _azure, "oci": _oci, "ibm": _ibm, "nebius": _nebius, "lambda": _lambda}


def open_to(provider, harness, key, address, ports):
    """Those of `ports` that `address` can reach. The first rule that matches decides."""
    rules = [rule for rule in _RULES[provider](harness, key) if ip_address(address) in ip_network(rule[2])]
    return [port for port in ports if next((rule[3] for rule in rules if rule[0] <= port <= rule[1]), False)]
