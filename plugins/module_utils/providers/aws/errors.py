"""Turns AWS's error codes into the shared kinds of failure, each with its cure."""

from __future__ import annotations

from ...cluster import failures
from ...cluster.failures import ProviderError
from ...plan.offer import Scope

RENEW = (
    "Renew the credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws configure` or `aws sso login`."
)
NOT_ALLOWED = frozenset({"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"})

# (kind, what it rules out, cure, codes). In a cure, {action} and {region} are those of the call.
_KINDS: tuple[tuple[type[ProviderError], Scope | None, str, str], ...] = (
    (
        failures.NoCapacityError,
        None,
        "",
        "InsufficientInstanceCapacity InsufficientCapacity InsufficientHostCapacity InsufficientVolumeCapacity "
        "InsufficientReservedInstanceCapacity InsufficientFreeAddressesInSubnet InsufficientAddressCapacity "
        "UnfulfillableCapacity",
    ),
    (failures.NoCapacityError, "offer", "", "Unsupported SpotMaxPriceTooLow ReservationCapacityExceeded"),
    (
        failures.QuotaError,
        None,
        "Ask for more in the Service Quotas console of {region}.",
        "InstanceLimitExceeded VolumeLimitExceeded MaxIOPSLimitExceeded "
        "AddressLimitExceeded SecurityGroupLimitExceeded RulesPerSecurityGroupLimitExceeded LimitExceeded "
        "NetworkInterfaceLimitExceeded PlacementGroupLimitExceeded ResourceLimitExceeded",
    ),
    (
        failures.QuotaError,
        "family",
        "Ask for more in the Service Quotas console of {region}.",
        "VcpuLimitExceeded MaxSpotInstanceCountExceeded",
    ),
    (failures.QuotaError, None, "AWS is still verifying the account for {region}. Try later.", "PendingVerification"),
    (
        failures.DeniedError,
        None,
        "Allow {action} for this identity; docs/providers/aws.md has the whole policy.",
        " ".join(NOT_ALLOWED),
    ),
    (
        failures.DeniedError,
        None,
        RENEW,
        "AuthFailure InvalidClientTokenId UnrecognizedClientException SignatureDoesNotMatch InvalidSignatureException "
        "ExpiredToken ExpiredTokenException IncompleteSignature MissingAuthenticationToken",
    ),
    (failures.DeniedError, None, f"Check this machine's clock. {RENEW}", "RequestExpired"),
    (
        failures.DeniedError,
        None,
        "Finish the account's sign-up for this service, or subscribe to the image, in the AWS console.",
        "OptInRequired SubscriptionRequiredException Blocked",
    ),
    (
        failures.DeniedError,
        None,
        "Allow iam:CreateServiceLinkedRole, or have an administrator launch the account's first spot instance.",
        "AuthFailure.ServiceLinkedRoleCreationNotPermitted",
    ),
    (
        failures.RateLimitError,
        None,
        "Try again later.",
        "RequestLimitExceeded Throttling ThrottlingException RequestThrottled TooManyRequestsException "
        "RequestResourceCountExceeded ConcurrentModification",
    ),
    (
        failures.BusyError,
        None,
        "",
        "DependencyViolation InvalidPlacementGroup.InUse InvalidIPAddress.InUse DeleteConflict",
    ),
    (
        failures.ProviderError,
        "region",
        "",
        "InvalidAMIID.NotFound InvalidAMIID.Unavailable InvalidInstanceType ParameterNotFound InvalidGroup.NotFound",
    ),
    (failures.ProviderError, None, "", "IncorrectInstanceState InvalidInstanceID.NotFound"),
)
_BY_CODE = {code: (kind, scope, cure) for kind, scope, cure, codes in _KINDS for code in codes.split()}
_LONGEST_MESSAGE = 400  # a refusal ends with a kilobyte of encoded detail


def from_reply(action: str, region: str, status: int, code: str, message: str) -> ProviderError:
    """The failure for an error reply. `code_of` reads its code back."""
    unknown = failures.UnreachableError if status >= 500 else failures.UnknownRefusalError
    kind, scope, cure = _BY_CODE.get(code, (failures.RateLimitError if status == 429 else unknown, None, ""))
    words = message.partition(" Encoded authorization failure message")[0][:_LONGEST_MESSAGE].rstrip(". ")
    text = f"AWS answered {action} in {region} with {code}: {words}. {cure.format(action=action, region=region)}"
    failure = kind(text.strip(), scope)
    vars(failure)["aws_code"] = code
    return failure


def code_of(error: Exception) -> str:
    return vars(error).get("aws_code", "")


def may_pass(error: Exception) -> bool:
    """Lack of capacity is a 5xx reply too, but another zone is a better cure for it than another try."""
    return isinstance(error, (failures.RateLimitError, failures.UnreachableError))
