import ast
import re
import runpy

import pytest
import yaml

from tests.support.paths import REPOSITORY

GENERATED = runpy.run_path(str(REPOSITORY / "docs" / "generate.py"))["PAGES"]


@pytest.mark.parametrize("page", GENERATED)
def test_a_generated_page_is_current(page):
    assert (REPOSITORY / "docs" / page).read_text() == GENERATED[page](), "run: python docs/generate.py"


def test_no_link_is_broken():
    pages = [
        REPOSITORY / "README.md",
        *(path for name in ("docs", "examples", "roles") for path in (REPOSITORY / name).rglob("*.md")),
    ]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def examples_of(module):
    tree = ast.parse((REPOSITORY / "plugins" / "modules" / f"{module}.py").read_text())
    [text] = [
        node.value.value for node in tree.body if isinstance(node, ast.Assign) and node.targets[0].id == "EXAMPLES"
    ]
    return yaml.safe_load(text)


def test_the_examples_of_the_controllers_modules_run(controller):
    (controller.folder / "project").mkdir()
    alone = ["request", "finish", "report", "plan", "network", "instances", "provider_info", "gpu_info", "reap"]
    on_a_cluster = [
        "packages",
        "runtime",
        "files",
        "job",
        "job_info",
        "logs",
        "cancel",
        "download",
        "autostop",
        "cluster_info",
    ]
    managed = ["managed_job", "managed_job_info", "managed_logs", "managed_cancel", "pool"]
    tasks = [task for name in [*alone, *on_a_cluster, *managed, "node_failure"] for task in examples_of(f"sky_{name}")]
    tasks += [
        {"skylaunch.cluster.sky_instances": {"cluster": name, "state": "absent"}}
        for name in ("demo", "jobs-controller-local")
    ]
    demo = {
        "import_playbook": "skylaunch.cluster.launch",
        "vars": {"sky_cluster": "demo", "sky_infra": "local", "sky_num_nodes": 1},
    }
    run = controller.run([demo, {"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    assert "[rank 0] hello from rank 0" in run.output
    assert not list(controller.home.glob("local/*"))
