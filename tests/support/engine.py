"""Calls the engine in this process, and keeps all that it reports."""

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import planning, provision
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment, Reporter
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.result import sky_result


class Caller:
    def __init__(self, variables, environ, check_mode=False, inventory=lambda group: {}, heard=None, resources=None):
        """`heard` also gets every line that is said or warned of."""
        self.warnings, self.differences, self.reported = [], [], []
        self.heard = [] if heard is None else heard
        self.request = Request(variables, environ, resources=resources or {})
        reporter = Reporter(self.heard.append, self._warn, self.differences.append, self.reported.append)
        self.env = Environment.of(self.request, reporter, check_mode, inventory)

    def __call__(self, operation, *values, **more):
        return operation(self.env, self.request, *values, **more)

    @property
    def result(self):
        return sky_result(self.reported)

    def ensure_machines(self, **more):
        return self(provision.ensure_machines, self(planning.plan), **more)

    def _warn(self, message):
        self.warnings.append(message)
        self.heard.append(message)
