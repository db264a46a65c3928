#include <algorithm>

#include "io/formats/hdf5/hdf5_layout.hpp"
#include "solvers/sparse/assemble.hpp"

// The sparse layouts whose entries have to be sent to their rows' owners one by one.
namespace echelon {
namespace {

std::vector<GlobalIndex> read_positions(const hdf5::Dataset& dataset, Offset first, Offset count,
                                        GlobalIndex limit) {
  std::vector<GlobalIndex> positions(count);
  dataset.read(first, positions);
  for (Offset k = 0; k < count; ++k) {
    if (positions[k] >= 0 && positions[k] < limit) continue;
    throw bad_input(
        "{}[{}] (counting from 0) is {}, but it must be from 0 to {}\n"
        "  check the shape, and that indices count from 0",
        dataset.path(), first + k, positions[k], limit - 1);
  }
  return positions;
}

template <class T, class Visit>
void for_each_entry(const HostMatrix<T>& matrix, Visit visit) {
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    for (Offset k = matrix.local.pointers[row]; k < matrix.local.pointers[row + 1]; ++k) {
      visit(Entry<T>{global_row, matrix.global_column(matrix.local.columns[k]),
                     matrix.local.values[k]});
    }
  });
}

template <class T>
HostMatrix<T> assembled(const Communicator& comm, const StoredArrays& arrays,
                        std::vector<Entry<T>> entries) {
  Assembler<T> assembler(comm, arrays.rows, arrays.columns);
  assembler.add(std::move(entries));
  return assembler.finish();
}

class Coordinates {
 public:
  Coordinates(const hdf5::Object& group, const StoredArrays& arrays)
      : arrays_(arrays), lines_(group, arrays.lines), values_(group, arrays.values) {
    check_shape(arrays.rows, arrays.columns, entries());
    check_length(lines_, arrays.promised_entries.value_or(entries()), "one for each stored value");
    if (!arrays.vector) {
      check_length(indices_.emplace(group, arrays.indices), entries(),
                   "as many as " + lines_.path());
    }
    check_values(values_, arrays, lines_);
  }

  Offset entries() const { return lines_.size(); }
  bool complex() const { return arrays_.interleaved || values_.is_complex(); }

  template <class T>
  std::vector<Entry<T>> read(Offset first, Offset count) const {
    const bool swap = arrays_.by_columns();
    auto rows = read_positions(lines_, first, count, swap ? arrays_.columns : arrays_.rows);
    auto columns =
        indices_ ? read_positions(*indices_, first, count, swap ? arrays_.rows : arrays_.columns)
                 : std::vector<GlobalIndex>(count, 0);
    if (swap) rows.swap(columns);
    std::vector<T> values(arrays_.iso ? 1 : count);
    values_.read(arrays_.iso ? 0 : first, std::span(values));
    std::vector<Entry<T>> batch(count);
    for (Offset k = 0; k < count; ++k) {
      batch[k] = {rows[k], columns[k], values[arrays_.iso ? 0 : k]};
      if (is_finite(batch[k].value)) continue;
      throw bad_input(
          "{} is NaN or infinite for entry {}, at row {}, column {} (counting from 0)\n"
          "  every value must be finite",
          values_.path(), first + k, rows[k], columns[k]);
    }
    return batch;
  }

 private:
  const StoredArrays& arrays_;
  hdf5::Dataset lines_;
  hdf5::Dataset values_;
  std::optional<hdf5::Dataset> indices_;
};

// The ranks take pieces in turn, which keeps duplicates in file order.
template <class T>
HostMatrix<T> read_entries_as(const Communicator& comm, const Coordinates& stored,
                              const StoredArrays& arrays, Log& log) {
  constexpr auto piece = static_cast<Offset>(batch_entries);
  ReadProgress progress(log);
  Assembler<T> assembler(comm, arrays.rows, arrays.columns);
  for (Offset round = 0; round < stored.entries(); round += piece * comm.size()) {
    const Offset first = round + piece * comm.rank();
    std::vector<Entry<T>> batch;
    comm.agree([&] {
      batch = stored.read<T>(first, std::clamp<Offset>(stored.entries() - first, 0, piece));
    });
    assembler.add(std::move(batch));
    progress.show(round, stored.entries());
  }
  return assembler.finish();
}

template <class T>
void check_side(const Entry<T>& entry, const StoredArrays& arrays) {
  try {
    if (entry.row == entry.column) {
      check_diagonal(entry.value, arrays.symmetry);
    } else if ((entry.row < entry.column) != arrays.upper) {
      throw bad_input(
          "it lies outside the {} triangle that `structure` names\n"
          "  if the file holds the whole matrix, remove `structure`",
          arrays.upper ? "upper" : "lower");
    }
  } catch (const Error& error) {
    throw error.at(
        fmt::format("the entry at row {}, column {} (counting from 0)", entry.row, entry.column));
  }
}

}  // namespace

AnyMatrix read_coordinates(const Communicator& comm, const hdf5::Object& group,
                           const StoredArrays& arrays, Log& log) {
  if (arrays.values.empty()) {
    comm.agree([&] { check_shape(arrays.rows, arrays.columns, 0); });
    return assembled<double>(comm, arrays, {});
  }
  std::unique_ptr<Coordinates> stored;
  comm.agree([&] { stored = std::make_unique<Coordinates>(group, arrays); });
  if (stored->complex()) return read_entries_as<Complex64>(comm, *stored, arrays, log);
  return read_entries_as<double>(comm, *stored, arrays, log);
}

template <class T>
HostMatrix<T> place_lines(const Communicator& comm, const hdf5::Object& group,
                          const StoredArrays& arrays, HostMatrix<T> packed) {
  std::vector<Entry<T>> entries;
  comm.agree([&] {
    const LocalIndex count = packed.row_layout.local_size();
    const GlobalIndex first = count == 0 ? 0 : packed.row_layout.to_global(0);
    const auto lines = read_positions({group, arrays.lines}, first, count,
                                      arrays.by_columns() ? arrays.columns : arrays.rows);
    entries.reserve(packed.local.nonzeros());
    for_each_entry(packed, [&](Entry<T> entry) {
      entry.row = lines[entry.row - first];
      if (arrays.by_columns()) std::swap(entry.row, entry.column);
      entries.push_back(entry);
    });
  });
  packed = {};
  return assembled(comm, arrays, std::move(entries));
}

template <class T>
HostMatrix<T> add_other_triangle(const Communicator& comm, const StoredArrays& arrays,
                                 HostMatrix<T> triangle) {
  std::vector<Entry<T>> entries;
  comm.agree([&] {
    entries.reserve(2 * triangle.local.nonzeros());
    for_each_entry(triangle, [&](const Entry<T>& entry) {
      check_side(entry, arrays);
      entries.push_back(entry);
      if (entry.row == entry.column) return;
      entries.push_back({entry.column, entry.row, mirrored(entry.value, arrays.symmetry)});
    });
  });
  triangle = {};
  return assembled(comm, arrays, std::move(entries));
}

#define INSTANTIATE(T)                                                                \
  template HostMatrix<T> place_lines(const Communicator&, const hdf5::Object&,        \
                                     const StoredArrays&, HostMatrix<T>);             \
  template HostMatrix<T> add_other_triangle(const Communicator&, const StoredArrays&, \
                                            HostMatrix<T>);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
