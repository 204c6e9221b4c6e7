from tests.prepare.skypilot import PYTHON
from tests.support.needs import need
from tests.support.planner_comparison import compare


def test_our_choice_never_costs_more_than_skypilots_nor_is_under_its_default_size(tmp_path):
    need(PYTHON.exists(), "SkyPilot (python -m tests.prepare)")
    verdicts, worse = compare(tmp_path, count=60)
    print(dict(verdicts))
    assert worse == []
    assert verdicts["equal"] >= 10 and verdicts["cheaper"] >= 1
