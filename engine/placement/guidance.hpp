#pragma once

#include "base/log.hpp"
#include "engine/settings/attachments.hpp"
#include "solvers/ordering/renumbering.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/shared_matrix.hpp"

// From what is attached to a preconditioner to what its options point at.
namespace echelon {

using VectorsPointer = std::shared_ptr<const HostVectors<double>>;
// As they were read, in any layout.
using Attached = Attachments<VectorsPointer, SharedMatrix>;

// The attachments with one row for each of the system's, so that they can be renumbered with it.
// Any may be null.
struct Guidance {
  VectorsPointer near_nullspace;
  VectorsPointer fields;
  std::shared_ptr<HostMatrix<double>> complement;  // an update writes over it

  // The options, which then refer to these.
  PreconditionerOptions lent_to(PreconditionerOptions options) const;
  // Collective.
  Guidance renumbered(const Communicator& comm, const Renumbering& renumbering) const;
};

// Refuses, as far as a shape tells, vectors that do not suit their key and a system of so many
// rows.
void check_attached_vectors(std::string_view key, GlobalIndex system_rows, GlobalIndex rows,
                            int columns);
Error complex_attachment(std::string_view key);

// `matrix` is what the preconditioner is built from. Refuses attachments that do not suit it, the
// options or each other. Collective.
template <class T>
Guidance guidance_from(const Communicator& comm, const Attached& attached,
                       const PreconditionerOptions& options, const HostMatrix<T>& matrix, Log& log);

// For a saddle point whose first field has several unknowns a node: changes a renumbering so that
// they follow each other, where it had put the first of them. False if it needs no change.
// Collective.
template <class T>
bool keep_first_nodes_together(const Communicator& comm, const PreconditionerOptions& options,
                               const HostMatrix<T>& matrix, Renumbering& renumbering);

}  // namespace echelon
