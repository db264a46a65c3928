#include "api/arrays/caller_vectors.hpp"

#include <algorithm>
#include <limits>

#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// More than any machine can address, and small enough that sums of a few do not overflow.
constexpr double most_vector_entries = 1e17;

struct VectorFacts {
  std::int64_t rows;
  std::int64_t columns;
  bool complex;
};

}  // namespace

CallerVectors::CallerVectors(const Communicator& comm, CallerMemory& memory,
                             const echelon_vectors* given, std::string name)
    : comm_(comm), memory_(memory), name_(std::move(name)) {
  comm.agree([&] { settle(given); });
  const std::vector<VectorFacts> all =
      comm.all_gather(VectorFacts{given_.rows, given_.columns, complex()});
  std::vector<std::int64_t> rows;
  for (const VectorFacts& one : all) {
    if (one.columns != all[0].columns || one.complex != all[0].complex) {
      const auto kind = [](const VectorFacts& of) { return of.complex ? "complex" : "real"; };
      throw bad_input("{} is {} {} vectors on rank 0, but {} {} on rank {}\n  give the same on all",
                      name_, all[0].columns, kind(all[0]), one.columns, kind(one), rows.size());
    }
    rows.push_back(one.rows);
  }
  split_ = RankSplit(rows);
}

void CallerVectors::settle(const echelon_vectors* given) {
  if (given == nullptr) throw bad_input("{} is NULL\n  give an echelon_vectors", name_);
  given_ = *given;
  auto& [rows, columns, values, row_stride, column_stride, scalar, memory] = given_;
  if (std::min({rows, columns, row_stride, column_stride}) < 0) {
    throw bad_input("{} has a negative size or stride\n  fill in all of its echelon_vectors",
                    name_);
  }
  columns = std::max<std::int64_t>(columns, 1);
  row_stride = std::max<std::int64_t>(row_stride, 1);
  const double column_extent = static_cast<double>(rows) * static_cast<double>(row_stride);
  const double step = column_stride > 0 ? static_cast<double>(column_stride) : column_extent;
  if (columns > std::numeric_limits<int>::max() ||
      column_extent + step * static_cast<double>(columns - 1) > most_vector_entries) {
    throw bad_input("{} is larger than any memory\n  fill in all of its echelon_vectors", name_);
  }
  if (column_stride == 0) column_stride = rows * row_stride;
  const std::size_t entry_bytes = scalar_bytes(scalar, name_);
  if (rows > 0)
    bytes_ = ((rows - 1) * row_stride + (columns - 1) * column_stride + 1) * entry_bytes;
  memory_.check(values, bytes_, memory, name_ + ".values");
}

void CallerVectors::require_length(GlobalIndex length, std::string_view counts) const {
  if (rows() == length) return;
  throw bad_input("{} has {} rows{}, but the operator has {} {}\n  give a vector of that length",
                  name_, rows(), comm_.size() > 1 ? " on all ranks together" : "", length, counts);
}

void CallerVectors::require_room(int result_columns, bool result_is_complex) const {
  if (columns() != result_columns) {
    throw bad_input("{} has {} columns, but the input has {}\n  give one for each", name_,
                    columns(), result_columns);
  }
  if (result_is_complex && !complex()) {
    throw bad_input("{} is real, but the matrix is complex\n  give complex vectors", name_);
  }
  comm_.agree([&] {
    const echelon_vectors& v = given_;
    if (v.column_stride > (v.rows - 1) * v.row_stride ||
        v.row_stride > (v.columns - 1) * v.column_stride) {
      return;
    }
    throw bad_input(
        "the columns of {} overlap: its strides are {} and {}, for {} rows\n"
        "  for one column after another leave both 0, and for one row after another use {} and 1",
        name_, v.row_stride, v.column_stride, v.rows, v.columns);
  });
}

template <class W>
HostVectors<W> CallerVectors::read(const Layout& layout) const {
  if (complex() && !is_complex<W>) {
    throw bad_input(
        "{} is complex, but the matrix is real\n"
        "  set up with complex values, or give the two parts as two real vectors",
        name_);
  }
  HostView view;
  HostVectors<W> vectors;
  comm_.agree([&] {
    view = memory_.read(given_.values, bytes_, given_.memory, name_);
    vectors.layout = layout;
    vectors.columns = columns();
    vectors.values.resize(vectors.rows() * columns());
  });
  const RankSplit target(layout, comm_.size());
  const std::vector<Portion> leaving = split_.portions(comm_.rank(), target);
  const std::vector<Portion> arriving = target.portions(comm_.rank(), split_);
  for (int c = 0; c < columns(); ++c) {
    const auto widen = [&](const Portion& rows, W* out) {
      widen_entries(view.data, given_.scalar,
                    rows.begin * given_.row_stride + c * given_.column_stride, given_.row_stride,
                    rows.size(), out);
    };
    carry<W>(comm_, leaving, arriving, widen,
             [&](const Portion& rows) { return vectors.column(c).data() + rows.begin; });
  }
  if (const auto row = first_non_finite(comm_, vectors)) {
    throw bad_input("{} is not finite in row {} (counting from 0)\n  check how it was computed",
                    name_, *row);
  }
  return vectors;
}

template <class T>
void CallerVectors::write(const HostVectors<T>& vectors) const {
  const RankSplit source(vectors.layout, comm_.size());
  const std::vector<Portion> leaving = source.portions(comm_.rank(), split_);
  const std::vector<Portion> arriving = split_.portions(comm_.rank(), source);
  const std::int64_t rows = given_.rows;
  const bool stays = comm_.all(source.start(comm_.rank()) == split_.start(comm_.rank()));
  HostArray<T> moved;
  if (!stays) {
    comm_.agree([&] { moved.resize(rows * columns()); });
    for (int c = 0; c < columns(); ++c) {
      const auto copy = [&](const Portion& part, T* out) {
        std::copy_n(vectors.column(c).data() + part.begin, part.size(), out);
      };
      carry<T>(comm_, leaving, arriving, copy,
               [&](const Portion& part) { return moved.data() + c * rows + part.begin; });
    }
  }
  const HostArray<T>& values = stays ? vectors.values : moved;

  with_scalar_type<!is_complex<T>, true>(given_.scalar, [&]<class S>(S /*type*/) {
    HostView staged;
    comm_.agree([&] {
      if (sizeof(Real<S>) < sizeof(Real<T>) &&
          !std::ranges::all_of(values, [](T value) { return is_finite(convert<S>(value)); })) {
        throw numerical_error("the result is too large for {}\n  give it double precision", name_);
      }
      if (given_.memory == ECHELON_HOST) return;
      if (bytes_ == values.size() * sizeof(S)) return staged.copy.resize(bytes_);
      staged = memory_.read(given_.values, bytes_, given_.memory, name_);  // for its gaps
    });
    std::byte* const out =
        given_.memory == ECHELON_HOST ? static_cast<std::byte*>(given_.values) : staged.copy.data();
    for (int c = 0; c < columns(); ++c) {
      for_each_index(rows, [&](std::int64_t i) {
        const S entry = convert<S>(values[c * rows + i]);
        std::memcpy(out + (i * given_.row_stride + c * given_.column_stride) * sizeof(S), &entry,
                    sizeof(S));
      });
    }
    comm_.agree([&] { memory_.write_to_device(given_.values, staged.copy); });
  });
}

#define INSTANTIATE(W) template HostVectors<W> CallerVectors::read(const Layout&) const;
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) template void CallerVectors::write(const HostVectors<T>&) const;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
