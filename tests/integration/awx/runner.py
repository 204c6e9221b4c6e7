"""Runs the repository's playbooks as AWX does: through ansible-runner, each job with nothing from the one before."""

import contextlib
import itertools
import json
import os
import threading
from functools import cache

import psutil
import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.keys import new_key_pair
from ansible_runner import Runner, RunnerConfig

from tests.support.paths import REPOSITORY
from tests.support.watching import eventually, kill, processes_of


@cache
def definitions():
    found = {}
    for path in (REPOSITORY / "awx/vars").iterdir():
        found |= yaml.safe_load(path.read_text())
    return found


def blank_survey(verb):
    (template,) = (each for each in definitions()["skylaunch_job_templates"] if each["verb"] == verb)
    return {definitions()["skylaunch_questions"][name]["variable"]: "" for name in template["questions"]}


class Awx:
    """`credentials` is the environment that AWX would inject, and `variables` the templates' own extra variables."""

    def __init__(self, folder, image, credentials=(), variables=()):
        self.folder, self.image = folder, image
        self.credentials, self.variables = dict(credentials), dict(variables)
        self.private_key, self.public_key = new_key_pair()
        self.jobs = []
        self._ids = itertools.count(41)

    def start(self, verb, *, playbook=None, verbosity=0, **answers):
        number = next(self._ids)
        variables = {**self.variables, **blank_survey(verb), **answers, "awx_user_name": "ada", "awx_job_id": number}
        job = Job(self, self.folder / f"job-{number}", playbook or f"playbooks/{verb}.yml", variables, verbosity)
        self.jobs.append(job)
        return job

    def run(self, verb, **answers):
        return self.start(verb, **answers).finish()

    def close(self):
        for job in self.jobs:
            job.end()


class Job:
    def __init__(self, awx, folder, playbook, variables, verbosity):
        self.folder, self.home, self.events = folder, folder / "home", []
        self._cancelled = False
        self.home.mkdir(parents=True)
        (folder / "env").mkdir()
        (folder / "env/extravars").write_text(json.dumps(variables, default=os.fspath))
        (folder / "other.cfg").touch()
        environment = {
            "PATH": f"{awx.image}:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "ANSIBLE_CONFIG": str(folder / "other.cfg"),
            **awx.credentials,
        }
        config = RunnerConfig(
            private_data_dir=str(folder), project_dir=str(REPOSITORY), playbook=playbook, envvars=environment,
            ssh_key=awx.private_key, cmdline="-u root", verbosity=verbosity, quiet=True,
            settings={"pexpect_timeout": 0.2},
        )  # fmt: skip
        config.prepare()
        for inherited in os.environ.keys() - environment.keys():
            config.env.pop(inherited, None)
        self._runner = Runner(config, cancel_callback=lambda: self._cancelled, event_handler=self.events.append)
        self._thread = threading.Thread(target=self._runner.run)
        self._thread.start()

    @property
    def output(self):
        return "\n".join(event.get("stdout", "") for event in list(self.events))

    @property
    def result(self):
        (stats,) = (event for event in self.events if event["event"] == "playbook_on_stats")
        return stats["event_data"]["artifact_data"]["sky_result"]

    def await_that(self, condition, what):
        eventually(lambda: condition() or not self._thread.is_alive(), what, 500)
        assert self._thread.is_alive(), self.output[-6000:]

    def await_output(self, text):
        self.await_that(lambda: text in self.output, repr(text))

    def finish(self, status="successful"):
        self._thread.join(540)
        assert self._runner.status == status, self.output[-6000:]
        self.end()
        return self

    def cancel(self):
        """Nothing of Ansible may go on, even where no container ends with the job."""
        self._cancelled = True
        self._thread.join(540)
        eventually(lambda: not any(map(_is_ansible, processes_of(self.home))), "Ansible's workers to end")
        return self.finish("canceled")

    def end(self):
        """The container's end takes kept SSH connections with it."""
        self._cancelled = True
        self._thread.join(540)
        kill(processes_of(self.home))


def _is_ansible(process):
    with contextlib.suppress(psutil.Error):
        return any(word.endswith("/ansible-playbook") for word in process.cmdline())
    return False
