from string import ascii_letters, digits

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.url_masking import mask_urls, passwords_in
from hypothesis import given
from hypothesis import strategies as st


@given(
    scheme=st.sampled_from(["https://", "https:/", "git+ssh://", "/work/http:/", "socks5://"]),
    user=st.sampled_from(["me", "", "me@example.org", "a%40b"]),
    password=st.text(ascii_letters + digits + "@:#?%!$&'+=,/", max_size=12).filter(lambda text: ":/" not in text),
)
def test_fault_53_any_password_is_hidden_and_the_rest_stays(scheme, user, password):
    text = f"can't read '{scheme}{user}:x{password}@host:8/a' today"
    assert mask_urls(text) == f"can't read '{scheme}{user}:********@host:8/a' today"
    assert passwords_in(text) == [f"{user}:x{password}"]


def test_fault_53_a_token_in_the_users_place_is_hidden():
    token = "ghp_" + "a1" * 18
    assert mask_urls(f"https://{token}@a/b,https://me:pw@c") == "https://********@a/b,https://me:********@c"


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@example.org:22/r",
        "git@example.org:me/r",
        "https://example.org:8443/r.git@v1",
        "https://example.org/r@v1",
        "docker:example.org/image:1@sha256:0a",
        "http://[::1]:80/a me@example.org",
    ],
)
def test_what_holds_no_password_is_left(text):
    assert mask_urls(text) == text
