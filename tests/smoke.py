"""For people who have an account: python -m tests.smoke PROVIDER [ANSIBLE-PLAYBOOK OPTIONS]

It checks the account, rents the provider's cheapest machine, runs a job, deletes the cluster, and sees that nothing is
left. That costs real money. It writes a report without secrets or account ids: see docs/checking.md.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import yaml
from ansible.parsing.splitter import parse_kv
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from ansible_collections.skylaunch.cluster.plugins.module_utils.version import VERSION

from tests.smoke_privacy import Scrubber
from tests.support.ansible import BIN

REPORT_FORMAT = 1
DEFAULTS = {"sky_run": "uname -a", "sky_cpus": "2+", "sky_max_hours": 1}


def extra_variables(options):
    """What `-e` sets, in each of Ansible's three forms."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-e", "--extra-vars", action="append", default=[])
    found = {}
    for text in parser.parse_known_args(options)[0].extra_vars:
        try:
            if text.startswith(("@", "{")):
                found |= yaml.safe_load(Path(text[1:]).read_text() if text.startswith("@") else text)
            else:
                found |= parse_kv(text)
        except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
            raise InputError("-e: give NAME=VALUE, a JSON mapping, or @FILE of plain YAML that exists.") from error
    return found


class Smoke:
    def __init__(self, infra, options, environ, cluster):
        self.options, self.environ, self.steps = options, environ, {}
        self.target = {"sky_cluster": cluster, "sky_infra": infra}
        given = {name.removeprefix("sky_"): value for name, value in (extra_variables(options) | self.target).items()}
        self.request = Request({name: given.get(name) for name in ("cluster", "infra", "owner", "config")}, environ)
        if self.request.infra.provider not in registry.names():
            raise InputError(f"There is no provider {infra!r}. The providers are {', '.join(registry.names())}.")
        self.about = registry.about(self.request.infra.provider)
        self.scrubber = Scrubber(self.about, environ)
        self.scrubber.hide(self.request.owner, self.request.config, given.get("secrets"), given.get("envs"))
        self.scrubber.note_place(infra)

    def run(self):
        if self.check():
            try:
                self.launch()
            finally:
                self.playbook("down")
                self.look_for_leftovers()

    def playbook(self, verb, **more):
        """The user's options outrank the defaults, but can't turn `down` on another cluster."""
        step, began = self.steps.setdefault(verb, {"passed": False}), time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "result.json")
            fixed = {**self.target, **more, "sky_result_file": str(file)}
            options = ["-e", json.dumps(DEFAULTS), *self.options, "-e", json.dumps(fixed)]
            ended = subprocess.run(
                [BIN / "ansible-playbook", f"skylaunch.cluster.{verb}", *options], env=self.environ, check=False
            )
            result = json.loads(file.read_text()) if file.exists() else {}
        step |= {"passed": ended.returncode == 0, "seconds": round(time.monotonic() - began)}
        step |= _only(result, "error", "timings")
        return step, result

    def check(self):
        """A first choice that would fail is no reason to stop: the launch tries others."""
        step, result = self.playbook("check", sky_deep=True)
        found = next((row for row in result.get("providers", ()) if row["name"] == self.about.name), {})
        self.scrubber.hide_identity(found.get("identity"))
        self.scrubber.note_place(((found.get("rehearsal") or {}).get("offer") or {}).get("infra"))
        step |= {"passed": step["passed"] and found.get("enabled", False), **_only(found, "problems", "rehearsal")}
        return step["passed"]

    def launch(self):
        step, result = self.playbook("launch")
        plan, job = _only(result.get("plan", {}), "chosen", "attempts"), result.get("job", {})
        for choice in (plan.get("chosen", {}), *plan.get("attempts", ())):
            self.scrubber.note_place(choice.get("infra"))
        step |= {"passed": step["passed"] and job.get("status") == "SUCCEEDED", **plan}
        step["job"] = _only(job, "status", "exit_codes", "reason")

    def look_for_leftovers(self):
        env = Environment.of(self.request)
        try:
            account = env.provider(self.about.name)
            left = ["machine"] * len(account.machines(env.key)) + [item.kind for item in account.leftovers(env.key)]
            self.steps["leftovers"] = {"passed": not left, "left": left}
        except SkyError as error:
            self.steps["leftovers"] = {"passed": False, "error": str(error)}

    @property
    def passed(self):
        return "leftovers" in self.steps and all(step["passed"] for step in self.steps.values())

    def report(self):
        versions = {"skylaunch": VERSION, "ansible": metadata.version("ansible-core")}
        versions |= {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
        head = {"format": REPORT_FORMAT, "date": datetime.now(UTC).date().isoformat(), "provider": self.about.name}
        return {**head, "passed": self.passed, "versions": versions, "steps": self.scrubber.scrub(self.steps)}


def _only(mapping, *keys):
    return {key: mapping[key] for key in keys if mapping.get(key)}


def main(arguments, environ=os.environ, cluster=None):
    if not arguments or arguments[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        return 2
    infra, cluster = arguments[0], cluster or f"smoke-{uuid.uuid4().hex[:6]}"
    try:
        smoke = Smoke(infra, arguments[1:], environ, cluster)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    try:
        smoke.run()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    finally:
        file = Path(f"{cluster}.json")
        file.write_text(json.dumps(smoke.report(), indent=2) + "\n")
    if smoke.passed:
        print(f"{infra} ran a job, and nothing is left.")
    else:
        print(f"Failed: {', '.join(name for name, step in smoke.steps.items() if not step['passed'])}.")
    if "launch" in smoke.steps and not smoke.steps.get("leftovers", {}).get("passed"):
        down = f"ansible-playbook skylaunch.cluster.down -e sky_cluster={cluster} -e sky_infra={infra}"
        print(f"Something may still be billing. Run this, with the same options: {down}")
    print(f"The report is {file.resolve()}. Nothing was sent: read it, and attach it to an issue if you like.")
    return 0 if smoke.passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
