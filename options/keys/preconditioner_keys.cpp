#include "options/keys/preconditioner_keys.hpp"

#include "engine/settings/names.hpp"
#include "options/keys/sources.hpp"

namespace echelon::keys {
namespace {

Words types_where(bool (*test)(PreconditionerKind)) {
  Words types;
  for (const auto& [name, kind] : preconditioner_names) {
    if (test(kind)) types.push_back(name);
  }
  return types;
}

OptionTable factorisation_keys(PreconditionerOptions& options) {
  const Words factorisations = types_where(is_factorisation);
  // To treat rows and columns differently would spoil a Cholesky factorisation.
  const Words nonsymmetric = types_where([](PreconditionerKind kind) {
    return is_factorisation(kind) && kind != PreconditionerKind::ic0;
  });
  const auto fill = [&options] { return scalar_value(options.fill_or_default()); };
  return {
      Option("scope", options.scope, choice(scope_names),
             "Factorise the whole matrix, or each rank's block")
          .only_for(factorisations),
      Option("ordering", options.ordering, choice(ordering_names), "The order of elimination")
          .only_for(factorisations),
      Option("equilibrate", options.equilibrate, choice(flag_or_auto_names),
             "Scale the rows and columns first")
          .only_for(nonsymmetric),
      Option("matching", options.matching, flag(), "Move large entries onto the diagonal first")
          .only_for(nonsymmetric),
      Option("fill", options.fill, integer(0, 1000), "The highest level of fill")
          .only_for({"iluk"})
          .stated_as(fill),
      Option("fill", options.fill, non_negative(),
             "The most entries, as a multiple of the matrix's")
          .only_for({"ilut"})
          .stated_as(fill),
      Option("drop", options.drop, fraction("that would drop every entry"),
             "The smallest entry that is kept, relative to its row's largest")
          .only_for({"ilut"}),
  };
}

Form<std::optional<int>> block_size_form() {
  const Form<std::int64_t> number = integer(1, 32);
  const auto read = [number](const Field& field) -> std::optional<int> {
    if (field.match({"auto"})) return std::nullopt;
    return static_cast<int>(number.read(field));
  };
  const auto write = [](const std::optional<int>& size) {
    return size ? scalar_value(*size) : scalar_value("auto");
  };
  return {read, write, either({word_shape({"auto"}), number.shape})};
}

OptionTable multigrid_keys(MultigridOptions& options, std::optional<VectorSource>& near_nullspace) {
  const Words amg{"amg"};
  return {
      Option("block_size", options.block_size, block_size_form(),
             "The unknowns of a node, or `auto` to find them")
          .only_for(amg),
      Option("aggregation", options.aggregation, choice(aggregation_names),
             "Whether the prolongator is smoothed")
          .only_for(amg),
      Option("cycle", options.cycle, choice(cycle_names), "The shape of the cycle").only_for(amg),
      Option("sweeps", options.sweeps, integer(1, 6),
             "Of the smoother, before and after each coarse correction")
          .only_for(amg),
      Option("mixed_precision", options.mixed_precision, flag(),
             "The cycle may run in single precision")
          .only_for(amg),
      Option("near_nullspace", near_nullspace, stored_vectors_form(),
             "Vectors that the matrix nearly annihilates")
          .only_for(amg)
          .case_only("pass the vectors to echelon_attach_vectors, with the key \"near_nullspace\""),
  };
}

OptionTable preconditioner_keys(const PreconditionerVariables& variables) {
  PreconditionerOptions& options = variables.options;
  const OptionTable type{
      Option("type", options.kind, choice(preconditioner_names), "The preconditioner's name")
          .required("add the preconditioner's name")
          .selects()
          .short_form(),
  };
  const OptionTable others{
      Option("degree", options.degree, integer(1, 100), "The products in one application")
          .only_for({"chebyshev"}),
      Option("mixed_precision", options.direct.mixed_precision, flag(),
             "The factor is in single precision")
          .only_for({"direct"}),
      Option("matrix", variables.matrix, matrix_form(),
             "What it is built from, in place of the system's matrix")
          .only_for(
              types_where([](PreconditionerKind kind) { return kind != PreconditionerKind::none; }))
          .case_only("pass the matrix to echelon_attach_matrix, with the key \"preconditioner\""),
  };
  return type + factorisation_keys(options) +
         multigrid_keys(options.multigrid, variables.near_nullspace) + others;
}

Shape preconditioner_shape() {
  PreconditionerOptions options;
  std::optional<VectorSource> near_nullspace;
  std::optional<MatrixSource> matrix;
  return preconditioner_keys({options, near_nullspace, matrix}).shape();
}

}  // namespace

Binding preconditioner_value(const PreconditionerVariables& variables) {
  return section([variables] { return preconditioner_keys(variables); },
                 named_shape("preconditioner", preconditioner_shape));
}

}  // namespace echelon::keys
