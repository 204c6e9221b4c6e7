"""The program with which Galaxy and Automation Hub take in an archive. Its pins clash with our own."""

from tests.prepare import _environments
from tests.support.paths import CACHE

VERSION = "0.4.44"
HOME = CACHE / f"galaxy-importer-{VERSION}"


def prepare():
    _environments.build(HOME, [f"galaxy-importer=={VERSION}"])
