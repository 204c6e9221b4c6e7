import os
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.listing import list_folder
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.needs import need_programs
from tests.support.trees import write_tree

FILES = [
    f"{folder}{name}"
    for folder in ("", "a/", "a/a/", "a/b/", "b/", "b/a/b/")
    for name in ("x", "x.py", "ab", "b.log", "x y", "x ", "#x", "!x", "[x]", "X")
]
PIECES = ["a", "b", "x", "/", "/", "*", "*", "**/", "/**", "?", ".py", ".log", "[ab]", "[!a]", "[a-x]", "[[:upper:]]",
          " ", "\\ ", "\\#", "#", "\\!", "[", "\\[x]", "\\"]  # fmt: skip
line = st.builds(
    str.__add__, st.sampled_from(["", "", "!"]), st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
)
rules = st.lists(line, max_size=5).map("\n".join)


def listed(top):
    return {path for path, entry in list_folder(str(top)).items() if len(entry) > 1 and not path.startswith(".git/")}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    need_programs("git")
    top = write_tree(tmp_path_factory.mktemp("repository"), dict.fromkeys(FILES, ""))
    subprocess.run(["git", "init", "--quiet", top], check=True)
    return top


@settings(max_examples=300)
@given(outer=rules, inner=rules, private=rules)
@example(outer="*\n!*/\n!*.py", inner="", private="")
@example(outer="a/\n!a/x", inner="!x", private="")
@example(outer="a/*\n!a/b\n*.log", inner="!b.log\n/b/x", private="ab\nx")
@example(outer="\ufeffx.py\r\nb/**/b\r\n", inner="**/x", private="")
def test_what_is_left_out_is_what_git_ignores(repository, outer, inner, private):
    write_tree(repository, {".gitignore": outer, "a/.gitignore": inner, ".git/info/exclude": private})
    command = ["git", "-c", "core.excludesFile=", "ls-files", "-z", "--others", "--exclude-standard"]
    by_git = subprocess.check_output(command, cwd=repository, text=True).split("\0")[:-1]
    assert listed(repository) == set(by_git)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_skyignore_replaces_every_gitignore_however_it_was_saved(tmp_path, encoding):
    write_tree(tmp_path, {".gitignore": "data", "data/.gitignore": "*", "data/x": "", "café": "", "big": ""})
    (tmp_path / ".skyignore").write_bytes("café\r\nbig\r\n.*\r\n".encode(encoding))
    assert listed(tmp_path) == {"data/x"}


def test_rules_saved_with_bare_carriage_returns_count(tmp_path):
    write_tree(tmp_path, {".skyignore": "*.bin\r.*\r", "a.bin": "", "x": ""})
    assert listed(tmp_path) == {"x"}


@pytest.mark.timeout(60)
def test_a_rule_with_many_stars_does_not_hang(tmp_path):
    write_tree(tmp_path, {".skyignore": "*a" * 30 + "*b\n.*", "a" * 200: "", "a" * 200 + "b": ""})
    assert listed(tmp_path) == {"a" * 200}


def test_a_repository_goes_whole_and_our_own_home_and_pipes_never_do(tmp_path):
    write_tree(tmp_path, {".gitignore": "logs/", ".git/logs/HEAD": "", "logs/x": "", "home/key": ""})
    os.mkfifo(tmp_path / "pipe")
    found = list_folder(str(tmp_path), [str(tmp_path / "home")])
    assert set(found) == {".gitignore", ".git", ".git/logs", ".git/logs/HEAD"}
