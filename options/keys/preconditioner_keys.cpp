#include "options/keys/preconditioner_keys.hpp"

#include <algorithm>

#include "engine/settings/names.hpp"
#include "options/keys/sources.hpp"

namespace echelon::keys {
namespace {

// All but schur, which does not nest.
constexpr auto block_preconditioner_names = [] {
  std::array<Named<PreconditionerKind>, preconditioner_names.size() - 1> names{};
  std::ranges::remove_copy(preconditioner_names, names.begin(), PreconditionerKind::schur,
                           &Named<PreconditionerKind>::second);
  return names;
}();

template <class Source>
Binding attached_value(std::map<std::string_view, Source>& sources, std::string_view key,
                       const Form<Source>& form) {
  return {[&sources, key, form](const Field& field) { sources[key] = form.read(field); },
          [&sources, key, form]() -> std::optional<Value> {
            if (!sources.contains(key)) return std::nullopt;
            return form.write(sources.at(key));
          },
          [shape = form.shape] { return shape; }};
}

// Its key in the table is the last part of the attachment's.
Option attached_vectors(Step& step, std::string_view key, std::string_view help) {
  return Option(key.substr(key.find('.') + 1),
                attached_value(step.attached.vectors, key, stored_vectors_form()), help)
      .case_only(
          "pass the vectors to echelon_attach_vectors, with their key below `preconditioner`");
}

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

OptionTable multigrid_keys(MultigridOptions& options) {
  const Words amg{"amg"};
  return {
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
  };
}

Option block_size_key(PreconditionerOptions& options) {
  return {"block_size", options.multigrid.block_size, integer_or_auto(1, 32),
          "The unknowns of a node, or `auto` to find them"};
}

// What multigrid may be told of the mesh, also if `auto` is to choose.
OptionTable mode_keys(Step& step, std::string_view near_nullspace, std::string_view coordinates) {
  const Words types{"auto", "amg"};
  return {
      attached_vectors(step, near_nullspace, "Vectors that the matrix nearly annihilates")
          .only_for(types),
      attached_vectors(step, coordinates, "One row for each node, for the rigid-body modes")
          .only_for(types)
          .then([near_nullspace](const Field& field, const Field& map) {
            if (!map.find(attachment::near_nullspace)) return;
            throw field.error(fmt::format("and `{}` both give the near-null space\n  remove one",
                                          near_nullspace));
          }),
  };
}

// `block_size` says where it is stated under `auto`.
template <std::size_t count>
OptionTable common_keys(PreconditionerOptions& options,
                        const std::array<Named<PreconditionerKind>, count>& types,
                        Option block_size) {
  const OptionTable type{
      Option("type", options.kind, choice(types), "The preconditioner's name")
          .selects()
          .short_form(),
  };
  const OptionTable others{
      Option("degree", options.degree, integer(1, 100), "The products in one application")
          .only_for({"chebyshev"}),
      Option("mixed_precision", options.direct.mixed_precision, flag(),
             "The factor is in single precision")
          .only_for({"direct"}),
  };
  return type + factorisation_keys(options) + OptionTable{block_size.only_for({"auto", "amg"})} +
         multigrid_keys(options.multigrid) + others;
}

OptionTable block_keys(Step& step, int field) {
  std::vector<PreconditionerOptions>& blocks = step.solver.preconditioner.schur.blocks;
  blocks.resize(2);
  PreconditionerOptions& options = blocks[field];
  const OptionTable common = common_keys(
      options, block_preconditioner_names, block_size_key(options).stated_if([&options] {
        return options.kind == PreconditionerKind::amg || options.multigrid.block_size;
      }));
  if (field == 0) {
    return common +
           mode_keys(step, attachment::first_near_nullspace, attachment::first_coordinates);
  }
  const Words types = types_where([](PreconditionerKind kind) {
    return kind != PreconditionerKind::none && kind != PreconditionerKind::schur;
  });
  return common +
         OptionTable{
             Option(
                 "matrix",
                 attached_value(step.attached.matrices, attachment::second_matrix, matrix_form()),
                 "What stands in for the Schur complement")
                 .only_for(types)
                 .case_only(
                     "pass the matrix to echelon_attach_matrix, with the key \"second.matrix\""),
         };
}

template <int field>
Binding block_value(Step& step, std::string_view name) {
  return section([&step] { return block_keys(step, field); }, named_shape(name, [] {
                   Step probe;
                   return block_keys(probe, field).shape();
                 }));
}

OptionTable preconditioner_keys(Step& step) {
  PreconditionerOptions& options = step.solver.preconditioner;
  const Option block_size =
      block_size_key(options)
          .then([&step](const Field&, const Field&) { step.block_size_given = true; })
          .stated_if([&step] {
            return step.solver.preconditioner.kind == PreconditionerKind::amg ||
                   step.block_size_given;
          });
  const Words schur{"schur"};
  const OptionTable others{
      attached_vectors(step, attachment::fields, "0 in the first field's rows, 1 in the second's")
          .only_for(schur),
      Option("first", block_value<0>(step, "first_block"), "The first field's preconditioner")
          .only_for(schur),
      Option("second", block_value<1>(step, "second_block"),
             "The Schur complement's preconditioner")
          .only_for(schur),
      Option("matrix", attached_value(step.attached.matrices, attachment::matrix, matrix_form()),
             "What it is built from, in place of the system's matrix")
          .only_for(
              types_where([](PreconditionerKind kind) { return kind != PreconditionerKind::none; }))
          .case_only("pass the matrix to echelon_attach_matrix, with the key \"preconditioner\""),
  };
  return common_keys(options, preconditioner_names, block_size) +
         mode_keys(step, attachment::near_nullspace, attachment::coordinates) + others;
}

Shape preconditioner_shape() {
  Step probe;
  return preconditioner_keys(probe).shape();
}

}  // namespace

Binding preconditioner_value(Step& step) {
  return section([&step] { return preconditioner_keys(step); },
                 named_shape("preconditioner", preconditioner_shape));
}

}  // namespace echelon::keys
