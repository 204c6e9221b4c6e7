"""Writes the pages that come from the code: python docs/generate.py"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import About
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

DOCS = Path(__file__).resolve().parent
NOTICE = "<!-- Made by docs/generate.py. Edit its sources, not this page. -->"
ABILITIES = {
    "Stop": "stop",
    "Spot": "spot",
    "Several nodes": "multi_node",
    "Ports": "ports",
    "Images": "images",
    "Disk size": "disk_size",
    "Volumes": "volumes",
    "Ends itself": "self_stop",
    "Second controller": "authorize",
}
STANDING = ("Checked against", "Checked on", "Known limits")
# These talk to no provider's API, so the tests run the real thing.
OWN_MACHINES = {"inventory": "own-hosts.md", "local": None}


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def link(about: About) -> str:
    page = OWN_MACHINES.get(about.name, f"providers/{about.name}.md")
    return f"[`{about.name}`]({page})" if page else f"`{about.name}`"


def standing(name: str) -> dict[str, str]:
    """The items under "Standing" on the provider's own page, with their links made to work from docs/."""
    if name in OWN_MACHINES:
        return {}
    part = (DOCS / "providers" / f"{name}.md").read_text().partition("\n## Standing\n")[2].partition("\n#")[0]
    part = re.sub(r"\]\((?!\w+:)", "](providers/", part).replace("](providers/../", "](")
    part = part.replace("](providers/#", f"](providers/{name}.md#")
    items = dict(re.findall(r"^- \*\*(.+?):\*\* (.*(?:\n +\S.*)*)", part, re.MULTILINE))
    if tuple(items) != STANDING:
        raise SystemExit(f"docs/providers/{name}.md needs a section Standing with the items {', '.join(STANDING)}.")
    return {key: " ".join(text.split()) for key, text in items.items()}


def standing_section(about: About) -> str:
    items = {**standing(about.name), "Tests run against": f"{about.tested_against}."}
    lines = [
        textwrap.fill(
            f"- **{key}:** {text}", 120, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for key, text in items.items()
    ]
    return "\n".join([f"### {about.title}{' (experimental)' * about.experimental}", "", *lines])


def providers_page() -> str:
    providers = [registry.about(name) for name in registry.names()]
    rows = [
        [
            link(about) + " (experimental)" * about.experimental,
            about.extra or "-",
            *("yes" if getattr(about.capabilities, field) else "-" for field in ABILITIES.values()),
            about.forgotten_machine,
        ]
        for about in providers
    ]
    sections = "\n\n".join(map(standing_section, providers))
    return f"""# Providers

{NOTICE}

None has been run against a real cloud account: [Standing](#standing) says what each was checked against instead. The
planner never picks a provider for a task that needs what it lacks. "Ends itself" means without your own API key on the
machine, and "Second controller" that another machine can add its SSH key through the provider.

{table(["Provider", "pip extra", *ABILITIES, "A forgotten machine"], rows)}

## Standing

"Checked against" lists the sources that our code was read beside. A provider is **experimental** where no current SDK,
API description or server of its maker checks our requests in the tests, which then rest on our own reading. A plan
marks it too.

{sections}
"""


def prose(text: str | list[str]) -> str:
    joined = " ".join([text] if isinstance(text, str) else text)
    return re.sub(r"\b(?:C|V|O|M|P|E|RV)\(([^()]*)\)", r"`\1`", " ".join(joined.split()))


def ansible_doc(*words: str) -> dict[str, Any]:
    command = [str(Path(sys.executable).with_name("ansible-doc")), "--json", *words]
    return json.loads(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)


def section(name: str, kind: str, plugin: Mapping[str, Any]) -> str:
    doc = plugin["doc"]
    options = sorted(doc.get("options", {}).items())
    # Those that stand in for a variable are described once, on that page.
    variables = [key for key, option in options if f"`sky_{key}` is used" in prose(option["description"])]
    own = [
        [
            f"`{key}`",
            "required" if option.get("required") else json.dumps(option.get("default")).replace("null", "-"),
            prose(option["description"]),
        ]
        for key, option in options
        if key not in variables
    ]
    parts = [f"## {name.rpartition('.')[2]} ({kind})", f"{doc['short_description']}. {prose(doc['description'])}"]
    parts += [table(["Option", "Default", "Meaning"], own)] if own else []
    if variables:
        parts.append(
            f"Options that stand in for [variables](variables.md): {', '.join(f'`{key}`' for key in variables)}."
        )
    if plugin.get("return"):
        parts.append(
            table(
                ["Returns", "Meaning"],
                ([f"`{key}`", prose(each["description"])] for key, each in plugin["return"].items()),
            )
        )
    return "\n\n".join(parts)


def reference_page() -> str:
    sections = []
    for kind, folder in (("module", "modules"), ("inventory", "inventory"), ("connection", "connection")):
        names = [f"skylaunch.cluster.{path.stem}" for path in (DOCS.parent / "plugins" / folder).glob("[!_]*.py")]
        plugins = ansible_doc("-t", kind, *names) if names else {}
        sections += [section(name, kind, plugins[name]) for name in sorted(plugins)]
    intro = "`ansible-doc skylaunch.cluster.NAME` has each plugin's whole page, with examples."
    return "\n\n".join(["# Plugin reference", NOTICE, intro, *sections]) + "\n"


PAGES = {"providers.md": providers_page, "reference.md": reference_page}

if __name__ == "__main__":
    for file_name, make in PAGES.items():
        (DOCS / file_name).write_text(make())
