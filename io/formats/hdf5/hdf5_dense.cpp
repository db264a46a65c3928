#include <limits>

#include "io/formats/hdf5/hdf5_layout.hpp"
#include "io/formats/hdf5/hdf5_survey.hpp"

namespace echelon {
namespace {

template <class T>
void read_own_rows(const hdf5::Dataset& dataset, const StoredArrays& arrays,
                   HostVectors<T>& vectors) {
  if (vectors.rows() == 0) return;
  const GlobalIndex first = vectors.layout.to_global(0);
  if (arrays.kind == StoredArrays::Kind::dense_columns || vectors.columns == 1) {
    for (int c = 0; c < vectors.columns; ++c) {
      dataset.read(c * arrays.rows + first, vectors.column(c));
    }
    return;
  }
  HostArray<T> by_rows(vectors.values.size());
  dataset.read(first * vectors.columns, std::span(by_rows));
  for (std::size_t row = 0; row < vectors.rows(); ++row) {
    for (int c = 0; c < vectors.columns; ++c) {
      vectors.column(c)[row] = by_rows[row * vectors.columns + c];
    }
  }
}

template <class T>
void check_finite(const hdf5::Dataset& dataset, const HostVectors<T>& vectors) {
  vectors.layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    for (int c = 0; c < vectors.columns; ++c) {
      const T value = vectors.column(c)[row];
      if (is_finite(value)) continue;
      throw bad_input(
          "{} is {} at row {}{} (counting from 0)\n  every value must be finite", dataset.path(),
          std::isnan(real_part(value)) || std::isnan(imaginary_part(value)) ? "NaN" : "infinite",
          global_row, vectors.columns == 1 ? "" : fmt::format(", column {}", c));
    }
  });
}

template <class T>
HostVectors<T> read_dense_as(const Communicator& comm, const hdf5::Dataset& dataset,
                             const StoredArrays& arrays, NonFinite non_finite) {
  HostVectors<T> vectors(Layout::even(comm, arrays.rows), static_cast<int>(arrays.columns));
  read_own_rows(dataset, arrays, vectors);
  if (non_finite == NonFinite::refuse) check_finite(dataset, vectors);
  return vectors;
}

void check_size(const hdf5::Dataset& dataset, const StoredArrays& arrays) {
  check_shape(arrays.rows, arrays.columns, dataset.size());
  if (arrays.columns > std::numeric_limits<int>::max() ||
      arrays.rows > dataset.size() / arrays.columns) {
    throw bad_input("{} with {} numbers cannot be {} x {}\n  correct the shape", dataset.path(),
                    dataset.size(), arrays.rows, arrays.columns);
  }
  const bool by_rows = arrays.kind == StoredArrays::Kind::dense_rows;
  const bool paired = arrays.interleaved && !dataset.is_complex();
  const std::vector<std::int64_t> as_table =
      by_rows ? std::vector{arrays.rows, arrays.columns * (paired ? 2 : 1)}
              : std::vector{arrays.columns, arrays.rows * (paired ? 2 : 1)};
  if (dataset.shape() == as_table) return;
  check_length(dataset, arrays.rows * arrays.columns * (paired ? 2 : 1), "as the shape says");
}

}  // namespace

StoredArrays describe_dataset(const hdf5::Object& root, const std::string& path) {
  const hdf5::Dataset dataset(root, path);
  const hdf5::Object object = root.open(path);
  const auto& shape = dataset.shape();
  StoredArrays arrays{.kind = StoredArrays::Kind::dense_rows,
                      .rows = shape[0],
                      .columns = shape.size() == 2 ? shape[1] : 1,
                      .values = dataset.path()};
  if (object.has_attribute("MATLAB_empty") || object.text_attribute("MATLAB_class") == "char") {
    throw bad_input("{} is empty, or is text\n  choose a numeric variable", path);
  }
  if (shape.size() == 2 && object.has_attribute("MATLAB_class")) {  // it reverses the axes
    arrays.kind = StoredArrays::Kind::dense_columns;
    std::swap(arrays.rows, arrays.columns);
  } else if (arrays.columns == 2 && object.integer_attribute("complex").value_or(0) != 0) {
    arrays.columns = 1;  // a Vec of PETSc
    arrays.interleaved = true;
  }
  return arrays;
}

AnyVectors read_dense(const Communicator& comm, const hdf5::Object& group,
                      const StoredArrays& arrays, NonFinite non_finite) {
  AnyVectors vectors;
  comm.agree([&] {
    const hdf5::Dataset dataset(group, arrays.values);
    check_size(dataset, arrays);
    if (arrays.interleaved || dataset.is_complex()) {
      vectors = read_dense_as<Complex64>(comm, dataset, arrays, non_finite);
    } else {
      vectors = read_dense_as<double>(comm, dataset, arrays, non_finite);
    }
  });
  return vectors;
}

Survey survey_dense(const Communicator& comm, const hdf5::Object& group,
                    const StoredArrays& arrays) {
  Survey survey{.rows = arrays.rows, .columns = arrays.columns, .dense = true};
  comm.agree([&] {
    const hdf5::Dataset dataset(group, arrays.values);
    check_size(dataset, arrays);
    survey.entries = arrays.rows * arrays.columns;
    survey.complex = arrays.interleaved || dataset.is_complex();
  });
  return survey;
}

}  // namespace echelon
