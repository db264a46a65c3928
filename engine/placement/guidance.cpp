#include "engine/placement/guidance.hpp"

#include <numeric>

#include "solvers/ordering/vector_shuffle.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/schur/field_split.hpp"
#include "solvers/preconditioners/schur/schur.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/structure/rigid_modes.hpp"
#include "solvers/structure/saddle_point.hpp"

namespace echelon {
namespace {

using schur::FieldSplit;

VectorsPointer pointer_to(HostVectors<double> vectors) {
  return std::make_shared<const HostVectors<double>>(std::move(vectors));
}

bool names_coordinates(std::string_view key) {
  return key == attachment::coordinates || key == attachment::first_coordinates;
}

// The one key, if any, that gives multigrid its near-null space.
std::optional<std::string_view> key_of_modes(const Attached& attached) {
  std::optional<std::string_view> found;
  for (const auto& [key, vectors] : attached.vectors) {
    if (key == attachment::fields) continue;
    if (found) {
      throw bad_input(
          "both `{}` and `{}` are given\n  give only one: each makes the other needless", *found,
          key);
    }
    found = key;
  }
  return found;
}

void refuse_without_schur(const Attached& attached, const PreconditionerOptions& options) {
  if (options.kind == PreconditionerKind::schur) return;
  for (const std::string_view key : {attachment::fields, attachment::first_near_nullspace,
                                     attachment::first_coordinates, attachment::second_matrix}) {
    if (!attached.vectors.contains(key) && !attached.matrices.contains(key)) continue;
    throw bad_input("`{}` applies only to `type: schur`\n  name that preconditioner", key);
  }
}

// The fields of a matrix that gets schur, or may get it from `auto`.
template <class T>
std::optional<FieldSplit> split_for(const Communicator& comm, const PreconditionerOptions& options,
                                    const HostMatrix<T>& matrix) {
  if (options.kind == PreconditionerKind::automatic) {
    const std::optional<SaddlePoint> found = find_saddle_point(comm, matrix);
    if (!found || !found->suits_schur) return std::nullopt;
  } else if (options.kind != PreconditionerKind::schur) {
    return std::nullopt;
  }
  return schur::split_of(comm, matrix, options.schur.fields);
}

template <class T>
Nodes nodes_of(const Communicator& comm, const HostMatrix<T>& matrix,
               std::optional<int> block_size) {
  if (!block_size) return find_nodes(comm, matrix);
  check_amg_fits(matrix.rows(), false, *block_size);
  return {matrix.rows(), *block_size};
}

// Of the matrix, or of its first field if it has two.
template <class T>
Nodes nodes_for_multigrid(const Communicator& comm, const PreconditionerOptions& options,
                          const HostMatrix<T>& matrix, const std::optional<FieldSplit>& split) {
  if (!split) return nodes_of(comm, matrix, options.multigrid.block_size);
  return nodes_of(comm, split->blocks(matrix, 0)[0], options.schur.block(0).multigrid.block_size);
}

// Null where the coordinates tell nothing.
template <class T>
VectorsPointer modes_from(const Communicator& comm, std::string_view key,
                          const HostVectors<double>& coordinates,
                          const PreconditionerOptions& options, const HostMatrix<T>& matrix,
                          const std::optional<FieldSplit>& split, Log& log) {
  if (const auto row = first_non_finite(comm, coordinates)) {
    throw bad_input("`{}` is not finite in row {} (counting from 0)", key, *row);
  }
  const Layout& layout = split ? split->layout(0) : matrix.row_layout;
  const GlobalIndex points = coordinates.layout.global_size();
  if (points == matrix.rows() || points == layout.global_size()) return nullptr;
  const Nodes nodes = nodes_for_multigrid(comm, options, matrix, split);
  if (nodes.completion) {
    throw bad_input(
        "`{0}` does not fit, since single unknowns were removed from some nodes of the {1}\n"
        "  leave `{0}` out, or give the rigid-body modes of the remaining rows as `near_nullspace`",
        key, split ? "first field" : "matrix");
  }
  if (points * coordinates.columns != layout.global_size()) {
    throw bad_input(
        "`{}` is {} x {}, but the {} has {} rows\n"
        "  give one row for each node, which has one unknown or one for each coordinate",
        key, points, coordinates.columns, split ? "first field" : "matrix", layout.global_size());
  }
  if (nodes.unknowns != coordinates.columns) {
    log.note(fmt::format(
        "`{0}` is not used, since the matrix shows no nodes of {1} coupled unknowns; if it has "
        "them, add `block_size: {1}`",
        key, coordinates.columns));
    return nullptr;
  }
  HostVectors<double> modes = rigid_body_modes(comm, coordinates, nodes, layout);
  return pointer_to(split ? split->embedded(modes, 0) : std::move(modes));
}

VectorsPointer among_all_rows(std::string_view key, const VectorsPointer& modes,
                              const FieldSplit& split) {
  const GlobalIndex rows = modes->layout.global_size();
  if (rows == split.whole().global_size()) return modes;
  if (rows == split.layout(0).global_size()) return pointer_to(split.embedded(*modes, 0));
  throw bad_input("`{}` has {} rows, but the first field has {}\n  give vectors of that length",
                  key, rows, split.layout(0).global_size());
}

// A matrix of the second field, as a block of one of the system's size.
HostMatrix<double> among_all_rows(const Communicator& comm, const SharedMatrix& attached,
                                  const FieldSplit& split) {
  const auto* real = std::get_if<MatrixPointer<double>>(&attached);
  if (real == nullptr) throw complex_attachment(attachment::second_matrix);
  const HostMatrix<double>& given = **real;
  const GlobalIndex rows = split.layout(1).global_size();
  if (given.square() && given.rows() == split.whole().global_size()) return given;
  if (given.square() && given.rows() == rows) {
    return split.embedded(redistribute(comm, given, split.layout(1)), 1);
  }
  throw bad_input(
      "`{0}` is {1} x {2}, but the second field has {3} rows\n"
      "  give one of {3} x {3}, or say in `fields` which rows it has",
      attachment::second_matrix, given.rows(), given.columns(), rows);
}

}  // namespace

PreconditionerOptions Guidance::lent_to(PreconditionerOptions options) const {
  options.multigrid.near_nullspace = near_nullspace.get();
  options.schur.fields = fields.get();
  options.schur.complement = complement.get();
  return options;
}

Guidance Guidance::renumbered(const Communicator& comm, const Renumbering& renumbering) const {
  Guidance moved = *this;
  for (VectorsPointer* vectors : {&moved.near_nullspace, &moved.fields}) {
    if (!*vectors) continue;
    *vectors = pointer_to(VectorShuffle(comm, renumbering)
                              .forward(comm, redistribute(comm, **vectors, renumbering.from)));
  }
  if (complement) {
    moved.complement = std::make_shared<HostMatrix<double>>(echelon::renumbered(
        comm, redistribute(comm, *complement, renumbering.from), renumbering, renumbering));
  }
  return moved;
}

void check_attached_vectors(std::string_view key, GlobalIndex system_rows, GlobalIndex rows,
                            int columns) {
  if (key == attachment::fields) return check_fields_fit(system_rows, rows, columns);
  if (key == attachment::near_nullspace)
    return check_near_nullspace_fits(system_rows, rows, columns);
  if (!names_coordinates(key)) return check_near_nullspace_fits(rows, rows, columns);
  if (columns == 2 || columns == 3) return;
  throw bad_input("`{}` is {} x {}\n  give one row for each node, with 2 or 3 columns", key, rows,
                  columns);
}

Error complex_attachment(std::string_view key) {
  return bad_input("`{}` is complex\n  give real values", key);
}

template <class T>
Guidance guidance_from(const Communicator& comm, const Attached& attached,
                       const PreconditionerOptions& options, const HostMatrix<T>& matrix,
                       [[maybe_unused]] Log& log) {
  refuse_without_schur(attached, options);
  const std::optional<std::string_view> key = key_of_modes(attached);
  const bool has_multigrid = options.kind == PreconditionerKind::automatic ||
                             options.kind == PreconditionerKind::amg ||
                             options.kind == PreconditionerKind::schur;
  if (!has_multigrid || !matrix.square()) return {};
  for (const auto& [name, vectors] : attached.vectors) {
    check_attached_vectors(name, matrix.rows(), vectors->layout.global_size(), vectors->columns);
  }
  Guidance guidance;
  if constexpr (!is_complex<T>) {
    if (attached.vectors.contains(attachment::fields)) {
      guidance.fields = attached.vectors.at(attachment::fields);
    }
    const bool has_complement = attached.matrices.contains(attachment::second_matrix);
    if (key == attachment::near_nullspace) guidance.near_nullspace = attached.vectors.at(*key);
    if (!has_complement && (!key || guidance.near_nullspace)) return guidance;

    const std::optional<FieldSplit> split = split_for(comm, guidance.lent_to(options), matrix);
    if (key && names_coordinates(*key)) {
      guidance.near_nullspace =
          modes_from(comm, *key, *attached.vectors.at(*key), options, matrix, split, log);
    }
    if (!split) return guidance;
    if (key == attachment::first_near_nullspace) {
      guidance.near_nullspace = among_all_rows(*key, attached.vectors.at(*key), *split);
    }
    if (has_complement) {
      guidance.complement = std::make_shared<HostMatrix<double>>(
          among_all_rows(comm, attached.matrices.at(attachment::second_matrix), *split));
    }
  }
  return guidance;
}

template <class T>
bool keep_first_nodes_together(const Communicator& comm, const PreconditionerOptions& options,
                               const HostMatrix<T>& matrix, Renumbering& renumbering) {
  if constexpr (is_complex<T>) {
    return false;
  } else {
    const std::optional<FieldSplit> split = split_for(comm, options, matrix);
    if (!split) return false;
    const Nodes nodes = nodes_for_multigrid(comm, options, matrix, split);
    if (nodes.unknowns == 1 || nodes.completion) return false;

    // A node's first unknown takes the places of all. Doubles hold these counts exactly.
    HostVectors<double> more(split->layout(0));
    HostVectors<double> component(split->layout(0));
    std::vector<GlobalIndex> leaders;
    more.layout.for_each([&](LocalIndex i, GlobalIndex row) {
      component.values[i] = nodes.component_of(row);
      more.values[i] = nodes.component_of(row) == 0 ? nodes.unknowns - 1 : -1;
      leaders.push_back(nodes.row_of(nodes.node_of(row), 0));
    });
    const VectorShuffle shuffle(comm, renumbering);
    HostVectors<double> places = shuffle.forward(comm, split->embedded(more, 0));
    const double own = std::reduce(places.values.begin(), places.values.end());
    auto next = static_cast<double>(
        comm.sum_before(static_cast<std::int64_t>(own) + places.layout.local_size()));
    for (double& place : places.values) next += 1 + std::exchange(place, next);
    places = shuffle.backward(comm, places);

    HostVectors<double> first = picked_rows(comm, split->part_of(places, 0), more.layout, leaders);
    for (std::size_t i = 0; i < first.values.size(); ++i) first.values[i] += component.values[i];
    first = split->embedded(first, 0);
    for (std::size_t i = 0; i < renumbering.numbers.size(); ++i) {
      renumbering.numbers[i] =
          static_cast<GlobalIndex>((split->fields()[i] == 0 ? first : places).values[i]);
    }
    return true;
  }
}

#define INSTANTIATE(T)                                                                       \
  template Guidance guidance_from(const Communicator&, const Attached&,                      \
                                  const PreconditionerOptions&, const HostMatrix<T>&, Log&); \
  template bool keep_first_nodes_together(const Communicator&, const PreconditionerOptions&, \
                                          const HostMatrix<T>&, Renumbering&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
