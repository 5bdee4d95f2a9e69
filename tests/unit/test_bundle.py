"""Writing a bundle, and verifying honest, changed and malformed ones."""

import gzip
import io
import json
import random
import subprocess
import tarfile
import time
from dataclasses import replace

import pytest

from conformance.cli.main import main
from conformance.errors import UsageError
from conformance.reporting import archive as archives
from conformance.reporting import bundle as bundles
from conformance.reporting.archive import MAX_PACKED, write_archive
from conformance.reporting.bundle import write_bundle
from conformance.reporting.certification import standing_of
from conformance.reporting.results import Result
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.saved_runs import opened_run
from tests.bundles import CALM, HEALTH, PASSING, PROVENANCE, contents, saved
from tests.support import ROOT

TIMELINE = "scenarios/health-ready/timeline.jsonl"
RELEASED = ROOT / "tests/released/bundle.tar.gz"


@pytest.fixture
def bundle(tmp_path):
    write_bundle(tmp_path / "bundle.tar.gz", saved(tmp_path / "out"), PASSING, PROVENANCE)
    return tmp_path / "bundle.tar.gz"


@pytest.fixture
def verified(bundle, capsys):
    def verify(*options):
        status = main(["verify", str(bundle), *map(str, options)])
        return status, "".join(capsys.readouterr())

    return verify


def repack(bundle, members, *further):
    with tarfile.open(bundle, "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for member in further:
            archive.addfile(member)


def forge(bundle, **changes):
    """With fresh checksums."""
    members = contents(bundle) | changes
    write_archive(bundle, {name: each for name, each in members.items() if each and name != "SHA256SUMS"})


def test_an_honest_bundle_is_conformant_and_says_what_was_mocked(verified):
    status, printed = verified()
    assert (status, printed.splitlines()[-1]) == (0, "Profile health: conformant, on mock GPUs"), printed
    assert "Mocked: GPUs" in printed


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"verdict": "failed"}, "failed"),
        ({"verdict": "failed", "excused": "It failed in the baseline too."}, "failed"),
        ({"verdict": "failed", "excused": "Waived until 2030-01-01: Known"}, "partial"),
        ({"verdict": "skipped"}, "partial"),
        ({"verdict": "inconclusive"}, "partial"),
        ({"self_check": True}, "partial"),
        ({"id": "another"}, "partial"),
        ({"verdict": "not-applicable"}, "conformant"),
        ({"verdict": "failed", "level": "advisory"}, "conformant"),
    ],
)
def test_the_standing_of_a_profile(change, status):
    run = replace(PASSING, results=[replace(PASSING.results[0], **change), *PASSING.results[1:]])
    assert standing_of(run, HEALTH["health"]).status == status


def test_a_self_check_is_never_a_certificate():
    assert standing_of(replace(PASSING, target={"self_check": True}), HEALTH["health"]).status == "partial"


def test_a_changed_added_or_missing_file_is_refused(bundle, verified):
    whole = contents(bundle)
    less = {name: content for name, content in whole.items() if name != TIMELINE}
    for members, complaint in [
        (whole | {TIMELINE: b"{}"}, "was changed"),
        (whole | {"x": b""}, "was added"),
        (less, "is missing"),
    ]:
        repack(bundle, members)
        status, printed = verified()
        assert (status, complaint in printed) == (2, True), printed


@pytest.mark.parametrize("name", ["../up", "/etc/passwd", "a/../../b", "a\\b", "results.json"])
@pytest.mark.parametrize("sort", [tarfile.REGTYPE, tarfile.SYMTYPE])
def test_a_path_that_escapes_a_link_or_a_twin_is_refused(bundle, verified, name, sort):
    member = tarfile.TarInfo(name)
    member.type = sort
    repack(bundle, contents(bundle), member)
    status, printed = verified()
    assert (status, "no plain file" in printed or "twice" in printed) == (2, True), printed


@pytest.mark.parametrize("seed", range(15))
def test_a_truncated_or_damaged_archive_is_refused(bundle, verified, seed):
    whole, chance = bundle.read_bytes(), random.Random(seed)
    at = chance.randrange(40, len(whole))
    for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :], whole + gzip.compress(b"x")):
        bundle.write_bytes(broken)
        assert verified()[0] == 2


@pytest.mark.parametrize("sort", [tarfile.REGTYPE, tarfile.XHDTYPE, None])
def test_an_oversized_archive_is_refused_at_once(bundle, verified, sort):
    member = tarfile.TarInfo("large")
    member.type, member.size = sort or tarfile.REGTYPE, 7 * 1024**3
    bundle.write_bytes(gzip.compress(member.tobuf() + bytes(10_000)))
    if sort is None:
        with bundle.open("ab") as file:
            file.truncate(MAX_PACKED + 1)
    started = time.monotonic()
    status, printed = verified()
    assert (status, any(word in printed for word in ("MiB", "too large"))) == (2, True), printed
    assert time.monotonic() - started < 5


def test_the_timelines_are_judged_again(bundle, verified):
    panic = {"time": 1.0, "type": "panic", "pod": "a", "container": "manager", "line": "panic: x"}
    forge(bundle, **{TIMELINE: (CALM + json.dumps(panic) + "\n").encode()})
    status, printed = verified()
    assert (status, "failed (invariant/no-panic/manager failed)" in printed) == (1, True), printed


def test_a_timeline_of_an_unknown_format_is_not_judged(bundle, verified):
    forge(bundle, **{TIMELINE: CALM.replace('"type": "start"', '"type": "start", "format": 2').encode()})
    status, printed = verified()
    assert (status, "has format 2; upgrade" in printed) == (2, True), printed


def test_an_unknown_profile_is_not_conformant(bundle, verified):
    forge(bundle, **{"manifest.json": contents(bundle)["manifest.json"].replace(b'"health"', b'"gold"')})
    status, printed = verified()
    assert (status, "Profile gold: partial (this release has no such profile)" in printed) == (3, True), printed


def test_a_bundle_takes_none_of_the_users_files(bundle, tmp_path):
    (tmp_path / "out/scenarios/health-ready/notes.txt").write_text("mine")
    write_bundle(tmp_path / "second.tar.gz", RunFolder(tmp_path / "out"), PASSING, PROVENANCE)
    assert contents(tmp_path / "second.tar.gz").keys() == contents(bundle).keys()


def test_fresh_checksums_hide_neither_a_failure_nor_a_shortened_profile(bundle, verified):
    whole = contents(bundle)
    forge(bundle, **{"results.json": whole["results.json"].replace(b'"verdict": "passed"', b'"verdict": "failed"', 1)})
    assert "calls health conformant, but its results say failed" in verified()[1]
    results, manifest = json.loads(whole["results.json"]), json.loads(whole["manifest.json"])
    del manifest["profiles"]["health"]["cases"][results["scenarios"].pop()["id"]]
    forge(bundle, **{"results.json": json.dumps(results).encode(), "manifest.json": json.dumps(manifest).encode()})
    status, printed = verified()
    assert (status, "did not run" in printed) == (3, True), printed
    forge(bundle, **{TIMELINE: b""})
    assert "timeline.jsonl is missing" in verified()[1]
    forge(bundle, **{"manifest.json": b"[]"})
    assert "malformed" in verified()[1]


def test_a_signature_must_be_a_listed_signers_and_fit(bundle, verified, tmp_path):
    for name in ("vendor", "other"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
        (tmp_path / f"{name}.signers").write_text(f"{name}@example.com {(tmp_path / f'{name}.pub').read_text()}")
    assert verified("--signers", tmp_path / "vendor.signers")[0] == 2
    subprocess.run(["ssh-keygen", "-Y", "sign", "-n", "gpu-conformance", "-f", tmp_path / "vendor", bundle], check=True)
    assert "Signature: good, from vendor@example.com" in verified("--signers", tmp_path / "vendor.signers")[1]
    assert "not from anyone" in verified("--signers", tmp_path / "other.signers")[1]
    forge(bundle, extra=b"x")
    assert "does not fit" in verified("--signers", tmp_path / "vendor.signers")[1]


def test_verify_answers_in_json_also_when_it_refuses(bundle, capsys):
    def answer(file):
        status, printed = main(["verify", str(file), "--json"]), json.loads(capsys.readouterr().out)
        assert (printed["format"], printed["exit_status"]) == (1, status)
        return printed

    honest, released = answer(bundle), answer(RELEASED)
    assert honest["profiles"] == {"health": {"status": "conformant", "reasons": []}}
    assert (honest["status"], honest["mock_gpus"], honest["signature"]["status"]) == ("conformant", True, "none")
    assert (honest["date"], honest["hardware"]) == (PROVENANCE["date"], PROVENANCE["hardware"])
    assert (released["status"], released["date"], released.keys()) == ("failed", "", honest.keys())
    repack(bundle, contents(bundle) | {TIMELINE: b"{}"})
    assert (answer(bundle)["status"], "was changed" in answer(bundle)["error"]) == ("refused", True)


@pytest.mark.parametrize("change", [{"about": "x"}, {"about": {"product": 1}}, {"hardware": [1]}, {"real": 3}])
def test_a_malformed_statement_is_refused(bundle, verified, change):
    forge(bundle, **{"manifest.json": json.dumps(json.loads(contents(bundle)["manifest.json"]) | change).encode()})
    status, printed = verified()
    assert (status, "malformed" in printed) == (2, True), printed


def test_a_damaged_line_of_a_timeline_hides_nothing_after_it(bundle, verified):
    forge(bundle, **{TIMELINE: (CALM + "{\n").encode()})
    status, printed = verified()
    assert (status, "is no JSON" in printed) == (2, True), printed


def test_a_run_opens_from_its_folder_and_from_its_bundle(bundle, tmp_path):
    with opened_run(tmp_path / "out") as own, opened_run(bundle) as unpacked:
        assert own == tmp_path / "out"
        for name in ("results.json", TIMELINE):
            assert (unpacked / name).read_bytes() == (own / name).read_bytes()
    assert (own.exists(), unpacked.exists()) == (True, False)
    with opened_run(RELEASED) as unpacked:
        assert (unpacked / "scenarios/secret-status.ready/objects.yaml").is_file()


def test_what_is_no_intact_run_does_not_open(bundle, tmp_path):
    repack(bundle, contents(bundle) | {TIMELINE: b"{}"})
    paths = {bundle: "was changed", tmp_path: "cannot read", tmp_path / "out/results.json": "no folder and no bundle"}
    for path, complaint in paths.items():
        with pytest.raises(UsageError, match=complaint), opened_run(path):
            pytest.fail("it opened")


def test_compare_reads_bundles_and_folders_alike(bundle, tmp_path, capsys):
    broken = replace(PASSING, results=[replace(PASSING.results[0], verdict="failed"), *PASSING.results[1:]])
    write_bundle(tmp_path / "later.tgz", saved(tmp_path / "later", broken), broken, PROVENANCE)
    printed = set()
    for earlier, later in ((bundle, "later.tgz"), (bundle, "later"), (tmp_path / "out", "later/results.json")):
        assert main(["compare", str(earlier), str(tmp_path / later)]) == 1
        printed.add(capsys.readouterr().out)
    assert [f"Broke: 1\n  {broken.results[0].id}" in text for text in printed] == [True]


def test_logs_give_way_to_the_size_but_not_that_of_a_pod_which_failed(tmp_path, monkeypatch):
    failed = Result("health-ready", "required", "failed", "Seen: pod-7 is in back-off.")
    run = replace(PASSING, results=[failed, *(result for result in PASSING.results if result.id != failed.id)])
    logs = saved(tmp_path / "out", run).evidence(failed.id) / "logs"
    logs.mkdir()
    for number in range(10):
        (logs / f"pod-{number}.log").write_bytes(b"==== main\n" + random.Random(number).randbytes(1000))
    monkeypatch.setattr(bundles, "_ROOM", 2500)
    write_bundle(tmp_path / "bundle.tar.gz", RunFolder(tmp_path / "out"), run, PROVENANCE)
    members = contents(tmp_path / "bundle.tar.gz")
    assert [name.rpartition("/")[2] for name in members if "/logs/" in name] == ["pod-0.log", "pod-7.log"]
    assert json.loads(members["manifest.json"])["omitted_files"] == 8
    assert b"8 logs, dumps or pages were left out" in members["summary.html"]
    assert main(["verify", str(tmp_path / "bundle.tar.gz")]) == 1


def test_no_bundle_is_written_that_verify_would_refuse_for_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBER", 10)
    with pytest.raises(UsageError, match="bundle fewer profiles"):
        write_archive(tmp_path / "bundle.tar.gz", {"large": bytes(11)})
    assert list(tmp_path.iterdir()) == []
