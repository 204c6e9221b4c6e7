import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import variables
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.apt_sources import Sources, check_mirrors, parse
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.package_facts import Package
from hypothesis import given
from hypothesis import strategies as st

JAMMY = {"ID": "ubuntu", "ID_LIKE": "debian", "VERSION_CODENAME": "jammy"}
BOOKWORM = {"ID": "debian", "VERSION_CODENAME": "bookworm"}
VENDORS = [
    "deb [signed-by=/etc/apt/keyrings/docker.asc] https://download.docker.com/linux/ubuntu jammy stable",
    "deb https://ppa.launchpadcontent.net/deadsnakes/ppa/ubuntu/ jammy main",
    "deb https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2204/x86_64/ /",
    "deb https://apt.example.org/ubuntu jammy main",
]
DEB822 = """\
# A comment
Types: deb deb-src
URIs: http://deb.debian.org/debian
Suites: bookworm
  bookworm-backports
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg

types: deb
uris: mirror+file:/etc/apt/mirrors/debian-security.list
suites: bookworm-security
components: main

Enabled: no
Types: deb
URIs: http://deb.debian.org/debian
Suites: sid
Components: main

Types: deb
URIs: https://vendor.example.org/debian
Suites: bookworm
Components: main
Signed-By:
 -----BEGIN PGP PUBLIC KEY BLOCK-----
 .
 abc
"""


def test_only_the_distributions_own_entries_change_mirror():
    own = "deb http://us-east-1.ec2.archive.ubuntu.com/ubuntu/ jammy main # why\n"
    own += "#deb x y z\ndeb-src http://a/b jammy main\n"
    own += "deb [ arch=amd64 ] http://security.ubuntu.com/ubuntu jammy-security main universe"
    sources = Sources({"sources.list": own, "vendors.list": "\n".join(VENDORS)}, JAMMY, "amd64")
    assert sources.default_mirrors == ("mirrors.wikimedia.org", "mirror.umd.edu")
    assert sources.copy("mirror.umd.edu")["list"] == [
        "deb http://mirror.umd.edu/ubuntu jammy main",
        "deb [ arch=amd64 ] http://mirror.umd.edu/ubuntu jammy-security main universe",
        *VENDORS,
    ]


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n"), str.rstrip])
def test_deb822_keeps_keys_and_can_do_without_backports_and_a_mirrors_security(saved_as):
    sources = Sources({"debian.sources": saved_as(DEB822)}, BOOKWORM, "amd64")
    copy = parse({"copy.sources": "\n".join(sources.copy("https://m.example.org/debian/")["sources"])})
    assert [(entry.uri, entry.suite) for entry in copy] == [
        ("https://m.example.org/debian", "bookworm"),
        ("https://m.example.org/debian", "bookworm-backports"),
        ("https://m.example.org/debian-security", "bookworm-security"),
        ("https://vendor.example.org/debian", "bookworm"),
    ]
    assert copy[0].options == "Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg"
    assert copy[3].options.endswith("-----\n .\n abc")
    assert sources.default_mirrors == ()
    assert {text[1:-1] for text in sources.spare("m")} == {
        "http://m/debian bookworm-backports",
        "http://m/debian-security bookworm-security",
        "https://vendor.example.org/debian bookworm",
    }


def test_arm_uses_ports_and_a_derivative_is_found_by_its_likeness():
    mint = {"ID": "linuxmint", "ID_LIKE": "ubuntu debian", "VERSION_CODENAME": "vera", "UBUNTU_CODENAME": "jammy"}
    lines = ["deb http://packages.linuxmint.com vera main", "deb http://ports.ubuntu.com/ubuntu-ports jammy main"]
    sources = Sources({"official-package-repositories.list": "\n".join(lines)}, mint, "arm64")
    copy = sources.copy(sources.default_mirrors[0])["list"]
    assert copy == [lines[0], "deb http://mirrors.wikimedia.org/ubuntu-ports jammy main"]


def test_a_mirrors_password_is_never_shown():
    sources = Sources({"sources.list": "deb http://ada:secret@m/ubuntu jammy main"}, JAMMY, "amd64")
    assert (sources.name_of(None), sources.name_of("https://bo:secret@n")) == ("http://m/ubuntu", "https://n/ubuntu")


@pytest.mark.parametrize("text", ["", "a b", "a\nlist deb x", "-oAPT::x", "hello-", "hello=1", "a;b", "*", "a|"])
def test_what_is_no_packages_name_is_refused(text):
    with pytest.raises(InputError, match="not a package's name"):
        Package(text)


@pytest.mark.parametrize("text", ["", "a b", "a\nb", "a,b", "/srv/mirror", "http://[oops", "htp://a", "http://"])
def test_what_is_no_mirror_is_refused(text):
    with pytest.raises(InputError, match="not an apt mirror"):
        check_mirrors(["mirror.example.org", "http://[::1]:81/debian", "file:///srv/debian", text])


def test_a_bad_mirror_is_refused_with_the_other_variables_before_any_machine_is_made():
    assert variables.read({"apt_mirrors": "a.example.org, http://b/debian"}) == {
        "apt_mirrors": ["a.example.org", "http://b/debian"]
    }
    with pytest.raises(InputError, match="sky_apt_mirrors: 'htp://a' is not an apt mirror"):
        variables.read({"apt_mirrors": "htp://a"})


WORDS = ["deb", "jammy", "main", "http://a/ubuntu", "[", "]", "[a=b]", "#", "\n", "\n\n", "Types:", "URIs:", "Suites:"]


@given(st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join), st.sampled_from(["sources.list", "ubuntu.sources"]))
def test_a_copy_has_the_same_suites_whatever_the_file_holds(text, name):
    sources = Sources({name: text.replace("\n ", "\n")}, JAMMY, "amd64")
    copy = parse({f"copy.{kind}": "\n".join(lines) for kind, lines in sources.copy("http://m").items()})
    assert {entry.suite for entry in copy} == {entry.suite for entry in sources.entries}
