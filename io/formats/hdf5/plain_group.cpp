#include <array>

#include "io/formats/common/fields.hpp"
#include "io/formats/hdf5/hdf5_layout.hpp"

// Three arrays in a group, as h5py users, AnnData, h5sparse, and C and Fortran codes store them.
namespace echelon {
namespace {

using Kind = StoredArrays::Kind;
using Names = std::initializer_list<const char*>;

// The usual names. Some tell the orientation.
const Names row_pointers{"row_ptr", "rowptr", "row_pointers", "row_offsets"};
const Names column_pointers{"col_ptr", "colptr", "col_pointers", "col_offsets"};
const Names other_pointers{"indptr", "ia", "IA", "jc"};
const Names indices{"indices", "ja", "JA", "ir"};
const Names column_indices{"col_idx", "col_ind", "colidx", "colind", "colval", "col_indices"};
const Names row_indices{"row_idx", "row_ind", "rowidx", "rowind", "rowval", "row_indices"};
const Names values{"data", "values", "val", "vals", "nzval", "a", "A"};
// Of the numbers of rows and of columns. The last are Julia's.
constexpr auto size_names = std::to_array<std::array<const char*, 2>>({{"nrows", "ncols"},
                                                                       {"n_rows", "n_cols"},
                                                                       {"num_rows", "num_cols"},
                                                                       {"rows", "cols"},
                                                                       {"M", "N"},
                                                                       {"m", "n"}});

// Whether the datasets' names speak of columns or of rows, if they do.
std::optional<bool> named_by_columns(const NamedArrays& names) {
  for (const bool of_pointers : {true, false}) {
    const std::string& path = of_pointers ? names.pointers : names.indices;
    const std::string name = lower_case(path.substr(path.rfind('/') + 1));
    if (name.starts_with("col")) return of_pointers;
    if (name.starts_with("row")) return !of_pointers;
  }
  return std::nullopt;
}

// Empty if the group has none of them.
std::string child_among(const hdf5::Object& group, Names names) {
  for (const char* name : names) {
    if (group.has_child(name)) return name;
  }
  return "";
}

// Only the names, and the orientation if they tell it.
std::optional<NamedArrays> usual_arrays(const hdf5::Object& group) {
  NamedArrays found{.pointers = child_among(group, row_pointers), .by_columns = false};
  if (found.pointers.empty())
    found = {.pointers = child_among(group, column_pointers), .by_columns = true};
  if (found.pointers.empty()) found = {.pointers = child_among(group, other_pointers)};
  if (found.pointers.empty()) return std::nullopt;
  found.indices = child_among(group, indices);
  if (found.indices.empty() && found.by_columns != true)
    found.indices = child_among(group, column_indices);
  if (found.indices.empty() && found.by_columns != false)
    found.indices = child_among(group, row_indices);
  found.values = child_among(group, values);
  if (found.pointers == "indptr") {  // so that the one that is missing gets named
    if (found.indices.empty()) found.indices = "indices";
    if (found.values.empty()) found.values = "data";
  }
  if (found.indices.empty() || found.values.empty()) return std::nullopt;
  return found;
}

bool says_columns(const hdf5::Object& group, const std::string& label) {
  const std::string name = lower_case(label);
  if (name == "csr" || name == "csr_matrix" || name == "csr_array") return false;
  if (name == "csc" || name == "csc_matrix" || name == "csc_array") return true;
  throw bad_input("{} is labelled {}, which is neither CSR nor CSC\n  save A.tocsr()", group.path(),
                  excerpt(label));
}

// Everything that tells the orientation must agree.
std::optional<bool> stored_by_columns(const hdf5::Object& group, const NamedArrays& names) {
  std::vector<std::string> labels;
  if (names.by_columns) labels.emplace_back(*names.by_columns ? "csc" : "csr");
  for (const char* name : {"encoding-type", "h5sparse_format", "format"}) {
    if (auto label = group.text_attribute(name)) labels.push_back(std::move(*label));
  }
  if (group.has_child("format")) labels.push_back(group.open("format").text());
  if (labels.empty()) return named_by_columns(names);
  for (const std::string& label : labels) {
    if (says_columns(group, label) == says_columns(group, labels[0])) continue;
    throw bad_input(
        "{} is labelled both {} and {}, counting its datasets' names and the case\n  remove the "
        "wrong label",
        group.path(), excerpt(labels[0]), excerpt(label));
  }
  return says_columns(group, labels[0]);
}

[[noreturn]] void refuse_shape(const hdf5::Object& group) {
  throw bad_input(
      "{} has no attribute `shape` with its rows and columns\n"
      "  add it; in h5py: f.attrs[\"shape\"] = A.shape",
      group.path());
}

// Empty if the group does not say.
std::vector<std::int64_t> shape_of(const hdf5::Object& group) {
  auto shape = group.integers_attribute("shape");
  if (!shape) shape = group.integers_attribute("h5sparse_shape");
  if (!shape && group.has_child("shape")) {
    const hdf5::Dataset dataset(group, "shape");
    check_length(dataset, 2, "rows and columns");
    dataset.read(0, shape.emplace(2));
  }
  if (shape && shape->size() != 2) refuse_shape(group);
  if (shape) return *shape;
  for (const auto& [of_rows, of_columns] : size_names) {
    const auto rows = group.lone_integer(of_rows);
    const auto columns = group.lone_integer(of_columns);
    if (rows && columns) return {*rows, *columns};
  }
  return {};
}

bool holds_coordinates(const hdf5::Object& group) {
  return group.has_child("row") && group.has_child("col") && group.has_child("data");
}

bool is_plain_group(const hdf5::Object& group) {
  return usual_arrays(group) || holds_coordinates(group) ||
         (group.has_child("indices") && group.has_child("data"));
}

StoredArrays describe_plain_group(const hdf5::Object& group) {
  const std::optional<NamedArrays> names = usual_arrays(group);
  const std::vector<std::int64_t> shape = shape_of(group);
  if (shape.empty() && (!names || names->pointers == "indptr")) refuse_shape(group);
  if (!names && holds_coordinates(group)) {
    return {
        .rows = shape[0], .columns = shape[1], .indices = "col", .values = "data", .lines = "row"};
  }
  return describe_named(group, names.value_or(NamedArrays{"indptr", "indices", "data"}));
}

bool plain_group_owns(const hdf5::Object& group, std::string_view name) {
  const NamedArrays names = usual_arrays(group).value_or(NamedArrays{"row", "col", "data"});
  for (const auto& [of_rows, of_columns] : size_names) {
    if ((name == of_rows || name == of_columns) && group.lone_integer(std::string(name)))
      return true;
  }
  return name == names.pointers || name == names.indices || name == names.values || name == "shape";
}

}  // namespace

const Hdf5Layout plain_layout{is_plain_group, describe_plain_group, plain_group_owns};

StoredArrays describe_named(const hdf5::Object& group, NamedArrays names) {
  if (names.pointers.empty()) {
    const std::optional<NamedArrays> usual = usual_arrays(group);
    if (!usual || matlab_layout.recognises(group)) {
      throw bad_input(
          "{} is not three plain arrays that leave their orientation or shape open\n"
          "  leave `format` and `shape` out, or name `pointers`, `indices` and `values` too",
          group.path());
    }
    names = {usual->pointers, usual->indices, usual->values, names.by_columns, names.shape};
  }
  const std::optional<bool> by_columns = stored_by_columns(group, names);
  const GlobalIndex lines = hdf5::Dataset(group, names.pointers).size() - 1;
  std::vector<std::int64_t> shape = names.shape.empty() ? shape_of(group) : names.shape;
  std::string assumed;
  if (shape.empty()) {
    shape = {lines, lines};
    assumed = "square";
  }
  if (!by_columns && (names.pointers == "jc" || (shape[0] != shape[1] && lines == shape[1]))) {
    throw bad_input(
        "`{}` in {} has the name or the length of column pointers: this looks like CSC\n"
        "  say which it is; in h5py: f.attrs[\"format\"] = \"csc\"",
        names.pointers, group.path());
  }
  if (!by_columns && shape[0] == shape[1] && names.pointers != "indptr") {
    assumed += assumed.empty() ? "CSR" : " CSR";
  }
  return {.kind = by_columns.value_or(false) ? Kind::sparse_columns : Kind::sparse_rows,
          .rows = shape[0],
          .columns = shape[1],
          .pointers = names.pointers,
          .indices = names.indices,
          .values = names.values,
          .note = assumed.empty()
                      ? ""
                      : fmt::format("the file does not say what `{}` describes, so the matrix is "
                                    "read as {}; `shape` and `format` can say otherwise",
                                    names.pointers, assumed),
          .unlabelled = !by_columns && shape[0] == shape[1]};
}

}  // namespace echelon
