#include <algorithm>

#include "io/formats/hdf5/hdf5_layout.hpp"
#include "io/formats/hdf5/hdf5_survey.hpp"
#include "io/formats/hdf5/hdf5_tidy_lines.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// Small enough to stay in cache between the read, the check and the copy.
constexpr Offset piece_entries = Offset{1} << 16U;

// The three datasets of CSR or CSC. A line is a row of the one and a column of the other.
class CompressedArrays {
 public:
  CompressedArrays(const hdf5::Object& group, const StoredArrays& arrays);

  bool by_columns() const { return by_columns_; }
  bool complex() const { return interleaved_ || values_.is_complex(); }
  bool from_one() const { return base_ == 1; }
  Offset entries() const { return entries_; }
  GlobalIndex lines() const { return lines_; }
  GlobalIndex width() const { return width_; }

  // This rank's pointers under a contiguous layout, counting from 0.
  HostArray<Offset> read_pointers(const Layout& layout) const;
  template <class T>
  HostMatrix<T> read_lines(const Layout& layout, const Layout& across,
                           ReadProgress& progress) const;
  // Passes over lines `first` to `end`, and holds only a piece at a time.
  template <class T>
  void scan_lines(GlobalIndex first, GlobalIndex end, TriangleScan& scan) const;

 private:
  HostArray<Offset> read_pointers(GlobalIndex first, GlobalIndex lines) const;
  // Calls visit(line, indices, values) for the lines that the pointers bound.
  template <class T, class Visit>
  void for_each_line(GlobalIndex first_line, const HostArray<Offset>& pointers,
                     ReadProgress* progress, Visit visit) const;
  void check_ends();
  void read_indices(Offset first, std::span<GlobalIndex> indices) const;
  template <class T>
  void read_values(Offset first, std::span<T> values) const;
  [[noreturn]] void refuse_value(Offset position, GlobalIndex line, GlobalIndex index,
                                 bool is_nan) const;
  const char* line_name() const { return by_columns_ ? "column" : "row"; }
  const char* index_name() const { return by_columns_ ? "row" : "column"; }

  hdf5::Dataset pointers_;
  hdf5::Dataset indices_;
  hdf5::Dataset values_;
  std::optional<hdf5::Dataset> listed_lines_;  // where empty lines are left out
  bool by_columns_;
  bool interleaved_;
  bool iso_;
  GlobalIndex lines_;
  GlobalIndex width_;
  Offset entries_;
  Offset base_ = 0;
};

CompressedArrays::CompressedArrays(const hdf5::Object& group, const StoredArrays& arrays)
    : pointers_(group, arrays.pointers),
      indices_(group, arrays.indices),
      values_(group, arrays.values),
      by_columns_(arrays.by_columns()),
      interleaved_(arrays.interleaved && !values_.is_complex()),
      iso_(arrays.iso),
      lines_(by_columns_ ? arrays.columns : arrays.rows),
      width_(by_columns_ ? arrays.rows : arrays.columns),
      entries_(indices_.size()) {
  check_shape(arrays.rows, arrays.columns, entries_ + pointers_.size());
  if (!arrays.lines.empty()) {
    lines_ = listed_lines_.emplace(group, arrays.lines).size();
    check_length(*listed_lines_, lines_, "one for each pointer but the last");
  }
  check_length(pointers_, lines_ + 1, fmt::format("one more than the stored {}s", line_name()));
  check_length(indices_, arrays.promised_entries.value_or(entries_), "one for each stored value");
  check_values(values_, arrays, indices_);
  check_ends();
}

void CompressedArrays::check_ends() {
  pointers_.read(0, std::span(&base_, 1));
  if (base_ != 0 && base_ != 1) {
    throw bad_input("{}[0] is {}\n  the first pointer must be 0, or 1 where indices count from 1",
                    pointers_.path(), base_);
  }
  Offset last = 0;
  pointers_.read(lines_, std::span(&last, 1));
  if (last != entries_ + base_) {
    throw bad_input(
        "{}[{}] (counting from 0) is {}, but {} has {} entries\n  the last pointer must be {}",
        pointers_.path(), lines_, last, indices_.path(), entries_, entries_ + base_);
  }
}

HostArray<Offset> CompressedArrays::read_pointers(const Layout& layout) const {
  if (layout.local_size() == 0) return {0};
  return read_pointers(layout.to_global(0), layout.local_size());
}

HostArray<Offset> CompressedArrays::read_pointers(GlobalIndex first, GlobalIndex lines) const {
  HostArray<Offset> pointers(lines + 1);
  pointers_.read(first, pointers);
  for (Offset k = 0; k < std::ssize(pointers); ++k) {
    if (k > 0 && pointers[k] < pointers[k - 1]) {
      throw bad_input(
          "{}[{}] (counting from 0) is {}, less than the {} before it\n"
          "  pointers must never fall: each is where its {} starts",
          pointers_.path(), first + k, pointers[k], pointers[k - 1], line_name());
    }
    if (pointers[k] < base_ || pointers[k] > entries_ + base_) {
      throw bad_input("{}[{}] (counting from 0) is {}\n  pointers must lie between {} and {}",
                      pointers_.path(), first + k, pointers[k], base_, entries_ + base_);
    }
  }
  for (Offset& pointer : pointers) pointer -= base_;
  return pointers;
}

void CompressedArrays::read_indices(Offset first, std::span<GlobalIndex> indices) const {
  indices_.read(first, indices);
  for (GlobalIndex& index : indices) {
    if (index < base_ || index - base_ >= width_) {
      throw bad_input(
          "{}[{}] (counting from 0) is {}, but {}s run from {} to {}\n"
          "  check the shape, and that indices count from {} as the pointers do",
          indices_.path(), first + (&index - indices.data()), index, index_name(), base_,
          width_ - 1 + base_, base_);
    }
    index -= base_;
  }
}

template <class T>
void CompressedArrays::read_values(Offset first, std::span<T> values) const {
  if (!iso_) {
    values_.read(first, values);
    return;
  }
  T shared{};
  values_.read(0, std::span(&shared, 1));
  std::ranges::fill(values, shared);
}

void CompressedArrays::refuse_value(Offset position, GlobalIndex line, GlobalIndex index,
                                    bool is_nan) const {
  if (listed_lines_) listed_lines_->read(line, std::span(&line, 1));
  throw bad_input(
      "{}[{}], at row {}, column {} (counting from 0), is {}\n  every value must be finite",
      values_.path(), iso_ ? 0 : position * (interleaved_ ? 2 : 1), by_columns_ ? index : line,
      by_columns_ ? line : index, is_nan ? "NaN" : "infinite");
}

template <class T, class Visit>
void CompressedArrays::for_each_line(GlobalIndex first_line, const HostArray<Offset>& pointers,
                                     ReadProgress* progress, Visit visit) const {
  HostArray<GlobalIndex> indices;
  HostArray<T> values;
  for (LocalIndex line = 0; line + 1 < std::ssize(pointers);) {
    // A piece is whole lines, and at least one.
    const Offset first = pointers[line];
    const auto past =
        std::upper_bound(pointers.begin() + line + 2, pointers.end(), first + piece_entries);
    const auto end = static_cast<LocalIndex>(past - pointers.begin() - 1);
    indices.resize(pointers[end] - first);
    values.resize(indices.size());
    read_indices(first, indices);
    read_values<T>(first, values);
    if (progress != nullptr)
      progress->show(first - pointers.front(), pointers.back() - pointers.front());
    for (; line < end; ++line) {
      const Offset begin = pointers[line] - first;
      const Offset length = pointers[line + 1] - pointers[line];
      for (Offset k = begin; k < begin + length; ++k) {
        if (is_finite(values[k])) continue;
        refuse_value(first + k, first_line + line, indices[k],
                     std::isnan(real_part(values[k])) || std::isnan(imaginary_part(values[k])));
      }
      visit(first_line + line, std::span<const GlobalIndex>(indices).subspan(begin, length),
            std::span<const T>(values).subspan(begin, length));
    }
  }
}

template <class T>
HostMatrix<T> CompressedArrays::read_lines(const Layout& layout, const Layout& across,
                                           ReadProgress& progress) const {
  const HostArray<Offset> pointers = read_pointers(layout);
  if (!iso_) {
    auto tidy = read_tidy_lines<T>({indices_, values_, pointers, base_}, layout, across, progress);
    if (tidy) return std::move(*tidy);
  }
  MatrixBuilder<T> builder(layout, across, pointers.back() - pointers.front());
  const GlobalIndex first = layout.local_size() > 0 ? layout.to_global(0) : 0;
  for_each_line<T>(
      first, pointers, &progress,
      [&](GlobalIndex /*line*/, auto indices, auto values) { builder.add_row(indices, values); });
  return builder.finish();
}

template <class T>
void CompressedArrays::scan_lines(GlobalIndex first, GlobalIndex end, TriangleScan& scan) const {
  for (; first < end; first += piece_entries) {
    for_each_line<T>(
        first, read_pointers(first, std::min(piece_entries, end - first)), nullptr,
        [&](GlobalIndex line, auto indices, auto values) { scan.add(line, indices, values); });
  }
}

void note_base(const CompressedArrays& arrays, Log& log) {
  if (!arrays.from_one()) return;
  log.note("the matrix's first pointer is 1, so its indices are read as counting from 1");
}

template <class T>
HostMatrix<T> read_compressed_as(const Communicator& comm, const hdf5::Object& group,
                                 const StoredArrays& stored, const CompressedArrays& arrays,
                                 Log& log) {
  if (arrays.lines() == 0) return Assembler<T>(comm, stored.rows, stored.columns).finish();
  ReadProgress progress(log);
  HostArray<Offset> pointers;
  comm.agree([&] { pointers = arrays.read_pointers(Layout::even(comm, arrays.lines())); });
  const Layout layout = balanced_layout(comm, arrays.lines(), std::exchange(pointers, {}));
  HostMatrix<T> matrix;
  comm.agree([&] {
    matrix =
        arrays.read_lines<T>(layout, column_layout_for(comm, layout, arrays.width()), progress);
  });
  if (!stored.lines.empty()) return place_lines(comm, group, stored, std::move(matrix));
  if (!arrays.by_columns()) return matrix;
  matrix = transposed(comm, matrix, false);
  return rebalanced(comm, std::move(matrix));
}

}  // namespace

AnyMatrix read_compressed(const Communicator& comm, const hdf5::Object& group,
                          const StoredArrays& arrays, Log& log) {
  std::unique_ptr<CompressedArrays> opened;
  comm.agree([&] { opened = std::make_unique<CompressedArrays>(group, arrays); });
  note_base(*opened, log);
  if (opened->complex()) return read_compressed_as<Complex64>(comm, group, arrays, *opened, log);
  return read_compressed_as<double>(comm, group, arrays, *opened, log);
}

Survey survey_compressed(const Communicator& comm, const hdf5::Object& group,
                         const StoredArrays& arrays, Offset scan_above, Log& log) {
  std::unique_ptr<CompressedArrays> opened;
  comm.agree([&] { opened = std::make_unique<CompressedArrays>(group, arrays); });
  Survey survey{.rows = arrays.rows,
                .columns = arrays.columns,
                .entries = opened->entries(),
                .complex = opened->complex(),
                .by_columns = opened->by_columns()};
  if (survey.weight() <= scan_above) return survey;

  note_base(*opened, log);
  TriangleScan scan(opened->by_columns());
  const GlobalIndex share = opened->lines() / comm.size() + 1;
  const GlobalIndex first = share * comm.rank();
  const GlobalIndex end = std::min(first + share, opened->lines());
  comm.agree([&] {
    if (opened->complex()) {
      opened->scan_lines<Complex64>(first, end, scan);
    } else {
      opened->scan_lines<double>(first, end, scan);
    }
  });
  survey.scanned = scan.finish(comm);
  return survey;
}

}  // namespace echelon
