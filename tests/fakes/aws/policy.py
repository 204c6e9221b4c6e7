"""Judges a call by IAM's rules, for the part of the policy language that we use. moto can't judge conditions."""

from fnmatch import fnmatchcase


def _listed(value):
    return value if isinstance(value, list) else [value]


def _holds(condition, context):
    for operator, tests in condition.items():
        for key, wanted in tests.items():
            if operator == "Null":
                holds = (key not in context) == (wanted == "true")
            elif operator == "StringEquals":
                holds = context.get(key) in _listed(wanted)
            else:
                raise NotImplementedError(operator)
            if not holds:
                return False
    return True


def allows(document, action, resource, context):
    return any(
        statement["Effect"] == "Allow"
        and any(fnmatchcase(action, pattern) for pattern in _listed(statement["Action"]))
        and any(fnmatchcase(resource, pattern) for pattern in _listed(statement["Resource"]))
        and _holds(statement.get("Condition", {}), context)
        for statement in document["Statement"]
    )


def needs(account, call):
    """The (action, resource, context) triples that AWS asks IAM about, after the Service Authorization Reference."""
    service, name = call.action.split(":")
    params = call.params
    if service == "sts":
        return []
    if service == "s3":
        return [(call.action, f"arn:aws:s3:::{params['Path']}", {})]
    if service == "ssm":
        return [(call.action, f"arn:aws:ssm:{call.region}::parameter{params['Name']}", {})]
    if service == "iam":
        kind = "instance-profile" if "InstanceProfileName" in params else "role"
        target = account.iam_arn(kind, params.get("InstanceProfileName") or params.get("RoleName"), params.get("Path"))
        found = [(call.action, target, {})]
        if params.get("Tags"):
            found.append((f"iam:Tag{name.removeprefix('Create')}", target, {}))
        if name == "AddRoleToInstanceProfile":
            found.append(("iam:PassRole", account.iam_arn("role", params["RoleName"]), {}))
        return found
    targets = [] if name.startswith(("Describe", "Create")) and name != "CreateTags" else _targets(params)
    found = [(call.action, target, account.ec2(call.region).tag_context(target)) for target in targets]
    found = found or [(call.action, "*", {})]
    if params.get("TagSpecifications"):
        found.append(("ec2:CreateTags", "*", {"ec2:CreateAction": name}))
    if role := account.role_in(params.get("IamInstanceProfile", {})):
        found.append(("iam:PassRole", role.arn, {}))
    if params.get("InstanceMarketOptions", {}).get("MarketType") == "spot":
        found.append(("iam:CreateServiceLinkedRole", "*", {"iam:AWSServiceName": "spot.amazonaws.com"}))
    return found


def _targets(params):
    fields = ("InstanceIds", "InstanceId", "Resources", "GroupId", "GroupName", "AllocationId", "NetworkInterfaceId")
    fields += ("VolumeId",)
    return [target for field in fields for target in _listed(params.get(field, []))]
