"""What we give AWX and ansible-builder. No AWX is run: the rules here are those of its API, restated."""

import re
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import jinja2.sandbox
import pytest
import yaml
from ansible_collections.skylaunch.cluster.plugins.lookup import credential_types
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import variables
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from packaging.requirements import Requirement

from tests.integration.awx.recorder import recording_api
from tests.integration.awx.runner import blank_survey, definitions
from tests.prepare.awx_collection import COLLECTIONS
from tests.support.ansible import BIN, Controller
from tests.support.needs import need
from tests.support.paths import REPOSITORY

TEMPLATES = definitions()["skylaunch_job_templates"]
QUESTIONS = definitions()["skylaunch_questions"]
TYPES = credential_types.LookupModule().run([])
# AWX takes a file for a playbook by these keys. It does not know ansible.builtin.import_playbook.
LISTED_BY_AWX = re.compile(r"^[ -]*(hosts|import_playbook):", re.MULTILINE)


def test_awx_lists_the_playbook_at_the_top_of_the_project():
    assert LISTED_BY_AWX.search((REPOSITORY / "launch.yml").read_text())


def test_every_playbook_has_a_template():
    assert sorted(each["verb"] for each in TEMPLATES) == sorted(
        path.stem for path in REPOSITORY.glob("playbooks/*.yml")
    )


@pytest.mark.parametrize("verb", ["down", "stop", "cancel", "autostop", "storage_delete"])
def test_a_template_that_ends_something_asks_for_the_place(verb):
    assert "sky_infra" in blank_survey(verb)


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template["verb"])
def test_a_template_has_a_playbook_that_awx_lists_and_a_survey_that_may_stay_blank(template):
    text = (REPOSITORY / f"playbooks/{template['verb']}.yml").read_text()
    assert LISTED_BY_AWX.search(text)
    answers = blank_survey(template["verb"])
    assert len(answers) == len(template["questions"])  # AWX refuses a variable that is asked for twice
    variables.review_extra_variables(list(answers))
    assert variables.read({name.removeprefix("sky_"): answer for name, answer in answers.items()}) == {}


def test_questions_have_the_fields_of_awxs_surveys_and_their_choices_are_understood():
    assert QUESTIONS.keys() == {name for template in TEMPLATES for name in template["questions"]}
    for question in QUESTIONS.values():
        extra = "choices" if question["type"] == "multiplechoice" else "max"
        assert question.keys() == {"type", "question_name", "question_description", "variable", "required", extra}
        assert question["type"] in ("text", "textarea", "password", "multiplechoice")
        assert isinstance(question["required"], bool)
        name = question["variable"].removeprefix("sky_")
        if extra == "choices":
            requests = [Request({name: choice}, {}) for choice in question["choices"]]
            read = [each.task.resources[0].use_spot if name == "use_spot" else each.get(name) for each in requests]
            assert read == (["auto", "always", "never"] if name == "setup" else [True, False])


def inject(credential_type, inputs, folder):
    """The environment that AWX makes of a credential."""
    render = jinja2.sandbox.ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string
    paths = {}
    for key, template in credential_type["injectors"].get("file", {}).items():
        (folder / key).write_text(render(template).render(inputs))
        paths[key.removeprefix("template.")] = str(folder / key)
    known = {**inputs, "tower": SimpleNamespace(filename=SimpleNamespace(**paths))}
    return {name: render(template).render(known) for name, template in credential_type["injectors"]["env"].items()}


def test_every_provider_with_credentials_is_enabled_by_a_type_and_not_by_a_blank_one(tmp_path):
    made = {each["name"]: each for each in TYPES}
    served_by_awx = []
    for about in map(registry.about, registry.names()):
        if (credential_type := made.get(f"Skylaunch {about.title}")) is None:
            served_by_awx += [about.name] * bool(about.credential_variables)
            continue
        fields = credential_type["inputs"]["fields"]
        assert len({field["id"] for field in fields}) == len(about.credential_variables)
        assert all(re.fullmatch(r"[a-z_]\w*", field["id"]) for field in fields)
        assert any(field["secret"] for field in fields)
        for inputs, is_enabled in (({field["id"]: "filled-in" for field in fields}, True), ({}, False)):
            environ = {"HOME": str(tmp_path), **inject(credential_type, inputs, tmp_path)}
            assert about.has_credentials(Context(tmp_path, environ=environ)) == is_enabled, about.name
    assert set(served_by_awx) == {"aws", "gcp", "azure", "kubernetes", "vsphere"} & set(registry.names())


def test_a_variable_that_names_a_file_is_filled_in_as_its_text(tmp_path):
    about = SimpleNamespace(title="X", credentials_hint="", credential_variables=("X_KEY_FILE", "X_REGION"))
    made = credential_types._credential_type(about)
    assert [(field["secret"], field["multiline"]) for field in made["inputs"]["fields"]] == [(True, True), (False,) * 2]
    environ = inject(made, {"x_key_file": "one\ntwo"}, tmp_path)
    assert (tmp_path / environ["X_KEY_FILE"]).read_text() == "one\ntwo" and environ["X_REGION"] == ""


def test_the_modules_of_awx_accept_the_definitions(tmp_path):
    need(COLLECTIONS.exists(), "awx.awx: python -m tests.prepare awx_collection")
    some = [template for template in TEMPLATES if template["verb"] in ("launch", "reap")]
    with recording_api(organizations=["Default"], credentials=["ssh"]) as (url, store):
        env = {"CONTROLLER_HOST": url, "CONTROLLER_OAUTH_TOKEN": "t", "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
        Controller(tmp_path, env).run(
            REPOSITORY / "awx/configure.yml", skylaunch_repository="https://example.org/sky.git",
            skylaunch_image="example.org/sky", skylaunch_credentials=["ssh"], skylaunch_job_templates=some,
        )  # fmt: skip
    assert [{key: each[key] for key in TYPES[0]} for each in store["credential_types"]] == TYPES
    launch, reap = store["job_templates"]
    assert (launch["playbook"], launch["survey_enabled"]) == ("playbooks/launch.yml", True)
    for prompt in ("variables", "credential", "inventory"):
        assert launch[f"ask_{prompt}_on_launch"] and reap[f"ask_{prompt}_on_launch"]
    (survey,) = store[f"job_templates/{launch['id']}/survey_spec"]
    assert survey["spec"] == [QUESTIONS[name] for name in some[0]["questions"]]
    assert not reap["survey_enabled"] and store[f"job_templates/{reap['id']}/credentials"]
    assert [each["unified_job_template"] for each in store["schedules"]] == [reap["id"]]


def requirements(lines):
    return [Requirement(text) for line in lines if (text := line.partition("#")[0].strip())]


def test_the_execution_environment_holds_the_collection_and_what_it_needs(image, tmp_path):
    def run(*argv):
        env = {"HOME": str(tmp_path), "LANG": "C.UTF-8"}
        done = subprocess.run(
            argv, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr

    run(BIN / "ansible-builder", "create", "--file", REPOSITORY / "execution-environment.yml", "--context", "context")
    # The image's own steps, with this folder for its /build.
    build = tmp_path / "context/_build"
    (wanted,) = yaml.safe_load((build / "requirements.yml").read_text())["collections"]
    source = wanted["name"].replace("/build", str(build))
    run(image / "python", BIN / "ansible-galaxy", "collection", "install", "-p", "image", source)
    run(sys.executable, build / "scripts/introspect.py", "introspect", "image", "--write-pip=pip", "--write-bindep=apt")

    installed = tmp_path / "image/ansible_collections/skylaunch/cluster"
    plays = ("plays/launch.yml", "plays/tasks/user_roles.yml")
    assert all((installed / "playbooks" / path).is_file() for path in (*plays, "files/example/task.yaml"))
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [line for name in ("aws", "gcp", "kubernetes") for line in project["optional-dependencies"][name]]
    needed = {each.name for each in requirements(project["dependencies"] + extras)} - {"ansible-core", "pyyaml"}
    needed.remove("click")  # for the command, which the collection does not hold
    found = requirements((tmp_path / "pip").read_text().splitlines())
    assert {each.name for each in found} == needed, "meta/requirements.txt must follow pyproject.toml"
    assert {bound.operator for each in found for bound in each.specifier} == {">="}
    assert "rsync" in (tmp_path / "apt").read_text()
