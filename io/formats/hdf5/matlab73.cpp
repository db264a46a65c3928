#include "io/formats/hdf5/hdf5_layout.hpp"

// A sparse variable of MATLAB v7.3: a group in CSC form.
namespace echelon {
namespace {

bool is_matlab_sparse(const hdf5::Object& group) { return group.has_attribute("MATLAB_sparse"); }

StoredArrays describe_matlab_sparse(const hdf5::Object& group) {
  const hdf5::Dataset pointers(group, "jc");
  StoredArrays arrays{.kind = StoredArrays::Kind::sparse_columns,
                      .rows = group.integer_attribute("MATLAB_sparse").value_or(0),
                      .columns = pointers.size() - 1};
  if (!group.has_attribute("MATLAB_class")) {
    arrays.note = fmt::format(
        "{} is read by columns, as MATLAB stores it, though MATLAB did not write it; if it was "
        "made "
        "for PETSc's default reading by rows, this gives its transpose",
        group.path());
  }
  if (pointers.size() > 0 && !group.has_child("ir") && !group.has_child("data")) {
    Offset entries = 0;
    pointers.read(arrays.columns, std::span(&entries, 1));
    if (entries == 0) return arrays;
  }
  arrays.pointers = "jc";
  arrays.indices = "ir";
  arrays.values = "data";
  return arrays;
}

bool matlab_sparse_owns(const hdf5::Object& /*group*/, std::string_view /*name*/) { return true; }

}  // namespace

const Hdf5Layout matlab_layout{is_matlab_sparse, describe_matlab_sparse, matlab_sparse_owns};

}  // namespace echelon
