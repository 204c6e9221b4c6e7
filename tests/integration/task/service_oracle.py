"""Runs in SkyPilot's environment: tasks in (a JSON list), its readings of their `service` or `pool` out."""

import json
import sys

import sky
from sky.serve import constants, serve_utils, spot_placer
from sky.utils import resources_utils, schemas

spot_placer.SpotPlacer.from_task = lambda *_: None  # it would ask the clouds for their zones


def given(value, default):
    return default if value is None else value


def port(task):
    try:
        serve_utils.validate_service_task(task, pool=False)
    except ValueError:
        return None
    return int(task.service.ports or min(resources_utils.port_ranges_to_set(next(iter(task.resources)).ports)))


def read(config):
    try:
        task = sky.Task.from_yaml_config(config)
    except ValueError:
        return None
    spec = task.service
    rate = spec.target_qps_per_replica
    scaling = {
        "minimum": spec.min_replicas,
        "maximum": given(spec.max_replicas, spec.min_replicas),
        "target_qps": None if isinstance(rate, dict) else rate,
        "qps_by_accelerator": rate if isinstance(rate, dict) else {},
        "queue_threshold": given(spec.queue_length_threshold, constants.AUTOSCALER_DEFAULT_QUEUE_LENGTH_THRESHOLD),
        "overprovision": spec.num_overprovision or 0,
        "upscale_delay_seconds": given(spec.upscale_delay_seconds, constants.AUTOSCALER_DEFAULT_UPSCALE_DELAY_SECONDS),
        "downscale_delay_seconds": given(
            spec.downscale_delay_seconds, constants.AUTOSCALER_DEFAULT_DOWNSCALE_DELAY_SECONDS
        ),
        "base_on_demand": spec.base_ondemand_fallback_replicas or 0,
        "dynamic_fallback": bool(spec.dynamic_ondemand_fallback),
        "spot_placer": spec.spot_placer,
    }
    if spec.pool:
        return scaling
    return {
        "probe": {
            "path": spec.readiness_path,
            "initial_delay_seconds": spec.initial_delay_seconds,
            "timeout_seconds": spec.readiness_timeout_seconds,
            "interval_seconds": spec.endpoint_probe_interval_seconds,
            "failure_seconds": given(spec.consecutive_failure_threshold_timeout, 180),  # in its replica manager
            "post_data": spec.post_data,
            "headers": spec.readiness_headers or {},
        },
        "scaling": scaling,
        "port": port(task),
        "policy": spec.load_balancing_policy,
        "tls": spec.tls_credential and vars(spec.tls_credential),
        "stream_timeout_seconds": spec.lb_stream_timeout_seconds,
    }


if __name__ == "__main__":
    answer = {"readings": [read(config) for config in json.load(sys.stdin)], "schema": schemas.get_service_schema()}
    with open(sys.argv[1], "w") as output:
        json.dump(answer, output)
