"""A pool that an earlier version made must not look changed."""

from dataclasses import dataclass, field

from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.fingerprint import spell_out
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, FileMount


@dataclass(frozen=True)
class Later:
    name: str = "a"
    file_mounts: tuple = ()
    novelty: dict = field(default_factory=dict)


def test_the_first_fields_are_spelt_as_repr_spells_them():
    for value in [(), (Accelerator("T4"),), (FileMount("a", "b"), FileMount("c", "d"))]:
        assert spell_out(value) == repr(value)


def test_a_later_field_counts_only_where_it_is_set():
    assert spell_out(Later()) == "Later(name='a', file_mounts=())"
    assert spell_out(Later(novelty={1: 2})) == "Later(name='a', file_mounts=(), novelty={1: 2})"
