"""Runs in SkyPilot's environment: volume files in (a JSON list), what it makes of each out, and its schema."""

import json
import sys

from sky.utils import schemas
from sky.volumes.volume import Volume

if __name__ == "__main__":
    readings = [Volume.from_yaml_config(config).to_yaml_config() for config in json.load(sys.stdin)]
    with open(sys.argv[1], "w") as output:
        json.dump({"readings": readings, "schema": schemas.get_volume_schema()}, output)
