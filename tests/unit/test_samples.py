"""The values that are generated for the fields of a schema."""

import json
import random

import pytest
from jsonschema import Draft4Validator

from conformance.explorer.values import TOKEN, Leaf, leaves, samples

TEXT = {"type": "string"}
NAMES = ["env", "args", "labels", "tolerations", "resources", "version", "port", "size", "affinity", "nodeSelector"]


def block(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def random_schema(chance, depth=0):
    lowest = chance.randint(-5, 5000)
    simple = [
        TEXT,
        {"type": "boolean"},
        {"type": "string", "enum": ["a", "b", ""]},
        {"type": "string", "pattern": chance.choice([r"^\d+s$", r"^[a-z0-9]+$", r"^v\d", r"^https://"])},
        {"type": "integer", "minimum": lowest, "maximum": lowest + chance.randint(0, 30000)},
        {"x-kubernetes-int-or-string": True, "anyOf": [{"type": "integer"}, TEXT]},
    ]
    if depth > 2 or chance.random() < 0.5:
        return chance.choice(simple)
    inner = {name: random_schema(chance, depth + 1) for name in chance.sample(NAMES, 3)}
    first, schema = next(iter(inner.items()))
    listed = {"type": "array", "items": schema, "maxItems": chance.randint(1, 3)}
    return chance.choice([block([first], **inner), listed, {"type": "object", "additionalProperties": schema}])


@pytest.mark.parametrize("seed", range(20))
def test_every_leaf_has_samples_that_fit_and_hold_their_tokens(seed):
    chance = random.Random(seed)
    for leaf in leaves(block(**{name: random_schema(chance) for name in NAMES})):
        made = samples(leaf, None)
        assert made == samples(leaf, None)
        assert 0 < len(made) == len({sample.label for sample in made})
        for sample in made:
            Draft4Validator(leaf.schema).validate(sample.value)
            assert all(token in json.dumps(sample.value) for token in sample.tokens)


def test_lists_maps_and_structs_are_one_leaf_each():
    old = block(name=TEXT) | {"description": "Deprecated: use another"}
    schema = block(["args"], args={"type": "array"}, resources=block(limits={}, requests={}), old=old)
    assert [(leaf.path, leaf.is_required, leaf.is_deprecated) for leaf in leaves(schema)] == [
        (("args",), True, False),
        (("resources",), False, False),
        (("old", "name"), False, True),
    ]


def test_each_entry_of_each_field_has_a_token_of_its_own():
    schema = {"type": "array", "items": block(host=TEXT, user=TEXT)}
    tokens = [token for name in "ab" for token in samples(Leaf((name,), schema), None)[0].tokens]
    assert len(set(tokens)) == 8
    assert all(map(TOKEN.fullmatch, tokens))


def test_the_present_value_is_no_sample_and_only_an_optional_one_is_removed():
    switch = {"type": "boolean"}
    assert [sample.label for sample in samples(Leaf(("on",), switch), True)] == ["false", "absent"]
    assert [sample.label for sample in samples(Leaf(("on",), switch, is_required=True), True)] == ["false"]


def test_choices_are_read_from_the_description():
    leaf = Leaf(("mode",), TEXT | {"description": 'The mode. Accepted values are "fast", slow and\n"off". More.'})
    assert [sample.value for sample in samples(leaf, None)] == ["fast", "slow", "off", ""]
