"""Turns a context's name into an endpoint: from AWX's variables, a kubeconfig, or the pod's service account."""

from __future__ import annotations

import base64
import json
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ... import sdk
from ...cluster.failures import DeniedError
from ...cluster.identity import OWN_REGION_VARIABLE
from ...task.values import as_boolean
from . import sources
from .endpoint import Endpoint
from .sources import FROM_ENVIRONMENT, IN_CLUSTER

LOGIN_SECONDS = 60.0


class _KeyFolder:
    """Where the client unpacks keys. It would remove them at exit, but Ansible's workers skip exit handlers.

    Contexts log in side by side and the client reuses a file among them, so the last one out removes the folder.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._path = ""

    @contextmanager
    def use(self) -> Iterator[str]:
        with self._lock:
            if not self._users:
                self._path = tempfile.mkdtemp()
            self._users += 1
        try:
            yield self._path
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    shutil.rmtree(self._path, ignore_errors=True)


_key_folder = _KeyFolder()


class Credentials:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self.kubeconfig = sources.kubeconfig_paths(environ)
        self._of_this_pod = (sources.is_in_cluster(environ) and environ.get(OWN_REGION_VARIABLE)) or IN_CLUSTER

    def contexts(self) -> list[str]:
        """Every context that could be used, the current one first."""
        if sources.has_environment_credentials(self._environ):
            return [FROM_ENVIRONMENT]
        names: list[str] = []
        if self.kubeconfig:
            # As for kubectl, the first file that names a current context wins.
            chosen = [file.get("current-context") for file in self._merged.config_files.values()]
            current = self._environ.get("K8S_AUTH_CONTEXT") or next(filter(None, chosen), None)
            names = [str(entry["name"]) for entry in self._merged.config.value["contexts"]]
            if current and current not in names:
                raise DeniedError(f"{self.kubeconfig} has no context {current!r}. It has: {', '.join(names)}.")
            names.sort(key=lambda name: name != current)
        if sources.is_in_cluster(self._environ) and self._of_this_pod not in names:
            names.append(self._of_this_pod)
        return names

    def endpoint(self, context: str) -> Endpoint:
        """Reads the credentials anew, so a token that was renewed is picked up."""
        try:
            if context == FROM_ENVIRONMENT and sources.has_environment_credentials(self._environ):
                return self._from_environment()
            if context in (IN_CLUSTER, self._of_this_pod) and not self._in_kubeconfig(context):
                return self._from_service_account()
            if not self._in_kubeconfig(context):
                raise DeniedError(f"No kubeconfig has the context {context!r}. Set KUBECONFIG.", "region")
            return self._from_kubeconfig(context)
        except (OSError, ValueError) as error:
            raise DeniedError(f"The credentials of the context {context} can't be read: {error}", "region") from error

    def _in_kubeconfig(self, context: str) -> bool:
        entries = self._merged.config.value["contexts"] if self.kubeconfig else []
        return any(entry["name"] == context for entry in entries)

    @cached_property
    def _merged(self) -> Any:
        loader = sdk.require("kubernetes.config.kube_config", "kubernetes")
        try:
            return loader.KubeConfigMerger(self.kubeconfig)
        except Exception as error:  # the client passes on whatever a broken file causes, its tokens included
            mark = getattr(error, "problem_mark", None)
            where = f"{mark.name}, line {mark.line + 1}" if mark else self.kubeconfig
            raise DeniedError(f"{where}: this is not a kubeconfig. Repair it, or set KUBECONFIG.") from None

    def _from_kubeconfig(self, context: str) -> Endpoint:
        config = sdk.require("kubernetes.config.kube_config", "kubernetes")
        settings = sdk.require("kubernetes.client", "kubernetes").Configuration()
        with _key_folder.use() as folder:
            try:
                loader = config.KubeConfigLoader(
                    self._merged.config,
                    context,
                    config_base_path=None,
                    config_persister=self._merged.save_changes,  # an OIDC refresh token works only once
                    temp_file_path=folder,
                )
                _within_limit(lambda: loader.load_and_set(settings))
                named = loader.current_context["context"]
                cluster, user = self._entry("cluster", named["cluster"]), self._entry("user", named.get("user"))
                authority = _pem(cluster, {"certificate-authority-data": settings.ssl_ca_cert})
                keys = {"client-certificate-data": settings.cert_file, "client-key-data": settings.key_file}
                client_pem = _pem({} if "exec" in user else user, keys)
            except Exception as error:
                raise DeniedError(f"The context {context} of {self.kubeconfig} failed: {error}", "region") from None
        endpoint = Endpoint(
            server=settings.host,
            namespace=str(named.get("namespace") or "default"),
            authorization=settings.api_key.get("BearerToken", "").strip() or None,
            authority=authority,
            client_pem=client_pem,
            verify=settings.verify_ssl,
            server_name=settings.tls_server_name,
            proxy=getattr(loader, "proxy", None) or self._proxy_for(settings.host),
        )
        if "exec" in user and not (endpoint.authorization or endpoint.client_pem):
            program = user["exec"].get("command")
            raise DeniedError(f"{program} gave no credentials for {context}. Install it, or log in again.", "region")
        return endpoint

    def _entry(self, kind: str, name: str | None) -> Mapping[str, Any]:
        entry = self._merged.config[f"{kind}s"].get_with_name(name, safe=True)
        return (entry and entry.safe_get(kind)) or {}

    def _from_environment(self) -> Endpoint:
        get = self._environ.get
        host = self._environ["K8S_AUTH_HOST"].strip().rstrip("/")
        server = host if "://" in host else f"https://{host}"
        token = get("K8S_AUTH_API_KEY", "").strip()
        return Endpoint(
            server=server,
            namespace=_namespace_of(token) or "default",
            authorization=f"Bearer {token}" if token else None,
            authority=_read(get("K8S_AUTH_SSL_CA_CERT")),
            client_pem=_read(get("K8S_AUTH_CERT_FILE"), get("K8S_AUTH_KEY_FILE")),
            verify=as_boolean(get("K8S_AUTH_VERIFY_SSL")) is not False,
            proxy=get("K8S_AUTH_PROXY") or self._proxy_for(server),
        )

    def _from_service_account(self) -> Endpoint:
        folder = Path(sources.SERVICE_ACCOUNT_FOLDER)
        host = self._environ.get("KUBERNETES_SERVICE_HOST") or "kubernetes.default.svc"
        port = self._environ.get("KUBERNETES_SERVICE_PORT") or "443"
        return Endpoint(
            server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            namespace=(folder / "namespace").read_text().strip(),
            authorization=f"Bearer {(folder / 'token').read_text().strip()}",
            authority=(folder / "ca.crt").read_text(),
        )

    def _proxy_for(self, server: str) -> str | None:
        """As kubectl: HTTPS_PROXY, except for the loopback and what NO_PROXY names."""
        proxy = self._environ.get("HTTPS_PROXY") or self._environ.get("https_proxy")
        if not proxy or urlsplit(server).hostname in ("localhost", "127.0.0.1", "::1"):
            return None
        exempt = self._environ.get("NO_PROXY") or self._environ.get("no_proxy") or "localhost"
        if exempt == "*" or sdk.require("requests.utils", "kubernetes").should_bypass_proxies(server, exempt):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _within_limit(log_in: Callable[[], object]) -> None:
    """A login program may wait for a browser that nobody looks at."""
    done: Future[object] = Future()

    def work() -> None:
        try:
            done.set_result(log_in())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        done.result(LOGIN_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"its login program took more than {LOGIN_SECONDS:g} s. Log in, then try again.") from None


def _read(*paths: str | None) -> str | None:
    """The PEM text of some files, without the comments and marks that OpenSSL would stumble over."""
    texts = [Path(path).expanduser().read_text(encoding="ascii", errors="ignore") for path in paths if path]
    return "\n".join(texts).strip() or None


def _pem(entry: Mapping[str, Any], files: Mapping[str, str | None]) -> str | None:
    """What the client put into `files`, by the kubeconfig's key. Another context may still be writing such a copy."""
    texts = [
        base64.b64decode(entry[key]).decode("ascii", "ignore") if entry.get(key) else _read(path)
        for key, path in files.items()
        if path
    ]
    return "\n".join(filter(None, texts)).strip() or None


def _namespace_of(token: str) -> str | None:
    """The namespace of a service account's token. AWX's credential has no field for one."""
    try:
        subject = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"]
        return subject.split(":")[2] if subject.startswith("system:serviceaccount:") else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
