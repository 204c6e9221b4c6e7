"""Seeded tasks with a `service` or a `pool`. Each value is fine alone, but some do not go together."""


def _some(dice, share=0.4, **choices):
    return {key: dice.choice(values) for key, values in choices.items() if dice.random() < share}


def service_task(dice):
    delays = {"upscale_delay_seconds": [0, 30], "downscale_delay_seconds": [0, 90.5]}
    if dice.random() < 0.2:
        sizes = _some(dice, workers=[0, 1, 5], min_workers=[0, 2, 5], queue_length_threshold=[1, 7], **delays)
        return {"run": "work", "pool": {"max_workers": dice.choice([0, 2, 9]), "workers": 1, **sizes}}
    probe = _some(dice, 0.95, path=["/", "/v1/$MODEL"]) | _some(
        dice,
        initial_delay_seconds=[0, 20],
        timeout_seconds=[1, 2.5],
        endpoint_probe_interval_seconds=[3],
        consecutive_failure_threshold_timeout=[0, 600],
        post_data=[{}, {"model": "${MODEL}", "n": [1, None, {"$MODEL": True}]}, '{"model": "$MODEL"}', "{"],
        headers=[{"Authorization": "Bearer $KEY", "Other": "$UNSET"}],
    )
    policy = _some(dice, 0.95, min_replicas=[0, 1, 3])
    policy |= _some(dice, 0.8, max_replicas=[1, 3, 8], target_qps_per_replica=[0.5, 2, 10, {"A100:1": 2, "L4": 0.5}])
    policy |= _some(dice, num_overprovision=[0, 1], **delays)
    policy |= _some(
        dice,
        0.2,
        dynamic_ondemand_fallback=[True, False],
        base_ondemand_fallback_replicas=[0, 1],
    )
    service = _some(dice, 0.7, readiness_probe=[probe, probe, "/health"]) | _some(dice, 0.6, replica_policy=[policy])
    service |= _some(
        dice,
        0.2,
        replicas=[0, 2],
        ports=[8000],
        load_balancing_policy=["round_robin", "least_load", "instance_aware_least_load"],
        load_balancer=[{}, {"stream_timeout_seconds": 600}],
        tls=[{"keyfile": "$MODEL.key", "certfile": "c.pem"}],
    )
    resources = _some(dice, 0.9, ports=[8080, 8080, 8080, [80, 8000]]) | _some(dice, use_spot=[True])
    variables = {"envs": {"MODEL": "tiny"}, "secrets": {"KEY": "hunter2"}}
    return {"run": "serve", "service": service, "resources": resources, **variables}


def damaged(task, dice):
    """With one value of the section replaced by something of any kind."""
    parent, key = task, "pool" if "pool" in task else "service"
    while isinstance(parent[key], dict) and parent[key] and dice.random() < 0.85:
        parent, key = parent[key], dice.choice(list(parent[key]))
    parent[key] = dice.choice([None, "", "x", "/", -1, 0, 2, 1.5, 1e30, True, [], [1], {}, {"a": None}, "5m", "\0"])
    return task
