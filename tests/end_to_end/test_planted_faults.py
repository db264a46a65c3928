"""The emulated GPU must catch each planted fault, and let the same program pass without it."""

from pathlib import Path

import pytest
import support

FAULT = 70


@pytest.fixture
def program(emulated, monkeypatch):
    binary = Path(support.BINARY).parents[1] / "tests" / "bin" / "planted_faults"
    monkeypatch.setattr(support, "BINARY", str(binary))
    return emulated


def check_twins(program, name, message, **options):
    program(name, "right", **options).ok()
    run = program(name, "planted", **options)
    assert run.code == FAULT, run.stderr
    assert f": {message}" in run.stderr


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("barrier", "missing barrier"),
        ("release", "missing fence"),
        ("acquire", "missing fence"),
        ("ticket", "deadlock: threads spin"),
        ("shuffle", "divergent shuffle"),
    ],
)
def test_faults_between_threads(program, name, message, seed):
    check_twins(program, name, message, env={"ECHELON_EMULATED_SEED": str(seed)})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("stream_wait", "missing stream wait"),
        ("host_read", "host access to device memory"),
        ("host_pointer", "device access to host memory"),
        ("bounds", "write outside every live allocation"),
        ("pinned_reuse", "the host changed pinned memory"),
        ("graph_join", "another stream's captured work has not been joined"),
        ("spsv_buffer", "freed SpSV buffer"),
    ],
)
def test_faults_on_one_rank(program, name, message):
    check_twins(program, name, message)


@pytest.mark.parametrize(
    ("name", "message"), [("group", "ungrouped ncclSend"), ("count", "mismatched NCCL calls")]
)
def test_faults_between_ranks(program, name, message):
    check_twins(program, name, message, ranks=2)
