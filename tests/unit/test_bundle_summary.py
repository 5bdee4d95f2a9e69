"""The page of a bundle that a customer reads."""

import html
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.cli.catalog import all_cases, profiles_of
from conformance.reporting.about import KEYS
from conformance.reporting.bundle_summary import summary_page
from conformance.reporting.certification import standing_of
from conformance.reporting.results import VERDICTS, Result
from tests.bundles import PASSING, PROVENANCE


def page_of(run, **facts):
    manifest = PROVENANCE | {"about": {}, "anonymized": False, "omitted_files": 0} | facts
    claims = {
        name: standing_of(run, cases)._asdict() | {"cases": cases} for name, cases in manifest["profiles"].items()
    }
    return summary_page(run, manifest | {"profiles": claims})


def sections(page):
    parts = re.split(r"<h2>(.*?)</h2>", "<h2>top</h2>" + page.partition("<body")[2])
    texts = (" ".join(html.unescape(re.sub("<.*?>", " ", part)).split()) for part in parts[2::2])
    return dict(zip(parts[1::2], texts, strict=True))


def test_it_says_what_is_certified_on_what_and_what_is_not():
    results = [replace(result, claim=f"{result.id} MUST hold.") for result in PASSING.results]
    results[-1] = replace(results[-1], verdict="not-applicable", message="There is no exporter.")
    run = replace(PASSING, target={"name": "gpu-operator", "mocked": ["GPUs"]}, results=results)
    found = sections(page_of(run, inventory={"nodes": {"a": {}, "b": {"left_out": "it is tainted"}}}))
    assert "Profile health: conformant, on mock GPUs — 3 of its 4 cases passed, 1 not applicable." in found["top"]
    assert "2026-03-01 12:00:00 UTC" in found["top"]
    assert [result.claim in found["What is certified"] for result in results] == [True, True, True, False]
    assert found["What was not run"] == (
        "No fault was injected, and no pod was started on a GPU: the profile health only reads. "
        f"Not applicable {results[-1].id} (There is no exporter) Nodes not judged b Other profiles core, deployment"
    )
    assert "says nothing about real GPUs" in found["What was mocked"]
    assert "NVIDIA-H100-80GB-HBM3 2 16 580.65.06 13.0" in found["Mock GPUs"]
    assert PROVENANCE["reproduce"] in found["How to check and reproduce it"]
    assert "%" not in "".join(found.values())


def test_a_waived_failure_and_a_missing_case_certify_nothing():
    first, second, *others = PASSING.results
    waived = replace(first, verdict="failed", excused="Waived until 2030-01-01: Known")
    found = sections(page_of(replace(PASSING, results=[waived, *others])))
    assert found["What is certified"].startswith("Nothing")
    assert (found["What failed"], f"Not selected {second.id}" in found["What was not run"]) == (
        f"Waived {first.id}",
        True,
    )


def tags_in(page):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(page)
    return tags


@given(st.lists(st.sampled_from(["<b>", "</title>", "</style>", "<!--", "&", '"', "\0", "\ud800", "\u202e", "a"])))
def test_text_stays_text(parts):
    def page(text):
        run = replace(PASSING, target={"name": text}, results=[Result("health-ready", "required", "skipped", text)])
        row = dict.fromkeys(PROVENANCE["hardware"][0], text)
        return page_of(run, about=dict.fromkeys(KEYS, text), hardware=[row], real=[text], reproduce=text)

    marked = page("".join(parts) + "x")
    assert (tags_in(marked), b"\0" in marked.encode()) == (tags_in(page("x")), False)


def crowded_page():
    cases = all_cases()
    results = [
        Result(case.id, case.level, VERDICTS[at % 5], "why " * 99, excused="Waived" * (at % 3 == 0))
        for at, case in enumerate(cases[:-20])
    ]
    results += [Result(f"invariant/a-long-name-{at}", "required", VERDICTS[at % 5]) for at in range(60)]
    images = [f"registry.example/nvidia/an-image-of-an-operand-{at}:v1.2.3" for at in range(40)]
    return page_of(
        replace(PASSING, target={"name": "gpu-operator", "mocked": ["GPUs"], "self_check": True}, results=results),
        about=dict.fromkeys(KEYS, "Long Words " * 11),
        profiles=profiles_of({name for case in cases for name in case.profiles}),
        hardware=PROVENANCE["hardware"] * 30,
        inventory={"nodes": {f"node-{at}": {"left_out": "tainted"} for at in range(1000)}},
        real=images,
        mocked=images,
        reproduce="--set=a=b " * 40,
        omitted_files=9000,
    )


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="needs chromium on PATH")
def test_even_with_every_list_full_it_prints_on_one_page(tmp_path):
    (tmp_path / "summary.html").write_text(crowded_page(), encoding="utf-8")
    options = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-pdf-header-footer"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]
    options += [f"--user-data-dir={tmp_path}/profile", f"--print-to-pdf={tmp_path}/summary.pdf"]
    subprocess.run(["chromium", *options, tmp_path / "summary.html"], check=True, capture_output=True, timeout=120)
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "summary.pdf").read_bytes())) == 1
