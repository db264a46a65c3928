"""What an expert knows of each system. Echelon is told none of it by default."""

from typing import NamedTuple

MOST_ERROR = 1e-5


class Problem(NamedTuple):
    kind: str
    dimensions: int = 2
    node_size: int = 1  # the unknowns of a node, in the first field
    boundary: str = ""  # "rows" or "penalty", where it is not eliminated symmetrically
    same_answer_as: str = ""
    tuned_like: str = ""  # only that system's best peers are tried
    consistent: bool = True

    def symmetry(self) -> str:
        """Once the boundary is eliminated."""
        return {
            "stokes": "symmetric",
            "mixed": "symmetric",
            "oseen": "general",
            "transport": "general",
            "helmholtz": "complex symmetric",
        }.get(self.kind, "definite")


def with_boundary_variants(name: str, problem: Problem) -> dict[str, Problem]:
    variant = problem._replace(same_answer_as=name, tuned_like=name)
    variants = {f"{name}_{how}": variant._replace(boundary=how) for how in ("rows", "penalty")}
    return {name: problem} | variants


ELASTICITY = Problem("elasticity", 3, node_size=3)
STOKES = Problem("stokes", node_size=2)
DIFFUSION = Problem("diffusion")

PROBLEMS = {
    **with_boundary_variants("elas_p1", ELASTICITY),
    **with_boundary_variants("elas_p1_tip", ELASTICITY._replace(tuned_like="elas_p1")),
    "elas_p2": ELASTICITY,
    "elas_p2_nu499": ELASTICITY,
    "stokes": STOKES,
    "stokes_ice": STOKES,
    "stokes_large": STOKES,
    "stokes_3d": Problem("stokes", 3, node_size=3),
    "oseen": Problem("oseen", node_size=2),
    "neumann": DIFFUSION,
    "neumann_off": DIFFUSION._replace(consistent=False),
    "poisson_p2": Problem("diffusion", 3),
    **with_boundary_variants("poisson_p2_2d", DIFFUSION),
    "darcy": DIFFUSION,
    "rt0": Problem("mixed"),
    "rt0_si": Problem("mixed"),
    "helmholtz": Problem("helmholtz"),
    "curlcurl": Problem("curl", 3),
    "curlcurl_weak": Problem("curl", 3),
    "plate": Problem("plate"),
    "transport": Problem("transport"),
    "lsq_normal": DIFFUSION,
    "heat": DIFFUSION,
    "newton": DIFFUSION,
}
