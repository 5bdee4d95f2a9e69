import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from conformance.clusters import polling
from conformance.clusters.claims import claim_folder
from conformance.clusters.embedded.cgroups import Hierarchy, own_hierarchies
from conformance.errors import Inconclusive
from conformance.programs.cache import cached


def hierarchies(folder, memberships, mounts):
    (folder / "cgroup").write_text(memberships)
    (folder / "mountinfo").write_text(mounts)
    return own_hierarchies(folder)


def test_cgroup_v2_is_recognised(tmp_path):
    (found,) = hierarchies(tmp_path, "0::/user.slice\n", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
    assert found.is_only_v2
    assert found.own == Path("/sys/fs/cgroup/user.slice")


def test_after_moving_out_of_the_way_a_process_still_nests_under_its_first_cgroup(tmp_path):
    (found,) = hierarchies(tmp_path, "0::/gpu-conformance-others\n", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\n")
    assert found.own == Path("/sys/fs/cgroup")


@pytest.mark.parametrize(("progress_ends", "waited"), [(0, 120), (300, 390), (10**6, 1800)])
def test_a_start_up_wait_goes_on_while_there_is_progress(monkeypatch, progress_ends, waited):
    clock = SimpleNamespace(now=0)
    ticking = SimpleNamespace(monotonic=lambda: clock.now, sleep=lambda _: setattr(clock, "now", clock.now + 1))
    monkeypatch.setattr(polling, "time", ticking)
    with pytest.raises(Inconclusive, match=f"waited {waited} s for it; .* --deadline start="):
        polling.poll("it", lambda: False, 90, lambda: {str(min(clock.now, progress_ends))})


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
