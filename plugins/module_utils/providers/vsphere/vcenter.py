"""One vCenter's SOAP API, through pyvmomi: properties in bulk, tasks, and faults in the shared kinds."""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from typing import Any

from ... import sdk
from ...cluster.failures import DeniedError, NoCapacityError, ProviderError, UnknownRefusalError, UnreachableError
from ...errors import InputError
from ...waiting import Say, wait_for
from ..common.calls import Caller, NotYetError, ReplyError
from .logins import Login

Properties = dict[str, Any]  # by path, and the object itself under "self"
TIMEOUT = 60
_API_VERSION = "vim.version.v7_0"  # the first with dynamic PCI passthrough
_TASK_SECONDS = 3600.0
_GONE = "ManagedObjectNotFound"
# By the names of a fault's classes, in both of vCenter's APIs.
_KINDS: dict[str, type[ProviderError]] = {
    **dict.fromkeys(("InvalidLogin", "SecurityError", "Unauthenticated", "Unauthorized"), DeniedError),
    **dict.fromkeys(("InsufficientResourcesFault", "NoDiskSpace", "NoCompatibleHost"), NoCapacityError),
    **dict.fromkeys(("InvalidHostState", "HostCommunication", "GenericVmConfigFault"), NoCapacityError),
    **dict.fromkeys(("TaskInProgress", "ConcurrentAccess"), NotYetError),
    **dict.fromkeys(("OSError", "HTTPException", "ExpatError", "SystemError", "ServiceUnavailable"), UnreachableError),
}


def _class_names(error: BaseException) -> list[str]:
    return [each.__name__.rpartition(".")[2] for each in type(error).__mro__]


def read_fault(error: Exception) -> ReplyError:
    if isinstance(error, ssl.SSLCertVerificationError):
        cure = "Set config.vsphere.ca_file to the certificate of its authority."
        return ReplyError(0, f"its certificate is not trusted ({error.verify_message}). {cure}", "SecurityError")
    names = _class_names(error)
    messages = [each.default_message for each in getattr(error, "messages", None) or ()]
    words = getattr(error, "msg", None) or " ".join(messages) or re.sub(r"\s+", " ", str(error))
    privilege = getattr(error, "privilegeId", None)
    text = f"{names[0]}: {words}" + (f" Grant the privilege {privilege}." if privilege else "")
    return ReplyError(0, text, next((name for name in names if name in _KINDS), ""))


def kind_of(reply: ReplyError) -> type[ProviderError]:
    return _KINDS.get(reply.code, UnknownRefusalError)


def types() -> Any:
    return sdk.require("pyVmomi", "vsphere").vim


def _collector_specs() -> Any:
    return sdk.require("pyVmomi", "vsphere").vmodl.query.PropertyCollector


class VCenter:
    def __init__(self, login: Login, ca_file: str | None, caller: Caller, say: Say) -> None:
        self.login = login
        self.ca_file = ca_file
        self.caller = caller
        self.say = say
        self._is_logged_in = False
        caller.secrets.append(login.password)

    def call(self, what: str, send: Callable[[], Any], ignore: Collection[str] = ()) -> Any:
        """Returns None after a fault whose class is named in `ignore`."""

        def in_session() -> Any:
            if not self._is_logged_in:
                self.content.sessionManager.Login(self.login.username, self.login.password)
                self._is_logged_in = True
            try:
                return send()
            except Exception as error:
                names = _class_names(error)
                if "NotAuthenticated" in names:  # an idle session expires
                    self._is_logged_in = False
                    raise ConnectionError("the session has ended") from error
                if not set(ignore).isdisjoint(names):
                    return None
                raise

        return self.caller.call(f"{what} on {self.login.name}", in_session)

    def finish(self, what: str, task: Any, ignore: Collection[str] = ()) -> None:
        """Wait for a task, if there is one, and raise its fault."""

        def outcome() -> Properties | None:
            (info,) = self.read([task], "info.state", "info.error") or [{"info.state": "success"}]
            return info if info.get("info.state") in ("success", "error") else None

        fault = task is not None and wait_for(outcome, f"vSphere to {what}", _TASK_SECONDS, self.say).get("info.error")
        if fault and set(ignore).isdisjoint(_class_names(fault)):
            reply = read_fault(fault)
            raise kind_of(reply)(f"vSphere could not {what} on {self.login.name}: {reply.text}")

    def every(self, kind: Any, *paths: str) -> list[Properties]:
        """All objects of a type that the user may see."""
        specs = _collector_specs()

        def fetch() -> list[Properties]:
            view = self.content.viewManager.CreateContainerView(self.content.rootFolder, [kind], True)
            inside = specs.TraversalSpec(type=types().view.ContainerView, path="view")
            found = self._collect([specs.ObjectSpec(obj=view, skip=True, selectSet=[inside])], kind, paths)
            view.Destroy()
            return found

        return list(self.call(f"list the {kind.__name__} objects", fetch))

    def read(self, objects: Sequence[Any], *paths: str) -> list[Properties]:
        """The properties of objects of one type, leaving out those that are gone."""
        if not objects:
            return []
        specs = _collector_specs()
        fetch = partial(self._collect, [specs.ObjectSpec(obj=each) for each in objects], type(objects[0]), paths)
        found = self.call(f"read {', '.join(paths)}", fetch, [_GONE])
        if found is None and len(objects) > 1:  # one missing object fails the whole call
            return [properties for each in objects for properties in self.read([each], *paths)]
        return found or []

    def vm(self, moid: str) -> Any:
        return types().VirtualMachine(moid, self._stub)

    def _collect(self, objects: list[Any], kind: Any, paths: Sequence[str]) -> list[Properties]:
        collector, specs = self.content.propertyCollector, _collector_specs()
        wanted = specs.FilterSpec(objectSet=objects, propSet=[specs.PropertySpec(type=kind, pathSet=list(paths))])
        page, found = collector.RetrievePropertiesEx([wanted], specs.RetrieveOptions()), []
        while page:
            for item in page.objects:
                # An ended session shows only here, and must not pass for an empty vCenter.
                for missing in item.missingSet:
                    if "NotAuthenticated" in _class_names(missing.fault):
                        raise missing.fault
                found.append({"self": item.obj, **{each.name: each.val for each in item.propSet}})
            page = collector.ContinueRetrievePropertiesEx(page.token) if page.token else None
        return found

    @cached_property
    def content(self) -> Any:
        return types().ServiceInstance("ServiceInstance", self._stub).RetrieveContent()

    @cached_property
    def _stub(self) -> Any:
        try:
            tls = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"config.vsphere.ca_file: {self.ca_file} is not a PEM certificate: {error}") from error
        if self.login.skip_verification:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        adapter = sdk.require("pyVmomi", "vsphere").SoapStubAdapter
        return adapter(
            self.login.name, self.login.port, version=_API_VERSION, sslContext=tls, httpConnectionTimeout=TIMEOUT
        )
