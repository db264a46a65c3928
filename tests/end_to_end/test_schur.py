"""The block preconditioner for saddle points, and what may be attached to a preconditioner."""

import numpy as np
import pytest
import scipy.sparse as sp
from jobs import outcome, stopped
from saddle_points import Flow, mixed_darcy
from support import write_case, write_matrix, write_vectors

FLOW = Flow()
STOKES = FLOW.system(FLOW.laplacian())
STRAIN = FLOW.system(FLOW.strain())
DARCY = mixed_darcy(40, 10 ** np.repeat(np.sin(np.arange(40) / 3) * 3, 40))
UNSTEADY = FLOW.system(FLOW.laplacian() + 2e3 * FLOW.mass())
OSEEN = FLOW.system(FLOW.laplacian() + 60 * FLOW.wind() + 1e3 * FLOW.mass())
CAVITY = Flow(enclosed=True)
REGULARISED = CAVITY.system(CAVITY.laplacian(), -1e-8 * CAVITY.pressure_mass())
GENERATED = {"matrix": {"generate": "stokes", "size": 10}, "operation": "solve", "rhs": "ones"}


def as_files(value, file):
    if isinstance(value, dict):
        return {
            key: as_files(item, file.with_stem(f"{file.stem}_{key}")) for key, item in value.items()
        }
    if sp.issparse(value):
        return write_matrix(file, value)
    return write_vectors(file, value) if isinstance(value, np.ndarray) else value


def answer_for(a):
    return np.cos(np.arange(a.shape[0]) / 50) + 2


def case_for(echelon, a, x=None, method="fgmres", rtol=None, **keys):
    solver = {"method": method, "preconditioner": {"type": "schur", **keys}}
    if rtol:
        solver["rtol"] = rtol
    b = a @ (answer_for(a) if x is None else x)
    case = {"matrix": a, "operation": "solve", "rhs": b, "solver": solver}
    return {**as_files(case, echelon.folder / "in.h5"), "validate": {"direct": False}}


def solved(echelon, a, x=None, ranks=1, top=None, **keys):
    """The run, once its answer has been compared with the one that b was made from."""
    x = answer_for(a) if x is None else x
    run = echelon.run({**case_for(echelon, a, x, **keys), **(top or {})}, ranks=ranks).ok()
    assert np.abs(run.result - x).max() <= 1e-5 * np.abs(x).max()
    return run


def iterations(*arguments, **keys):
    return solved(*arguments, **keys).step["iterations"]


def stabilised():
    flow = Flow(cells=40, degree=1)
    return flow.system(flow.laplacian(), -0.1 / 40**2 * flow.pressure_laplacian())


KINDS = {
    "stokes": (STOKES, "look elliptic, and 625 under jacobi", 90),
    "skew": (FLOW.system(FLOW.laplacian(), sign=-1), "look elliptic,", 90),
    "negative": (-STOKES, "look elliptic,", 90),
    "elastic": (FLOW.system(FLOW.strain(), -1e-4 * FLOW.pressure_mass()), "look elliptic,", 120),
    "porous": (FLOW.system(FLOW.strain(), -FLOW.pressure_laplacian()), "625 under amg", 60),
    "stabilised": (stabilised(), "look elliptic,", 90),
    "darcy": (DARCY, "look mass-like", 60),
    "unsteady": (UNSTEADY, "with a mass term", 90),
    "steady oseen": (FLOW.system(FLOW.laplacian() + 60 * FLOW.wind()), "look convective", 100),
    "oseen": (OSEEN, "look convective", 100),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_recognised_and_solved(echelon, kind):
    a, looks, most = KINDS[kind]
    run = solved(echelon, a)
    assert looks in run.stdout
    assert run.step["preconditioner"] == "schur"
    assert run.step["iterations"] <= most


@pytest.mark.parametrize("a", [STOKES, DARCY, UNSTEADY], ids=["stokes", "darcy", "unsteady"])
def test_minres_gets_a_definite_one(echelon, a):
    assert iterations(echelon, a, method="minres") <= 200


def test_neither_order_nor_units_matter(echelon):
    usual = iterations(echelon, STOKES)
    order = np.random.default_rng(1).permutation(STOKES.shape[0])
    assert iterations(echelon, STOKES[order][:, order]) <= 1.3 * usual
    units = 1e13 ** FLOW.fields()
    x = units * answer_for(STOKES)
    run = solved(echelon, FLOW.system(1e13 * FLOW.laplacian()), x)
    assert run.result / units == pytest.approx(x / units, abs=1e-4)
    assert run.step["iterations"] <= 1.3 * usual


def test_a_pressure_may_float_or_be_pinned_or_have_its_mean_fixed(echelon):
    a, pressure = CAVITY.system(CAVITY.laplacian()), CAVITY.fields()
    x = answer_for(a)
    x -= pressure * (pressure @ x) / CAVITY.pressures
    floating = solved(echelon, a, x)
    assert floating.step["singular"]
    assert "constant pressure" not in floating.stdout
    most = 1.4 * floating.step["iterations"]
    pin = sp.diags(1.0 * (np.arange(len(x)) == len(x) - 1))
    assert iterations(echelon, a - pin @ a + pin) <= most
    assert iterations(echelon, a - pin @ a + pin, fields=pressure) <= most
    mean = sp.csr_matrix(pressure / CAVITY.pressures)
    assert iterations(echelon, sp.bmat([[a, mean.T], [mean, None]], "csr")) <= 120


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"method": "bicgstab"},
        {"method": "minres"},
        {"second": {"matrix": CAVITY.pressure_mass()}},
    ],
    ids=["fgmres", "bicgstab", "minres", "supplied"],
)
def test_a_tiny_mass_term_may_hold_the_pressure(echelon, keys):
    firmly_held = CAVITY.system(CAVITY.laplacian(), -0.1 * CAVITY.pressure_mass())
    assert iterations(echelon, REGULARISED, **keys) <= 1.5 * iterations(
        echelon, firmly_held, **keys
    )


def test_exact_blocks_need_two_iterations(echelon):
    flow = Flow(cells=6)
    first, b = flow.laplacian(), flow.divergence()
    complement = sp.csr_matrix(b @ np.linalg.solve(first.toarray(), b.T.toarray()))
    exact = {"type": "direct", "mixed_precision": False}
    case = case_for(
        echelon, flow.system(first), first=exact, second={**exact, "matrix": complement}
    )
    case["solver"]["rtol"] = 1e-10
    step = echelon.run(case, ranks=2).ok().step
    assert step["iterations"] == 2
    assert "first direct, second direct" in step["settings"]


def test_a_supplied_complement_may_have_any_scale_and_sign(echelon):
    mass = FLOW.pressure_mass()
    count = iterations(echelon, STOKES, second={"type": "ic0", "matrix": mass})
    assert count < iterations(echelon, STOKES, second={"type": "jacobi", "matrix": mass})
    assert iterations(echelon, STOKES, second={"type": "ic0", "matrix": -(2.0**40) * mass}) == count


@pytest.mark.parametrize("row", [len(FLOW.free), len(FLOW.free) + 9, STRAIN.shape[0] - 1])
def test_a_pinned_pressure_stays_in_its_field(echelon, row):
    pin = sp.diags(1.0 * (np.arange(STRAIN.shape[0]) == row))
    run = solved(echelon, STRAIN - pin @ STRAIN + pin)
    assert f"schur has {len(FLOW.free)} rows" in run.stdout


def test_given_fields_split_a_diagonal_of_one_sign(echelon):
    a = FLOW.system(FLOW.laplacian(), 1e-3 * FLOW.pressure_mass())
    echelon.run(case_for(echelon, a)).fails(2, "only one field", "give `fields`")
    assert iterations(echelon, a, fields=FLOW.fields()) <= 90


def rigid_body_modes(points):
    turn = np.column_stack([-points[:, 1], points[:, 0]]).ravel()
    return np.column_stack([np.tile(np.eye(2), (len(points), 1)), turn])


@pytest.mark.parametrize("placing", [{"reorder": "rcm"}, {"partition": "wavefront"}])
def test_attachments_follow_a_placement(echelon, placing):
    keys = {
        "rtol": 1e-11,  # since another round for the error's sake would blur the counts
        "fields": FLOW.fields(),
        "first": {"block_size": 2, "coordinates": FLOW.points},
        "second": {"matrix": FLOW.pressure_mass()},
    }
    usual = iterations(echelon, STRAIN, **keys)
    assert iterations(echelon, STRAIN, ranks=2, top=placing, **keys) <= 1.15 * usual
    keys["first"] = {"near_nullspace": rigid_body_modes(FLOW.points)}
    assert iterations(echelon, STRAIN, ranks=2, top=placing, **keys) <= 1.15 * usual


def test_coordinates_give_the_rigid_body_modes(echelon):
    a = FLOW.strain()
    keys = {"type": "amg", "method": "cg"}
    modes = rigid_body_modes(FLOW.points)
    with_modes = iterations(echelon, a, near_nullspace=modes, **keys)
    assert with_modes < iterations(echelon, a, near_nullspace=modes[:, :2], **keys)
    assert abs(iterations(echelon, a, coordinates=FLOW.points + 1e6, **keys) - with_modes) <= 1
    by_fields = np.argsort(np.arange(a.shape[0]) % 2, kind="stable")
    a, x = a[by_fields][:, by_fields], answer_for(a)[by_fields]
    assert abs(iterations(echelon, a, x, coordinates=FLOW.points, **keys) - with_modes) <= 1


def test_hints_need_no_type(echelon):
    for a, keys in [
        (FLOW.strain(), {"coordinates": FLOW.points, "block_size": 2}),
        (FLOW.laplacian()[::2, ::2], {"coordinates": FLOW.points}),
        (STRAIN, {"coordinates": FLOW.points}),
    ]:
        case = case_for(echelon, a, method="auto", **keys)
        del case["solver"]["preconditioner"]["type"]
        assert echelon.run(case).ok().result == pytest.approx(answer_for(a), abs=1e-4)


@pytest.mark.parametrize(
    "a", [None, DARCY, OSEEN, REGULARISED], ids=["stokes", "darcy", "oseen", "regularised"]
)
def test_same_bits_on_any_ranks_on_the_gpu_and_across_a_restart(echelon, emulated, a):
    case = {**GENERATED, "rhs": {"random": 1, "columns": 2}, "solver": {"preconditioner": "schur"}}
    if a is not None:
        case = case_for(echelon, a, method="bicgstab")
    first = outcome(echelon.run(case))
    case["checkpoint"] = {"directory": "saved"}
    stopped(emulated.run({**case, "backend": "cuda", "stop_after": 3}, ranks=2))
    resumed = echelon.run(case, ranks=3)
    assert resumed.step["resumed_from"] == 3
    assert outcome(resumed) == first


def test_a_checkpoint_knows_its_complement(echelon):
    saving = {"checkpoint": {"directory": "saved"}}
    case = case_for(echelon, STOKES, second={"matrix": FLOW.pressure_mass()})
    stopped(echelon.run({**case, **saving, "stop_after": 3}))
    case = case_for(echelon, STOKES, second={"matrix": 3 * FLOW.pressure_mass()})
    echelon.run({**case, **saving}).fails(2, "solver.preconditioner.second.matrix")


def test_single_precision(echelon):
    run = echelon.run({**case_for(echelon, STOKES), "precision": "single"}).ok()
    assert run.result == pytest.approx(answer_for(STOKES), abs=1e-2)


def test_an_update_takes_the_new_values_and_the_new_complement(echelon, tmp_path):
    mass, x = FLOW.pressure_mass(), answer_for(STOKES)
    rough = mass.copy().tocsr()
    rough.setdiag(mass.diagonal() * 10 ** (1 + np.sin(np.arange(FLOW.pressures))))
    steps = []
    for name, viscosity, complement in [("one", 1, rough), ("two", 3, mass)]:
        a = FLOW.system(viscosity * FLOW.laplacian())
        solver = {"preconditioner": {"type": "schur", "second": {"matrix": complement}}}
        steps.append(
            as_files({"matrix": a, "rhs": a @ x, "solver": solver}, tmp_path / f"{name}.h5")
        )
    run = echelon.run({"operation": "solve", "steps": steps, "reorder": "rcm"}).ok()
    before, after = run.report["steps"]
    assert after["updated_setup"]
    assert 2 * after["iterations"] < before["iterations"]
    assert run.result == pytest.approx(x, abs=1e-4)


def test_iterations_stay_level_in_three_dimensions(echelon):
    case = {**GENERATED, "solver": {"preconditioner": "schur"}, "validate": {"direct": False}}
    small, large = (
        echelon.run({**case, "matrix": {"generate": "stokes", "size": size}})
        .ok()
        .step["iterations"]
        for size in (20, 32)
    )
    assert large <= 1.3 * small


SMALL = Flow(cells=3)
POINTS = SMALL.points


@pytest.mark.parametrize(
    "keys, phrase",
    [
        ({"fields": SMALL.fields()[1:]}, "`fields` is 75 x 1"),
        ({"fields": 2 * SMALL.fields()}, "other than 0 and 1, in row 60"),
        ({"fields": 0 * SMALL.fields()}, "is 0 in every row"),
        ({"fields": 1j * SMALL.fields()}, "`fields` is complex"),
        ({"second": {"matrix": sp.identity(15)}}, "the second field has 16 rows"),
        ({"second": {"matrix": 1j * sp.identity(16)}}, "`second.matrix` is complex"),
        ({"first": {"near_nullspace": np.ones(59)}}, "the first field has 60"),
        ({"first": {"coordinates": POINTS[1:]}}, "is 29 x 2, but the first field has 60 rows"),
        ({"first": {"coordinates": POINTS[:, 0]}}, "2 or 3 columns"),
        ({"first": {"coordinates": np.nan * POINTS}}, "NaN"),
        ({"first": {"coordinates": POINTS, "near_nullspace": np.ones(60)}}, "remove one"),
        ({"first": "schur"}, "must be auto"),
        ({"type": "ilut", "fields": SMALL.fields()}, "does not apply"),
    ],
)
def test_the_check_refuses_what_does_not_fit(echelon, tmp_path, keys, phrase):
    write_case(tmp_path / "case.yaml", case_for(echelon, SMALL.system(SMALL.strain()), **keys))
    echelon("check", "case.yaml").fails(2, phrase)


def test_a_run_refuses_it_too(echelon):
    a = SMALL.system(SMALL.strain())
    echelon.run(case_for(echelon, 1j * a)).fails(2, "schur is for real systems")
    case = case_for(echelon, a, second={"matrix": sp.identity(15)})
    echelon.run(case, ranks=2).fails(2, "the second field has 16 rows")
    fields = SMALL.fields()
    fields[[2, 70]] = 1, 0
    case = {**case_for(echelon, a, fields=fields), "reorder": "rcm"}
    echelon.run(case, ranks=2).fails(3, "diagonal entry of row 70 ")
