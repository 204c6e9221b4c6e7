"""Python, conda and logins, as jobs and people find them."""

import subprocess
import sys

from ansible_collections.skylaunch.cluster.plugins.module_utils.node import bundles, runtime
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.inventory.hosts import Host
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import bundle
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import open_channel

from tests.integration.node.helpers import Remote, run_job
from tests.prepare import conda
from tests.support.needs import need


def test_a_created_machine_gives_jobs_and_logins_one_python_with_the_machines_packages_and_index(bed, tmp_path):
    machine = bed.boot(files={"/usr/lib/python3/dist-packages/from_apt.py": ""})
    remote = Remote(machine)
    assert remote("runtime", own_machine=False)["changed"]
    # As an earlier version left it.
    remote.job("cd ~/node; rm -r stages/job-tools settings; sed -i '/^include-system/s/true/false/' job-env/pyvenv.cfg")
    assert remote("runtime", own_machine=False) == {"changed": True, "said": []}
    assert not remote("runtime", own_machine=False)["changed"]
    assert machine.path("/home/ubuntu/.bashrc").read_text().count("Begin skylaunch") == 1

    where = "python3 -c 'import from_apt, idna, six; print(idna.__file__, six.__file__)'"
    places = remote.job(f"set -e; pip install -q --user idna; uv pip install -q six; {where}")
    assert [place.partition("/lib/")[0] for place in places.split()] == [
        "/home/ubuntu/.local",
        "/home/ubuntu/node/job-env",
    ]
    installs = """set -e
        place() { "$1" -c 'import click; print(click.__file__.partition("/lib/")[0])'; }
        uv pip install -q --system click; place python
        mkdir -p project/inner; cd project; uv venv -q; cd inner; uv pip install -q click; place ../.venv/bin/python
        cd; mkdir image; ln -s /usr/bin/python3 image/python
        PATH=~/image:$PATH uv pip list 2>&1 | head -n 1"""
    assert remote.job(installs).splitlines() == [
        "/home/ubuntu/node/job-env",
        "/home/ubuntu/sky_workdir/project/.venv",
        f"Using Python {machine.run(['python3', '-V']).stdout.split()[1]} environment at: /usr",
    ]
    late = (
        "uv venv -q ~/env; . ~/env/bin/activate; echo 'late() { command -v python; }' >> ~/.bashrc; . ~/.bashrc; late"
    )
    assert remote.job(late) == "/home/ubuntu/env/bin/python\n"

    channel = open_channel(Host(machine.name, bed.host_variables(machine)).access(), machine.name, tmp_path)
    probe = f"{where}; type -t conda; uv pip install -q --reinstall six && command -v pip"
    for words, typed in ([probe], ""), ([], probe):
        done = subprocess.run([*channel.prefix, *words], input=typed, capture_output=True, text=True, check=False)
        assert done.stdout.endswith(f"{places}function\n/home/ubuntu/node/job-env/bin/pip\n"), done
    assert channel.run(["sh", "-c", "command -v python3"]).stdout == b"/usr/bin/python3\n"
    as_ansible = subprocess.check_output([*channel.prefix, "/bin/sh -c 'command -v python3'"])
    assert as_ansible == b"/usr/bin/python3\n"
    channel.close()

    remote("runtime", own_machine=False, index_url=bed.published_index_url)
    assert f"Looking in indexes: {bed.published_index_url}\n" in remote.job("pip download six")


def test_conda_is_installed_when_only_a_script_of_the_workdir_uses_it(new_layout, tmp_path):
    need((conda.HOME / "ready").exists(), "conda: python -m tests.prepare conda")
    installer, made = tmp_path / "installer.sh", tmp_path / "env"
    (made / "conda-meta").mkdir(parents=True)
    (made / "conda-meta/history").touch()
    request = runtime.RuntimeRequest(borrowed_python=sys.executable, conda_installer=str(installer))

    def node_with(name, text):
        layout = new_layout(name)
        bundles.unpack(layout, "code", bundle.archive())
        bundles.activate(layout, "code")
        runtime.ensure(layout, request)
        (layout.private_home / "sky_workdir/train.sh").write_text(text)
        return layout

    node = node_with("by function", f"set -eu; conda activate {made}; echo $CONDA_PREFIX")
    installer.write_text('mkdir "$3"; echo no room; exit 1')
    assert "Could not install conda: no room" in run_job(node, "bash train.sh", 1)
    assert not node.conda.exists()
    installer.write_text(f'ln -s {conda.HOME} "$3"')
    assert run_job(node, "true") == ""
    assert run_job(node, "bash train.sh") == f"Installing conda\n{made}\n"
    assert run_job(node, "bash train.sh; command -v python") == f"{made}\n{node.job_env}/bin/python\n"
    assert runtime.is_current(node, request)

    node = node_with("program", "conda --version")
    assert run_job(node, "env -u 'BASH_FUNC_conda%%' sh train.sh").startswith("Installing conda\nconda ")
    node = node_with("by path", f"source activate {made}; echo $CONDA_PREFIX; ls ~/miniconda3/bin/conda >/dev/null")
    assert run_job(node, "bash train.sh") == f"Installing conda\n{made}\n"
    node = node_with("own", "command -v conda || echo bash Miniconda3-latest.sh -p ~/miniconda3/ >/dev/null")
    assert run_job(node, "bash train.sh") == ""
