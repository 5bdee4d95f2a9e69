import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.redaction import MASK, Redactor


@given(st.text('XYZ019"\\/+é', min_size=6, max_size=30))
def test_a_secrets_value_is_masked_in_every_form(value):
    encoded = base64.b64encode(value.encode()).decode()
    secret = {"kind": "Secret", "data": {"key": encoded}}
    redactor = Redactor()
    redactor.learn(secret)
    assert redactor.data(secret)["data"] == {"key": MASK}
    for form in (value, encoded, json.dumps(value)[1:-1]):
        assert form not in redactor.text(f"log: <{form}>")


def test_sensitive_chart_values_are_masked_but_references_to_them_are_not():
    values = {"env": [{"name": "NGC_API_KEY", "value": "hunter2-hunter2"}], "secretEnv": "driver-env"}
    redactor = Redactor()
    redactor.learn(values)
    assert redactor.text("hunter2-hunter2 in driver-env") == f"{MASK} in driver-env"
    assert redactor.data(values) == {"env": [{"name": "NGC_API_KEY", "value": MASK}], "secretEnv": "driver-env"}


@pytest.mark.parametrize(
    "text",
    [
        "token eyJhbGciOiJFUzI1.eyJzdWIiOiJ4In0.HIDDEN",
        "Authorization: Bearer abcdefHIDDEN12",
        "https://user:HIDDEN@example.invalid/",
        "--set=registry.password=HIDDEN",
        "-----BEGIN EC PRIVATE KEY-----\nHIDDEN\n",
    ],
)
def test_credentials_are_recognised_without_being_learnt(text):
    assert "HIDDEN" not in Redactor().text(text)
