#pragma once

#include "engine/report/step_report.hpp"
#include "engine/settings/context.hpp"

// Notes that say when a job would run better with another placement or preconditioner. They change
// nothing, so they may depend on the rank count.
namespace echelon {

// `ghosts` are those of a matrix with this column layout. Collective.
HaloSize halo_size(const Communicator& comm, const Layout& columns,
                   std::span<const GlobalIndex> ghosts);

// Suggests `reorder` or `partition` where a square matrix has a far larger halo than a mesh needs.
void advise_on_halo(const EngineContext& context, const Distribution& distribution,
                    GlobalIndex rows);

// For a preconditioner whose triangular solves follow the matrix's order: suggests others where the
// model of this job's own schedule leaves most ranks idle. Collective.
template <class T>
void advise_on_sweeps(const EngineContext& context, const HostMatrix<T>& matrix);

}  // namespace echelon
