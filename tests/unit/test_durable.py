import errno
import os
import stat

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import write_private


def test_fault_50_state_is_on_the_disk_before_it_takes_the_old_files_place(tmp_path, monkeypatch):
    path, flushed = tmp_path / "state", []
    path.write_text("old")

    def note(handle):
        found = os.fstat(handle)
        flushed.append(("folder" if stat.S_ISDIR(found.st_mode) else found.st_size, path.read_text()))

    monkeypatch.setattr(os, "fsync", note)
    write_private(path, "newer")
    assert flushed == [(len("newer"), "old"), ("folder", "newer")]
    assert path.stat().st_mode & 0o777 == 0o600


def test_fault_50_a_failed_write_names_the_file_and_leaves_only_the_old_one(tmp_path, monkeypatch):
    path = tmp_path / "state"
    path.write_text("old")

    def refuse(handle):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(OSError, match=f"No space left on device: '{path}'"):
        write_private(path, "new")
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]
