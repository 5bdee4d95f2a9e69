import os
import shutil
from pathlib import Path

import pytest

from conformance.clusters.claims import claim_folder
from conformance.clusters.embedded.cgroups import Hierarchy, own_hierarchies
from conformance.programs.cache import cached


def hierarchies(folder, memberships, mounts):
    (folder / "cgroup").write_text(memberships)
    (folder / "mountinfo").write_text(mounts)
    return own_hierarchies(folder)


def test_cgroup_v2_is_recognised(tmp_path):
    (found,) = hierarchies(tmp_path, "0::/user.slice\n", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
    assert found.is_only_v2
    assert found.own == Path("/sys/fs/cgroup/user.slice")


def test_cgroup_v1_is_followed_into_a_containers_own_subtree(tmp_path):
    mounts = "1 0 0:1 /box /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    mount_point = Path("/sys/fs/cgroup/cpu,cpuacct")
    assert hierarchies(tmp_path, "2:cpu,cpuacct:/box/job\n1:memory:/box\n", mounts) == [
        Hierarchy(mount_point, "cpu,cpuacct", mount_point / "job")
    ]


def test_a_sweep_removes_only_the_folders_of_dead_owners(tmp_path):
    (tmp_path / "unrelated").mkdir()
    living, _ = claim_folder(tmp_path, shutil.rmtree)
    _, holder = claim_folder(tmp_path, shutil.rmtree)
    os.close(holder)
    newest, _ = claim_folder(tmp_path, shutil.rmtree)
    assert set(tmp_path.iterdir()) == {tmp_path / "unrelated", living, newest}


def test_a_cut_off_cache_entry_is_built_again_and_a_whole_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_CONFORMANCE_CACHE", str(tmp_path))

    def cut_off(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("entry", ["1"], cut_off)
    folder = cached("entry", ["1"], lambda folder: (folder / "whole").touch())
    assert cached("entry", ["1"], cut_off) == folder
    assert os.listdir(folder) == ["whole"]
