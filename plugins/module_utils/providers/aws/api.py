"""Calls AWS: credentials, one client for each service and region, retries and pages."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

from ... import parallel, sdk
from ...cluster.failures import BadRequestError, DeniedError, ProviderError, UnreachableError
from ...cluster.provider import Context
from ...errors import SkyError
from ...waiting import once_accepted, retry
from ..common.retry_after import with_retry_after
from . import errors
from .about import ABOUT, settings_file
from .settings import Settings

T = TypeVar("T")
Json = dict[str, Any]

FIRST_REGION = "us-east-1"
PROPAGATION_SECONDS = 120.0
_CLIENT_NAMES = {"servicequotas": "service-quotas"}  # where botocore's differs from IAM's


@cache
def _model_loader() -> Any:
    """Shared, because reading EC2's service model takes longer than a call."""
    return sdk.require("botocore.loaders", "aws").create_loader()


def filters(**values: str | Iterable[str]) -> list[Json]:
    """EC2 filters that match exactly: `vpc_id=` is `vpc-id`, and `*` and `?` are not wildcards."""
    return [exact(name.replace("_", "-"), value) for name, value in values.items()]


def exact(name: str, value: str | Iterable[str]) -> Json:
    escapes = str.maketrans({character: "\\" + character for character in "\\*?"})
    return {
        "Name": name,
        "Values": [text.translate(escapes) for text in ([value] if isinstance(value, str) else value)],
    }


class Api:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context = context
        self.settings = settings
        self._lock = threading.RLock()  # clients are thread-safe; sessions are not
        self._session: Any = None
        self._clients: dict[tuple[str, str], Any] = {}
        self._regions: list[str] | None = None

    def call(self, action: str, region: str | None = None, tolerate: Collection[str] = (), **params: Any) -> Json:
        """`action` is as IAM names it: `ec2:RunInstances`. An error code in `tolerate` gives an empty answer."""
        try:
            return retry(lambda: self._call_once(action, region, params), errors.may_pass)
        except ProviderError as error:
            if errors.code_of(error) in tolerate:
                return {}
            raise

    def items(self, action: str, region: str | None, field: str, **params: Any) -> Iterator[Json]:
        """A listing, to its last page."""
        marker = "Marker" if action.startswith("iam:") else "NextToken"
        while True:
            page = self.call(action, region, **params)
            yield from page.get(field, [])
            if not page.get(marker):
                return
            params[marker] = page[marker]

    def once_known(self, call: Callable[[], T], too_early: Callable[[SkyError], bool], what: str) -> T:
        """Repeat a call that names a resource which is too new for all of AWS to know."""
        return once_accepted(call, too_early, what, PROPAGATION_SECONDS, self.context.say, ProviderError, 2.0)

    def regions(self) -> list[str]:
        """Those that the account has enabled and the settings allow."""
        if self._regions is None:
            enabled = sorted(region["RegionName"] for region in self.call("ec2:DescribeRegions")["Regions"])
            self._regions = [name for name in enabled if name in (self.settings.regions or enabled)]
        return self._regions

    def in_regions(self, work: Callable[[str], Iterable[T]], regions: Collection[str]) -> list[T]:
        """What `work` finds in all of them at once. Organisations forbid whole regions, so some may refuse."""
        found: list[T] = []
        refusals: dict[str, Exception] = {}
        for region, outcome in zip(regions, parallel.outcomes(lambda name: list(work(name)), regions), strict=True):
            if not isinstance(outcome, Exception):
                found += outcome
            elif errors.code_of(outcome) in errors.NOT_ALLOWED and len(refusals) + 1 < len(regions):
                refusals[region] = outcome
            else:
                raise outcome
        if refusals:
            self.context.say(f"AWS does not let this identity look in {', '.join(refusals)}; set config.aws.regions.")
        return found

    def home_region(self) -> str:
        """Where calls go that have no region of their own."""
        environ = self.context.environ
        named = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION")
        return named or self._translated(lambda: self._open().region_name) or (*self.settings.regions, FIRST_REGION)[0]

    def _call_once(self, action: str, region: str | None, params: Json) -> Json:
        service, operation = action.split(":")
        service = _CLIENT_NAMES.get(service, service)
        place = region or self.home_region()
        method = sdk.require("botocore", "aws").xform_name(operation)
        return self._translated(lambda: getattr(self._client(service, place), method)(**params), action, place)

    def _translated(self, work: Callable[[], T], action: str = "", region: str = "") -> T:
        sdk.require("boto3", "aws")
        from botocore import exceptions, parsers

        try:
            return work()
        except exceptions.ClientError as error:
            reply, said = error.response.get("ResponseMetadata", {}), error.response.get("Error", {})
            status = reply.get("HTTPStatusCode", 400)
            failure = errors.from_reply(action, region, status, said.get("Code") or "", said.get("Message") or "")
            raise with_retry_after(failure, reply.get("HTTPHeaders")) from error
        except (exceptions.ConnectionError, exceptions.HTTPClientError, parsers.ResponseParserError) as error:
            raise UnreachableError(f"AWS gave no answer to {action} in {region}: {str(error)[:300]}") from error
        except (exceptions.ParamValidationError, exceptions.InvalidRegionError) as error:
            raise BadRequestError(f"{action} can't be sent to AWS: {error}") from error
        except exceptions.NoCredentialsError as error:
            if self.settings.use_instance_identity:
                raise DeniedError("This machine has no AWS identity. Attach an instance profile to it.") from error
            raise DeniedError(f"No AWS credentials were found. {ABOUT.credentials_hint}") from error
        except exceptions.BotoCoreError as error:
            raise DeniedError(f"The AWS credentials can't be used: {error}. {errors.RENEW}") from error

    def _client(self, service: str, region: str) -> Any:
        from botocore.config import Config

        with self._lock:
            if (service, region) not in self._clients:
                environ = self.context.environ
                own_variable = f"AWS_ENDPOINT_URL_{service.upper().replace('-', '_')}"
                endpoint = self.settings.api_endpoint or environ.get(own_variable) or environ.get("AWS_ENDPOINT_URL")
                config = Config(connect_timeout=10, read_timeout=60, retries={"total_max_attempts": 1})
                try:
                    client = self._open().client(service, region, endpoint_url=endpoint or None, config=config)
                except ValueError as error:
                    raise BadRequestError(f"{error}. Give AWS's endpoint as a URL, such as https://HOST.") from error
                self._clients[service, region] = client
            return self._clients[service, region]

    def _open(self) -> Any:
        with self._lock:
            if self._session is None:
                self._session = sdk.require("boto3", "aws").session.Session(botocore_session=self._core_session())
            return self._session

    def _core_session(self) -> Any:
        from botocore import credentials, session, utils

        environ = {name: value for name, value in self.context.environ.items() if value}
        core = session.Session()
        core.register_component("data_loader", _model_loader())
        core.set_config_variable("config_file", settings_file(self.context, "AWS_CONFIG_FILE"))
        core.set_config_variable("credentials_file", settings_file(self.context, "AWS_SHARED_CREDENTIALS_FILE"))
        if self.settings.use_instance_identity:
            # Only that: keys that a job left on the machine expire, and may belong to anyone.
            endpoint = {"ec2_metadata_service_endpoint": environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT")}
            fetcher = utils.InstanceMetadataFetcher(timeout=5, num_attempts=3, config=endpoint)
            own = credentials.InstanceMetadataProvider(fetcher)
            core.register_component("credential_provider", credentials.CredentialResolver([own]))
            return core
        if profile := self.settings.profile or environ.get("AWS_PROFILE") or environ.get("AWS_DEFAULT_PROFILE"):
            core.set_config_variable("profile", profile)
        chain = core.get_component("credential_provider")
        chain.remove("iam-role")  # off EC2, asking the metadata address only delays the error
        chain.remove("env")
        if not self.settings.profile:
            chain.providers.insert(0, credentials.EnvProvider(environ))
        return core
