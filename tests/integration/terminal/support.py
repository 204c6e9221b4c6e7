"""Runs programs as a person does, and says what a login must do on every kind of node."""

import socket
import subprocess
import urllib.request

from tests.support.command import PROGRAM, Terminal, at_a_terminal


def run(controller, *argv, status=0, given=""):
    options = {"env": controller.env, "cwd": controller.folder, "capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run(argv, input=given, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def playbook_at_a_terminal(controller, playbook, variables, status=0, **environment):
    argv = [controller.programs / "ansible-playbook", playbook, "-e", variables]
    env = {**controller.env, "NO_COLOR": "1", **environment}
    with Terminal(argv, controller.folder, env) as terminal:
        assert terminal.wait() == status, terminal.shown
        assert b"\x1b" not in terminal.data
        return terminal.shown


def ssh(controller, *words, **options):
    return run(controller, *PROGRAM, "ssh", *words, **options)


def assert_opens_a_shell(controller, name, python, prompt="# "):
    """With job control, the terminal's size and the job's Python; its status comes back."""
    with at_a_terminal(controller, "ssh", name) as terminal:
        terminal.expect(prompt, 120)
        terminal.type('echo "in ${PWD##*/} at $LINES $COLUMNS with $(type -P python)."\n')
        terminal.expect(f"in sky_workdir at 24 100 with {python}.", 60)
        # Not a shell that prints and then becomes `sleep`, which would lose a Ctrl-C in between.
        terminal.type("bash -c 'echo sle$()eping; while :; do read -t 1; done'\n")
        terminal.expect("sleeping", 60)
        terminal.data = b""
        terminal.type("\x03")
        terminal.expect(prompt, 60)
        terminal.type("exit 7\n")
        assert terminal.wait(60) == 7


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def assert_forwards_a_port(controller, name):
    """To a server that listens on the node's loopback, until the session ends."""
    ours, theirs = free_port(), free_port()
    serve = (
        f"seq 100000 > page; python3 -m http.server --bind 127.0.0.1 {theirs} >/dev/null 2>&1 & "
        f"until (: </dev/tcp/127.0.0.1/{theirs}) 2>/dev/null; do sleep 0.2; done; echo serving; read; kill $!"
    )
    argv = [*PROGRAM, "ssh", name, "-L", f"{ours}:{theirs}", serve]
    with subprocess.Popen(argv, env=controller.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        assert session.stdout.readline() == b"serving\n"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _twice in range(2):
            with opener.open(f"http://127.0.0.1:{ours}/page", timeout=120) as page:
                assert page.read().split() == [b"%d" % number for number in range(1, 100001)]
        assert "can't listen" in ssh(controller, name, "-L", f"{ours}:{theirs}", "true", status=1).stderr
    assert (session.returncode, is_open(ours)) == (0, False)
