"""Which values under `envs` are hidden."""

import base64
import random

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import credentials_in

PLAIN = [
    ("S3_KEY", "data/train.csv"), ("S3_KEY", "runs/2024-01-05/v2"), ("OBJECT_KEY", "9f8a7bC6.parquet"),
    ("SSH_KEY", "~/.ssh/id_ed25519"), ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/sa.json"),
    ("CACHE_KEY", "s3://my-bucket/cache"), ("DB_PASSWORD", "/run/secrets/db"), ("SECRET_DIR", "./secrets"),
    ("SORT_KEY", "timestamp"), ("PARTITION_KEY", "user_id"), ("WANDB_API_KEY", "offline"),
    ("EOS_TOKEN", "<|endoftext|>"),
]  # fmt: skip
HIDDEN = [
    ("HF_TOKEN", "hf_secret"), ("HF_TOKEN", "hunter2"), ("DB_PASSWORD", "swordfish"), ("DB_PASSWORD", "open/sesame"),
    ("MY_API_KEY", "top-secret"), ("X_TOKEN", "correcthorsebattery"), ("X_KEY", "s3://me:word@bucket/a.csv"),
    ("HOOK_TOKEN", "https://hooks.example/services/abc"), ("REFRESH_TOKEN", "1//0gAbC-dEf_9x"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "value"), PLAIN)
def test_a_path_or_a_short_word_is_shown(name, value):
    assert credentials_in({name: value}) == {}


@pytest.mark.parametrize(("name", "value"), HIDDEN)
def test_what_may_be_a_credential_is_hidden(name, value):
    assert credentials_in({name: value}) == {name: value}


def test_random_keys_are_hidden_though_they_hold_slashes():
    chance = random.Random(28)
    for _ in range(5000):
        raw = chance.randbytes(chance.choice([15, 30, 32]))
        for key in base64.b64encode(raw).decode(), "/" + base64.b64encode(raw).decode(), raw.hex():
            assert credentials_in({"S3_KEY": key}), key
