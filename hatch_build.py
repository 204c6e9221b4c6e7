"""Puts galaxy.yml into the wheel's collection. pyproject.toml can move only folders."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GalaxyFile(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "standard":  # in an editable install, the copy would hide the checkout's collection
            build_data["force_include"]["galaxy.yml"] = "ansible_collections/skylaunch/cluster/galaxy.yml"
