"""The tools' output as their makers describe it: nvidia-smi's manual, and the sources of amd-smi and rocm-smi."""

import json
import random

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import gpu_readings
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.gpu_readings import Reading

from tests.fakes.gpu_tools import NO_DRIVER, NvidiaSmi, nvidia_row, write_tool


def amd_gpu(index, busy, spelt=lambda value, unit: {"value": value, "unit": unit}):
    usage = {"gfx_activity": spelt(busy, "%"), "umc_activity": spelt(3, "%"), "mm_activity": "N/A"}
    memory = {"total_vram": spelt(196592, "MB"), "used_vram": spelt(283, "MB")}
    return {"gpu": index, "usage": usage, "mem_usage": memory}


ROCM_CARD = {"GPU use (%)": "12", "VRAM Total Memory (B)": "206141652992", "VRAM Total Used Memory (B)": "296747008"}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(
        gpu_readings, "tools", lambda: [one for one in gpu_readings._TOOLS if (tmp_path / one).exists()]
    )
    return tmp_path


def test_nvidia_smi():
    text = nvidia_row(0, 97, 41, 70123) + nvidia_row(
        1, "[N/A]", "[Not Supported]", "[Insufficient Permissions]", "A, B"
    )
    busy, sliced = gpu_readings.from_nvidia_smi(f"WARNING: infoROM is corrupted at gpu 0000:00:04.0\n{text}")
    assert busy == Reading(0, 97, 70123, 81559, "NVIDIA H100 80GB HBM3", "GPU-00000000-0000-4000-8000-000000000000", 41)
    assert (sliced.percent, sliced.traffic_percent, sliced.memory_used, sliced.name) == (None, None, None, "A, B")


@pytest.mark.parametrize(
    "answer",
    [
        [amd_gpu(0, 87)],
        {"gpu_data": [amd_gpu(0, 87)]},
        [amd_gpu(0, 87, lambda value, unit: value)],
        [amd_gpu(0, 87, lambda value, unit: f"{value} {unit}")],
    ],
)
def test_amd_smi_of_each_release(answer):
    text = "WARNING: User is missing the following required groups: render\n" + json.dumps(answer, indent=4)
    assert gpu_readings.from_amd_smi(text) == [Reading(0, 87, 283, 196592, traffic_percent=3)]


def test_amd_smi_without_a_section():
    assert gpu_readings.from_amd_smi(json.dumps([{"gpu": 1, "usage": "N/A"}])) == [Reading(1, None)]


def test_rocm_smi():
    cards = {"card0": {**ROCM_CARD, "GFX Activity": "5012"}, "card1": {"GFX Activity": "N/A"}, "system": {}}
    assert gpu_readings.from_rocm_smi(json.dumps(cards)) == [
        Reading(0, 12, 283, 196592, work_counter=5012),
        Reading(1, None),
    ]


def test_damaged_output_never_raises_and_never_makes_a_busy_gpu_unused():
    rng = random.Random(4)
    texts = {
        gpu_readings.from_nvidia_smi: nvidia_row(0, 77, 11),
        gpu_readings.from_amd_smi: json.dumps([amd_gpu(0, 77)]),
        gpu_readings.from_rocm_smi: json.dumps({"card0": ROCM_CARD}),
    }
    for parse, text in texts.items():
        for _round in range(500):
            start = rng.randrange(len(text))
            damaged = text[:start] + rng.choice(["", "\n", "nan", "[N/A]", "-"]) + text[start + rng.randrange(9) :]
            assert all(one.percent != 0 for one in parse(damaged) if not one.uuid or len(one.uuid) == 40), damaged


def test_a_tool_that_fails_gives_way_to_the_next_and_all_reasons_are_told(tools):
    with pytest.raises(SkyError, match="None of nvidia-smi, rocm-smi, amd-smi is installed"):
        gpu_readings.read()
    NvidiaSmi(tools).show(NO_DRIVER)
    write_tool(tools, "rocm-smi", "#!/bin/sh\nexit 1")
    with pytest.raises(SkyError, match=r"nvidia-smi lists no GPU: Failed to init.* rocm-smi lists no GPU: it printed"):
        gpu_readings.read()
    answer = json.dumps([amd_gpu(0, 5)])
    write_tool(tools, "amd-smi", f"#!/bin/sh\n[ \"$*\" = 'metric --usage --mem-usage --json' ] && printf %s '{answer}'")
    assert [one.percent for one in gpu_readings.read()] == [5]


def test_a_tool_that_hangs_is_given_up(tools, monkeypatch):
    monkeypatch.setattr(gpu_readings, "_ANSWER_SECONDS", 0.1)
    write_tool(tools, "nvidia-smi", "#!/bin/sh\nexec sleep 600")
    with pytest.raises(SkyError, match="nvidia-smi did not answer"):
        gpu_readings.read()
