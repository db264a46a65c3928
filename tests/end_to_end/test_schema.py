"""The JSON Schema and the shell completion, held to the parser and the help."""

import json
import re
import subprocess
from pathlib import Path

import h5py
import jsonschema
import pytest
import yaml
from support import BINARY, ROOT, write_case

SHARE = Path(BINARY).parents[1] / "share"
SCHEMA = json.loads((SHARE / "case.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
CASE = {"matrix": [[2, 0], [0, 2]], "operation": "solve", "rhs": "ones"}


def forms(schema):
    if "$ref" in schema:
        _, section, name = schema["$ref"].split("/")
        return forms(SCHEMA[section][name])
    return [schema] + [form for choice in schema.get("anyOf", []) for form in forms(choice)]


def walk(schemas, key=""):
    """Each dotted key, with every form that its value may take."""
    shapes = [form for schema in schemas for form in forms(schema)]
    yield key, shapes
    members = {}
    for shape in shapes:
        for name, member in shape.get("properties", {}).items():
            members.setdefault(name, []).append(member)
    for name, inner in members.items():
        yield from walk(inner, f"{key}.{name}".lstrip("."))


KEYS = dict(walk([SCHEMA]))


def listed(text):
    return set(re.split(", | or ", text))


def refusal(echelon, case, *settings):
    write_case(echelon.folder / "case.yaml", case)
    return echelon("check", "case.yaml", *(f"--set={one}" for one in settings)).fails(2).stderr


def test_every_map_has_the_parsers_keys(echelon):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert all(shapes != [{}] for shapes in KEYS.values()), "an option lacks its kind of value"
    for key, shapes in KEYS.items():
        known = {name for shape in shapes for name in shape.get("properties", {})}
        if not known:
            continue
        case = (
            {"matrix": "a.h5", "operation": "spmv", "vector": "ones"} if key == "vector" else CASE
        )
        kind = "schur" if re.search(r"\.(fields|first|second)", key) else "amg"
        named = [f"solver.preconditioner.type={kind}"] * key.startswith("solver")
        message = refusal(echelon, case, *named, f"{key}.zz=1".lstrip("."))
        assert listed(re.search("the keys here are (.*)", message)[1]) == known, key
    message = refusal(echelon, {"steps": [{"zz": 1}]})
    step_keys = SCHEMA["definitions"]["step"]["properties"].keys()
    assert listed(re.search("the keys here are (.*)", message)[1]) == step_keys


@pytest.mark.parametrize(
    "change, valid",
    [
        ({"solver": {"rtol": "1d-8", "max_iterations": "1_000"}}, True),
        ({"solver": {"preconditioner": {"type": "ilut", "drop": 0.1, "matching": "on"}}}, True),
        ({"rhs": {"random": 1, "columns": 2}, "validate": {"direct": False}}, True),
        ({"checkpoint": {"every": "3h"}, "stop_after": 9, "ucx": {"tls": ["sm"]}}, True),
        ({"solver": {"preconditioner": {"type": "ic0", "drop": 0.1}}}, False),
        ({"solver": {"preconditioner": {"type": "amg", "near_nullspace": {"random": 1}}}}, False),
        ({"solver": {"preconditioner": {"type": "amg", "sweeps": 7}}}, False),
        ({"solver": {"preconditioner": {"type": "iluk", "fill": 1.5}}}, False),
        ({"solver": {"preconditioner": {"type": "none", "matrix": [[1, 0], [0, 1]]}}}, False),
        ({"solver": {"preconditioner": {"block_size": 2, "coordinates": [[0, 1]]}}}, True),
        ({"solver": {"preconditioner": {"sweeps": 1}}}, False),
        ({"solver": {"preconditioner": {"type": "schur", "first": "schur"}}}, False),
        ({"solver": {"rtol": 1}}, False),
        ({"solver": {"method": "sor"}}, False),
        ({"matrix": {"generate": "poisson2d"}}, False),
        ({"repeat": 0}, False),
        ({"repeat": "often"}, False),
        ({"steps": [{"precision": "single"}]}, False),
    ],
)
def test_schema_and_parser_give_one_verdict(echelon, change, valid):
    case = {**CASE, **change}
    write_case(echelon.folder / "case.yaml", case)
    assert VALIDATOR.is_valid(case) == valid
    assert echelon("check", "case.yaml").code == (0 if valid else 2)


def test_the_examples_and_a_resolved_case_are_valid(echelon):
    examples = [file.read_text() for file in (ROOT / "inputs").glob("*.yaml")]
    case = {**CASE, "checkpoint": True, "solver": {"preconditioner": "ilut"}}
    with h5py.File(echelon.run(case).ok().result_file) as file:
        resolved = file.attrs["case"]
    assert examples
    for text in [*examples, resolved]:
        VALIDATOR.validate(yaml.safe_load(text))


def test_the_case_reference_names_every_key():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [key for key in KEYS if key and key.split(".")[-1] not in manual] == []


def offered(line):
    script = 'source "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _echelon; echo "${COMPREPLY[@]}"'
    command = ["bash", "-c", script, SHARE / "echelon.bash", line]
    return set(subprocess.check_output(command, text=True).split())


def test_completion_offers_what_the_program_takes(echelon):
    commands = re.findall(r"^  (\w+)  ", echelon("--help").stdout.split("ubcommands:")[1], re.M)
    assert offered("echelon ") == {*commands, "--help", "--version"} and "doctor" in commands
    assert offered("echelon doctor --") == {"--help", "--json", "--env", "--directory"}
    assert offered("echelon run a.yaml --set solver.me") == {"solver.method="}
    assert offered("echelon run ") == set()
    for key, line in [
        ("solver.method", "echelon run a.yaml --set solver.method="),
        ("partition", "echelon check --set partition="),
        ("transpose", "echelon run --set transpose="),
    ]:
        message = refusal(echelon, CASE, f"{key}=zz")
        assert offered(line) == listed(re.search("must be (.*), but", message)[1])
    message = refusal(echelon, CASE, "matrix={generate: zz, size: 2}")
    matrices = listed(re.search("must be (.*), but", message)[1])
    assert offered("echelon generate ") == {*matrices, "elasticity_modes"}
