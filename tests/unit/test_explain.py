"""`explain` knows every id that a report prints."""

import ast

import pytest

from conformance.cli.case_source import arguments_of, steps_of
from conformance.cli.catalog import all_cases
from conformance.cli.main import main


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("secret-retry/new", ["secretEnv: driver-env", "missing.supply()"]),
        ("secret-retry", ["Each case has its own", "missing.supply()"]),
        ("port-collision/same-port", ["Ports(gpus=52000, domains=52000)", "with CollidingPorts"]),
        ("disabling/operands/service-nvidia-dcgm", ["when disabling/operands failed", "MUST leave no object"]),
        ("live-missing-secret", ["installed on your cluster"]),
        ("invariant/no-panic", ["MUST NOT panic"]),
        ("invariant/no-panic/gpu-operator", ["MUST NOT panic", "Offence:  gpu-operator"]),
        ("invariant/not-judged", ["Run that case again"]),
        ("explore/effect/some-field", ["MUST have an effect", "explore.effect.some-field/plan.yaml"]),
        ("explore/tried/chart", ["campaign"]),
        ("explore/coverage-1-of-2", ["each field, value and operation"]),
        ("plan/missing-secret", ["name-missing-secret"]),
        ("plan/elsewhere", ["Give that file"]),
        ("experiment/gpus-vanish", ["back on the bus"]),
        ("bug/gpu-operator-3208", ["secret-retry/new", "secret-deleted"]),
        ("bug/own-repository-7", ["of your own"]),
        ("bug/secret-deleted", ["one cause", "DeletedSecret"]),
        ("bug/invariant/no-panic/gpu-operator", ["one cause", "MUST NOT panic"]),
        ("gate", ["The one decision"]),
    ],
)
def test_an_id_is_explained(name, phrases, capsys):
    assert main(["explain", name]) == 0
    printed = capsys.readouterr().out
    assert [phrase for phrase in phrases if phrase not in printed] == []


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("secret-retry/redy", "did you mean secret-retry/ready"),
        ("invariant/no-panik", "no-panic"),
        ("explore/efect/x", "effect"),
        ("bug/nothing", "gpu-conformance list"),
    ],
)
def test_a_mistyped_id_gets_its_remedy(name, remedy, capsys):
    assert main(["explain", name]) == 2
    assert remedy in capsys.readouterr().err


def test_every_case_has_steps_that_are_whole_statements():
    for case in all_cases():
        assert ast.parse(steps_of(case)).body
        assert " at 0x" not in arguments_of(case)
