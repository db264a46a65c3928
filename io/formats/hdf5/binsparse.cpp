#include <algorithm>

#include "io/formats/hdf5/hdf5_layout.hpp"

namespace echelon {
namespace {

void check_zero_fill(const hdf5::Object& group) {
  const hdf5::Dataset dataset(group, "fill_value");
  std::vector<double> parts(std::min<std::int64_t>(dataset.size(), 2));
  if (dataset.shape().size() == 1) dataset.read(0, parts);
  if (dataset.shape().size() != 1 || std::ranges::count(parts, 0.0) != dataset.size()) {
    throw bad_input("{} is not zero, so the matrix is not sparse\n  store all of its entries",
                    dataset.path());
  }
}

bool is_binsparse(const hdf5::Object& group) { return group.has_attribute("binsparse"); }

StoredArrays describe_binsparse(const hdf5::Object& group) {
  const std::string text = group.text_attribute("binsparse").value_or("");
  try {
    StoredArrays arrays = parse_binsparse_descriptor(text);
    if (arrays.filled && !arrays.dense()) check_zero_fill(group);
    return arrays;
  } catch (const Error& error) {
    throw error.at(fmt::format("the attribute `binsparse` of {}", group.path()));
  }
}

bool binsparse_owns(const hdf5::Object& /*group*/, std::string_view name) {
  return name.starts_with("pointers_to_") || name.starts_with("indices_") || name == "values" ||
         name == "fill_value";
}

}  // namespace

const Hdf5Layout binsparse_layout{is_binsparse, describe_binsparse, binsparse_owns};

}  // namespace echelon
