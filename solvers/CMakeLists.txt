add_library(echelon_solvers STATIC
  backend/cuda_plugin.cpp
  cpu/cpu_device.cpp
  cpu/diagonals.cpp
  cpu/node.cpp
  cpu/panel_matrix.cpp
  cpu/reference_kernels.cpp
  cpu/simd_target.cpp
  cpu/sliced_matrix.cpp
  cpu/sliced_refill.cpp
  cpu/tile_planner.cpp
  cpu/tiled_refill.cpp
  cpu/tiled_triangle.cpp
  cpu/tuned_dense.cpp
  cpu/tuned_fronts.cpp
  cpu/tuned_panels.cpp
  cpu/tuned_product.cpp
  cpu/tuned_routines.cpp
  cpu/tuned_triangle.cpp
  direct/analysis/analysis.cpp
  direct/analysis/dissection.cpp
  direct/analysis/domain.cpp
  direct/analysis/elimination_tree.cpp
  direct/analysis/fronts.cpp
  direct/analysis/gather.cpp
  direct/analysis/graph.cpp
  direct/analysis/mapping.cpp
  direct/analysis/metis.cpp
  direct/analysis/sample.cpp
  direct/analysis/separator.cpp
  direct/analysis/thinning.cpp
  direct/dealing.cpp
  direct/direct.cpp
  direct/front_solve.cpp
  direct/numeric/assembly.cpp
  direct/numeric/elimination.cpp
  direct/numeric/factorise.cpp
  direct/numeric/panel.cpp
  direct/numeric/pivoting.cpp
  direct/numeric/pool.cpp
  direct/numeric/solve_plan.cpp
  direct/plan.cpp
  direct/scaling.cpp
  distributed/halo_exchange.cpp
  distributed/product.cpp
  distributed/schedule.cpp
  distributed/sums.cpp
  distributed/sweep_model.cpp
  distributed/triangular_solve.cpp
  distributed/wavefront.cpp
  generators/elasticity.cpp
  generators/generators.cpp
  generators/irregular.cpp
  krylov/bicgstab.cpp
  krylov/cg.cpp
  krylov/column_record.cpp
  krylov/corrections.cpp
  krylov/driver.cpp
  krylov/gmres.cpp
  krylov/minres.cpp
  krylov/refinement.cpp
  krylov/rounds.cpp
  krylov/telling.cpp
  open_device.cpp
  ordering/by_nodes.cpp
  ordering/equilibration.cpp
  ordering/graph_orderings.cpp
  ordering/graph_partition.cpp
  ordering/matching.cpp
  ordering/minimum_degree.cpp
  ordering/multicolor.cpp
  ordering/renumbering.cpp
  ordering/vector_shuffle.cpp
  ordering/weights.cpp
  preconditioners/built.cpp
  preconditioners/complete/complete_factor.cpp
  preconditioners/complete/free_memory.cpp
  preconditioners/complete/probe.cpp
  preconditioners/complete/shortfall.cpp
  preconditioners/incomplete/factors.cpp
  preconditioners/incomplete/ic0.cpp
  preconditioners/incomplete/ilu0.cpp
  preconditioners/incomplete/ilu_with_fill.cpp
  preconditioners/incomplete/sgs.cpp
  preconditioners/multigrid/aggregation.cpp
  preconditioners/multigrid/amg.cpp
  preconditioners/multigrid/coarse_layout.cpp
  preconditioners/multigrid/coarsening.cpp
  preconditioners/multigrid/couplings.cpp
  preconditioners/multigrid/dense_inverse.cpp
  preconditioners/multigrid/drift.cpp
  preconditioners/multigrid/finest.cpp
  preconditioners/multigrid/galerkin.cpp
  preconditioners/multigrid/level.cpp
  preconditioners/multigrid/node_coarsening.cpp
  preconditioners/multigrid/prolongator.cpp
  preconditioners/multigrid/row_sums.cpp
  preconditioners/multigrid/short_rows.cpp
  preconditioners/multigrid/spectrum.cpp
  preconditioners/multigrid/tentative.cpp
  preconditioners/preconditioner.cpp
  preconditioners/relaxation/chebyshev.cpp
  preconditioners/relaxation/jacobi.cpp
  solver.cpp
  sparse/assemble.cpp
  sparse/host_matrix.cpp
  sparse/host_vectors.cpp
  sparse/matrix_hash.cpp
  sparse/multiply.cpp
  sparse/properties.cpp
  sparse/redistribute.cpp
  sparse/summary.cpp
  sparse/transpose.cpp
  sparse/triangle.cpp
  strategy.cpp
  structure/nodes.cpp
  system/column_units.cpp
  system/constant_sets.cpp
  system/null_projection.cpp
  system/null_vectors.cpp
  system/scales.cpp
  system/system.cpp
)
target_link_libraries(echelon_solvers PUBLIC echelon_comm
                      PRIVATE PkgConfig::Highway PkgConfig::XxHash SuiteSparse::AMD
                              SuiteSparse::CAMD METIS::METIS)
set_source_files_properties(
  cpu/tuned_dense.cpp cpu/tuned_fronts.cpp
  cpu/tuned_panels.cpp cpu/tuned_product.cpp cpu/tuned_routines.cpp cpu/tuned_triangle.cpp
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
if(TARGET PTScotch)
  target_link_libraries(echelon_solvers PRIVATE PTScotch)
  set_source_files_properties(ordering/graph_partition.cpp PROPERTIES
    COMPILE_DEFINITIONS ECHELON_HAS_PTSCOTCH
    INCLUDE_DIRECTORIES ${PTSCOTCH_INCLUDE_DIR})
endif()

add_subdirectory(cuda)
