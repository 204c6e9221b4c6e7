"""Runs many tasks in one playbook, whatever their outcome, and hands back what each printed."""

import re

from tests.support.ansible import Controller


def task(module, keywords=None, **options):
    return {f"skylaunch.cluster.{module}": options, **(keywords or {})}


def instances(keywords=None, **options):
    return task("sky_instances", keywords, **options)


def begin(verb):
    return {"ansible.builtin.import_role": {"name": "skylaunch.cluster.request"}, "vars": {"request_verb": verb}}


class Printed(str):
    __slots__ = ()

    @property
    def outcome(self):
        return "failed" if "...ignoring" in self else "changed" if "changed: [" in self else "ok"


def play(controller, tasks, *flags, **keywords):
    """`tasks` is by name, and so is the answer. Line breaks are taken out, as Ansible wraps warnings."""
    named = [{"name": name, "ignore_errors": True, **body} for name, body in tasks.items()]
    output = controller.run([{"hosts": "localhost", "gather_facts": False, **keywords, "tasks": named}], *flags).output
    parts = re.split(r"^(?:TASK \[(.*)\]|PLAY RECAP) \**$", output, flags=re.MULTILINE)
    return {name: Printed(" ".join(text.split())) for name, text in zip(parts[1::2], parts[2::2], strict=True)}


def with_only(clouds, *fakes, name="controller", **more):
    """A controller that has the credentials of just those. Of one `name`, they share a home."""
    environment = {key: value for fake in fakes for key, value in fake.environment.items()}
    return Controller(clouds.folder / name, {**environment, **more}, clouds.variables)


def local_names(controller):
    return sorted(path.parent.name.split("-")[1] for path in controller.home.glob("local/*/0.json"))
