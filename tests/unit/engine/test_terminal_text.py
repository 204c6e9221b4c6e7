"""The OpenSSH file, forwardings, and the command that `queue` keeps."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import job_table, ssh_file, variables
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.parallel import each
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.forwarding import Forward


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh/config"


def put(home, key, name, size=1):
    return ssh_file.put(home, key, name, "stamp", [(f"{key}-{index}", ["Port 22"]) for index in range(size)])


def hosts(home):
    return [line[5:] for line in ssh_file.path(home).read_text().splitlines() if line.startswith("Host ")]


def test_a_short_name_is_never_a_pattern_and_never_takes_anothers_place(tmp_path, config):
    config.write_text("Host work lab\n  HostName example.org\n")
    put(tmp_path, "a", "dev", 2)
    names = {"b": "dev", "c": "dev-worker1", "d": "lab", "e": "*", "f": "two words", "g": "-oX"}
    assert [put(tmp_path, key, name) for key, name in names.items()] == [
        "b-0",
        "dev-worker1",
        "d-0",
        "e-0",
        "f-0",
        "g-0",
    ]
    assert hosts(tmp_path)[:2] == ["dev a-0", "a-1"]
    ssh_file.drop(tmp_path, "a")
    assert hosts(tmp_path)[0] == "dev b-0"


def test_launches_side_by_side_lose_no_entry_and_a_damaged_store_blocks_none(tmp_path, config):
    (tmp_path / "ssh_hosts.json").write_text('{"clusters": {"old": {"hosts": []}}}')
    each(lambda number: put(tmp_path, f"key{number}", f"name{number}"), range(12))
    assert len(hosts(tmp_path)) == 12


def test_setup_puts_one_line_first_and_keeps_the_rest_and_a_link(tmp_path, config):
    line = f'Include "{tmp_path}/a home/ssh_config"\n'.encode()
    (kept := tmp_path / "dotfiles").write_bytes(own := b"# caf\xe9\r\nHost one\n  " + line)
    kept.chmod(0o640)
    config.symlink_to(kept)
    assert [ssh_file.include(tmp_path / "a home") for _twice in range(2)] == [True, False]
    assert (kept.read_bytes(), kept.stat().st_mode & 0o777, config.is_symlink()) == (line + own, 0o640, True)


@pytest.mark.parametrize(
    ("text", "forward"),
    [
        ("8888", ("127.0.0.1", 8888, "localhost", 8888)),
        ("9:8", ("127.0.0.1", 9, "localhost", 8)),
        ("9:10.0.0.2:8", ("127.0.0.1", 9, "10.0.0.2", 8)),
        ("*:9:db:8", ("0.0.0.0", 9, "db", 8)),
        ("[::1]:9:[::1]:8", ("::1", 9, "::1", 8)),
    ],
)
def test_a_forwarding(text, forward):
    assert Forward.parse(text) == Forward.parse(str(Forward(*forward))) == Forward(*forward)


@pytest.mark.parametrize("text", ["", "0", "65536", "80:0", "a:80", "80:-oX:80", "9" * 5000, "1:2:3:4:5"])
def test_what_is_no_forwarding(text):
    with pytest.raises(InputError, match="is no forwarding"):
        Forward.parse(text)


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("#!/bin/bash\nset -e\n\ncd src\npython a.py \\\n  --lr 1\n", "cd src; python a.py --lr 1"),
        ("login hunter22", "login ********"),
        ("HF_TOKEN=hf_Ab12Cd34 run --seed=1234567", "HF_TOKEN=******** run --seed=1234567"),
        ("run --api-key 'Zz99Yy88'", "run --api-key '********'"),
        ("git clone https://me:pw123@host/x", "git clone https://me:********@host/x"),
        ("echo \x1b[2J" + "x" * 300, "echo [2J" + "x" * 189 + "..."),
    ],
)
def test_fault_28_the_kept_command_is_one_short_line_without_secrets(script, kept):
    assert job_table.command_of(script, ["hunter22"]) == kept


def test_jobs_are_ids_or_names_and_a_pattern_keeps_its_brackets():
    read = variables.read({"job": "3, train,2b", "matching": "[ab]*, run[12]"})
    assert read == {"job": [3, "train", "2b"], "matching": ["[ab]*", "run[12]"]}
    for bad in ({"job": "-1"}, {"job": "1.5"}, {"matching": []}, {"matching": ","}):
        with pytest.raises(InputError):
            variables.read(bad)
