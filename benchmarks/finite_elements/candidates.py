"""The settings that are tried for each kind of system: the peers', and Echelon's own."""

from typing import Any, NamedTuple

from petsc_plugin import ONE_WAY, Options, boomeramg
from stored_system import StoredSystem


class Mumps(NamedTuple):
    ordering: str
    matching: bool = False


Peer = Mumps | Options

CG = {"ksp_type": "cg", "ksp_norm_type": "natural"}
MINRES = {"ksp_type": "minres"}
GMRES = {"ksp_type": "gmres", "ksp_pc_side": "right", "ksp_gmres_restart": "100"}


def hypre(threshold: float = 0.25, aggressive: int = 0, **more: object) -> Options:
    """One cycle of BoomerAMG, by default with HMIS, ext+i and one-way sweeps."""
    options = boomeramg(strong_threshold=threshold, agg_nl=aggressive, **ONE_WAY | more)
    return {key: value for key, value in options.items() if key.startswith("pc_")}


def gamg(threshold: float = 0.0, **smoother: str) -> Options:
    """By default with two steps of Chebyshev."""
    return {
        "pc_type": "gamg",
        "pc_gamg_threshold": str(threshold),
        "pc_gamg_aggressive_coarsening": "1",
        "pc_gamg_coarse_eq_limit": "500",
    } | {f"mg_levels_{key}": value for key, value in smoother.items()}


def field_split(factor: str, first: Options, second: Options) -> Options:
    """One application of each block's preconditioner. A given Schur matrix replaces selfp."""
    options = {
        "pc_type": "fieldsplit",
        "pc_fieldsplit_type": "schur",
        "pc_fieldsplit_schur_fact_type": factor,
        "pc_fieldsplit_schur_precondition": "selfp",
    }
    for field, block in enumerate((first, second)):
        block = {"ksp_type": "preonly"} | block
        options |= {f"fieldsplit_{field}_{key}": value for key, value in block.items()}
    return options


ILU = {"pc_type": "bjacobi", "sub_pc_factor_zeropivot": "0"}  # whatever the units
ONE_SOR_SWEEP = {"ksp_type": "richardson", "ksp_max_it": "1", "pc_type": "sor"}
SYMMETRIC_SWEEPS = dict.fromkeys(("relax_type_down", "relax_type_up"), "symmetric-SOR/Jacobi")

PEERS: dict[str, Peer] = {
    "MUMPS AMD": Mumps("amd"),
    "MUMPS AMF": Mumps("amf"),
    "MUMPS PORD": Mumps("pord"),
    "MUMPS METIS": Mumps("metis"),
    "MUMPS AMD matching": Mumps("amd", matching=True),
    "MUMPS AMF matching": Mumps("amf", matching=True),
    "BoomerAMG 0.25": CG | hypre(),
    "BoomerAMG 0.5": CG | hypre(0.5),
    "BoomerAMG 0.25 aggressive": CG | hypre(0.25, 1),
    "BoomerAMG 0.5 aggressive": CG | hypre(0.5, 1),
    "BoomerAMG 0.5 PMIS": CG | hypre(0.5, coarsen_type="PMIS"),
    "BoomerAMG 0.5 symmetric sweeps": CG | hypre(0.5, 0, **SYMMETRIC_SWEEPS),
    "BoomerAMG GMRES": GMRES | hypre(),
    "GAMG": CG | gamg(),
    "GAMG 0.01": CG | gamg(0.01),
    "GAMG SOR": CG | gamg(0, **ONE_SOR_SWEEP),
    "GAMG 0.01 one step": CG | gamg(0.01, ksp_max_it="1"),
    # Small aggregates leave zeros on the coarse diagonals, on which SOR would fail.
    "GAMG 0.01 shifted SOR": CG
    | gamg(0.01, **ONE_SOR_SWEEP, pc_sor_diagonal_shift="1e-30")
    | {"mat_no_inode": "true"},
    "split diagonal": MINRES | field_split("diag", hypre(0.5), ILU),
    "split upper 0.25": GMRES | field_split("upper", hypre(), ILU),
    "split upper 0.5": GMRES | field_split("upper", hypre(0.5), ILU),
    "split upper 0.25 aggressive": GMRES | field_split("upper", hypre(0.25, 1), ILU),
    "split upper 0.5 aggressive": GMRES | field_split("upper", hypre(0.5, 1), ILU),
    "split upper GAMG": GMRES | field_split("upper", gamg(), ILU),
    "split selfp upper": GMRES | field_split("upper", ILU, hypre()),
    "split selfp full": GMRES | field_split("full", {"pc_type": "jacobi"}, hypre()),
    "split selfp diagonal": MINRES | field_split("diag", ILU, hypre()),
}


def peer_candidates(system: StoredSystem) -> list[str]:
    """The likely winners come first, since they set the others' time limit."""
    problem = system.problem
    orderings = ["AMF", "AMD"] if problem.dimensions == 2 else ["METIS", "PORD", "AMD"]
    mumps = [f"MUMPS {ordering}" for ordering in orderings]
    matched = ["MUMPS AMD matching", "MUMPS AMF matching"]
    boomer = [name for name in PEERS if name.startswith("BoomerAMG 0.")]
    gamgs = ["GAMG 0.01 one step", "GAMG 0.01 shifted SOR", "GAMG 0.01", "GAMG"]
    splits = [name for name in PEERS if name.startswith(("split upper", "split diagonal"))]
    return {
        "diffusion": [*boomer, "GAMG SOR", mumps[0]],
        "elasticity": [*gamgs, *mumps, "BoomerAMG 0.5"],
        "stokes": [*mumps, matched[0], *splits] if problem.dimensions == 2 else [*splits, mumps[0]],
        "oseen": [*mumps, matched[1], "split upper 0.25"],
        "mixed": [*mumps, *matched, *(name for name in PEERS if "selfp" in name)],
        "helmholtz": [*mumps, "MUMPS PORD"],
        "curl": [*mumps, "BoomerAMG 0.5 aggressive", "GAMG SOR"],
        "plate": [*mumps, "BoomerAMG 0.5"],
        "transport": [*mumps, matched[0], "BoomerAMG GMRES"],
    }[problem.kind]


def own_candidates(system: StoredSystem) -> dict[str, dict[str, Any]]:
    """Values of a case's `solver`."""
    pairs = {
        "stokes": [("minres", "schur"), ("fgmres", "schur")],
        "mixed": [("minres", "schur"), ("fgmres", "schur")],
        "oseen": [("fgmres", "schur")],
        "helmholtz": [],
        "transport": [("fgmres", "amg"), ("bicgstab", "ilu0")],
        "elasticity": [("cg", "amg")],
    }.get(system.problem.kind, [("cg", "amg"), ("cg", "ic0")])
    if system.problem.boundary == "rows":
        pairs.append(("fgmres", "amg"))
    candidates: dict[str, dict[str, Any]] = {}
    for method, preconditioner in pairs:
        name, options = f"{method}, {preconditioner}", dict[str, Any](type=preconditioner)
        if system.problem.kind == "elasticity":
            name += ", coordinates"
            options["coordinates"] = {"file": str(system.file), "path": "coordinates"}
        candidates[name] = {"method": method, "preconditioner": options}
    return candidates | {"direct": {"method": "direct"}}
