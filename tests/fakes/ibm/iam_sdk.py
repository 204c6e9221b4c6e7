"""Checks calls to IAM against the methods and models of ibm-platform-services."""

import inspect
import re
from functools import cache

MODELS = {"subjects": "PolicySubject", "roles": "PolicyRole", "resources": "PolicyResource"}


@cache
def _operation(name):
    from ibm_platform_services import iam_identity_v1, iam_policy_management_v1

    services = {
        iam_identity_v1: iam_identity_v1.IamIdentityV1,
        iam_policy_management_v1: iam_policy_management_v1.IamPolicyManagementV1,
    }
    ((module, method),) = [(module, getattr(one, name)) for module, one in services.items() if hasattr(one, name)]
    return module, inspect.signature(method), inspect.getsource(method)


def assert_exchange_fits(name, method, path, request, reply):
    module, signature, text = _operation(name)
    assert re.search(r"method='(\w+)'", text)[1] == method
    assert re.sub(r"\{[\w-]+\}", "{id}", re.search(r"url = '(.*?)'", text)[1]) == path
    given = {**request.query, **(request.body or {})}
    signature.bind(None, *["id"] * path.count("{"), **given)
    assert set(given) <= set(signature.parameters)
    for field in MODELS.keys() & given.keys():
        assert [getattr(module, MODELS[field]).from_dict(each).to_dict() for each in given[field]] == given[field]
    if reply:
        getattr(module, re.search(r"representing a `(\w+)` object", text)[1]).from_dict(reply)
