import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving import haproxy
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.front import digest_of


@pytest.mark.parametrize("token", ["two words", "two\nlines", "sésame", " ", "x" * 5000])
def test_a_token_that_no_header_can_carry_is_refused_unquoted(token):
    with pytest.raises(InputError, match=r"^sky_service_token must be ASCII .* openssl rand -hex 32$"):
        digest_of(token)


def test_a_token_from_a_file_may_end_in_a_line_break():
    assert digest_of("abc\n") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def test_a_missing_haproxy_gets_its_cure(monkeypatch):
    monkeypatch.setattr(haproxy.shutil, "which", lambda *_, **__: None)
    with pytest.raises(SkyError, match="sudo apt-get install haproxy"):
        haproxy.find_haproxy()


def test_an_old_haproxy_is_refused(tmp_path, monkeypatch):
    (tmp_path / "haproxy").write_text("#!/bin/sh\necho HA-Proxy version 2.0.33-0ubuntu0.1 2023/10/31\n")
    (tmp_path / "haproxy").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SkyError, match=r"2\.4 or later, and .* is version 2\.0\. Use Ubuntu 22\.04"):
        haproxy.find_haproxy()
