import shutil
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError

from tests.integration.files.servers import TOKEN, PrivateRepository, serving
from tests.support.trees import files_holding, read_tree, write_tree


@pytest.fixture
def repository(tmp_path):
    made = PrivateRepository(tmp_path / "origin")
    made.first = made.commit({"version": "first", "only-first": ""})
    made.git("tag", "--annotate", "--message=One", "v1")
    (made.folder / "only-first").unlink()
    made.second = made.commit({"version": "second"})
    made.third = made.commit({"version": "third"})
    with serving(made.answer) as url:
        made.url = f"{url}/.git"
        yield made


def git_in(workdir, *words):
    return subprocess.check_output(["git", "-c", "safe.directory=*", *words], cwd=workdir, text=True).strip()


def test_fault_28_branch_tag_and_commit_give_every_node_the_same_commit_and_leave_no_token(hosts, repository, tmp_path):
    hosts.environ["GIT_TOKEN"] = TOKEN
    (tmp_path / ".gitconfig").write_text("[credential]\nhelper = store\n")
    spy = write_tree(
        tmp_path / "spy", {"git": f'#!/bin/sh\necho "$@" >> {tmp_path}/argv\nexec {shutil.which("git")} "$@"\n'}
    )
    (spy / "git").chmod(0o755)
    hosts.environ["PATH"] = f"{spy}:{hosts.environ['PATH']}"
    task = {"num_nodes": 2, "workdir": {"url": repository.url}}
    steps = [("v1", "first"), (repository.second, "second"), (repository.first[:8], "first"), ("main", "third")]
    for ref, version in steps:
        assert hosts.launch(task, git_ref=ref)
        assert hosts.nodes.cluster.sources.commit.id == getattr(repository, version)
        for workdir in hosts.workdirs:
            assert git_in(workdir, "log", "--format=%H") == getattr(repository, version)
            assert (workdir / "version").read_text() == version
            assert (workdir / "only-first").exists() == (version == "first")
        write_tree(hosts.workdirs[0], {"result": "the job's"})
    assert not hosts.launch(task)
    assert git_in(hosts.workdirs[0], "status", "--short", "--branch") == "## main\n?? result"
    assert git_in(hosts.workdirs[0], "remote", "get-url", "origin") == repository.url
    assert "fetch" in (tmp_path / "argv").read_text()
    assert files_holding(TOKEN, tmp_path, *hosts.roots) == []


def test_the_commit_is_settled_before_the_machines_and_a_token_in_the_url_stays_here(local, repository):
    plan = local.plan({"num_nodes": 2}, git_url=repository.url.replace("//", f"//me:{TOKEN}@"), git_ref="main")
    repository.commit({"version": "pushed meanwhile"})
    assert local.carry_out(plan)
    local.roots = sorted((local.folder / "home").glob("**/node-[01]"))
    assert [read_tree(workdir)["version"] for workdir in local.workdirs] == ["third", "third"]
    assert files_holding(TOKEN, local.folder) == []


@pytest.mark.parametrize(
    ("ref", "token", "complaint"),
    [
        ("mian", TOKEN, "has no branch, tag or commit 'mian'. Did you mean 'main'?"),
        ("0123456789" * 4, TOKEN, "has no branch, tag or commit '0123"),
        ("--upload-pack=true", TOKEN, "has no branch, tag or commit '--upload"),
        ("main", "a-wrong-token", "A private repository needs GIT_TOKEN"),
    ],
)
def test_a_wrong_ref_or_token_fails_in_the_plan(local, repository, ref, token, complaint):
    with pytest.raises(InputError) as failure:
        local.plan({"workdir": {"url": repository.url, "ref": ref}, "secrets": {"GIT_TOKEN": token}})
    assert complaint in str(failure.value)
    assert token not in str(failure.value)


def test_a_repository_over_ssh_is_read_with_the_named_key(local, bed, tmp_path):
    server = bed.boot()
    script = "git init -q r; cd r; echo 1 > x; git add x; git -c user.name=T -c user.email=t@example.org commit -qm One"
    server.run(["sh", "-ec", script], user=server.user)
    local.environ["GIT_SSH_COMMAND"] = f"ssh -F none -o UserKnownHostsFile={tmp_path}/known -o IdentityAgent=none"
    assert local.launch(
        {"workdir": {"url": f"{server.user}@{server.ip}:r"}, "envs": {"GIT_SSH_KEY_PATH": str(bed.key)}}
    )
    assert (local.workdirs[0] / "x").read_text() == "1\n"
