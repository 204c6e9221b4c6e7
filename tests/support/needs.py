import os
import shutil

import pytest

isolated = False
in_quick_tier = False


def need(condition, reason):
    """Skip on a contributor's machine; fail in CI, where everything must run."""
    if in_quick_tier:
        pytest.fail(f"A unit or contract test may need nothing, but this needs {reason}. Mark it pytest.mark.system.")
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must be able to run this test, but it needs {reason}")
    pytest.skip(f"needs {reason}")


def can_also_check(condition, reason):
    """For one more check within a test, which is left out on a contributor's machine and never in CI."""
    if not condition and os.environ.get("CI"):
        pytest.fail(f"CI must make every check, but this one needs {reason}")
    return condition


def need_root():
    need(os.geteuid() == 0, "root")


def need_programs(*names):
    for name in names:
        need(shutil.which(name), f"the program {name}")
