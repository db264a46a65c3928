#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <vector>

#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/random.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {

// A fresh folder that all ranks share. Collective.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = (std::filesystem::temp_directory_path() / "echelon-test-XXXXXX").string();
    if (world().is_root() && ::mkdtemp(name.data()) == nullptr) ADD_FAILURE() << name;
    world().broadcast(name);
    path_ = name;
  }
  ~ScratchFolder() {
    world().barrier();
    std::error_code ignored;
    if (world().is_root()) std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::filesystem::path operator/(const char* name) const { return path_ / name; }
  bool empty() const { return std::filesystem::is_empty(path_); }

 private:
  std::filesystem::path path_;
};

// Blocks dealt out in turn, backwards, with none for rank 0 if there are others.
inline Layout dealt_layout(GlobalIndex length) {
  std::vector<Layout::Share> shares;
  const int takers = std::max(world().size() - 1, 1);
  for (GlobalIndex begin = 0; begin < length; begin += sum_block_for(length)) {
    shares.push_back({begin, world().size() - 1 - static_cast<int>(shares.size() % takers)});
  }
  return {length, shares, world().rank()};
}

// All 53 bits in use, over a range wide enough that the order of a sum shows.
template <class T>
T random_value(std::uint64_t seed, std::uint64_t position) {
  if constexpr (is_complex<T>) {
    return {random_value<Real<T>>(seed, position), random_value<Real<T>>(~seed, position)};
  } else {
    const int exponent = static_cast<int>(random_bits(seed + 1, position) % 40) - 20;
    return static_cast<T>(std::ldexp(random_fraction(seed, position) - 0.5, exponent));
  }
}

// With duplicates, empty rows and one long row.
template <class T>
std::vector<Entry<T>> random_entries(std::uint64_t seed, GlobalIndex rows, GlobalIndex columns) {
  std::vector<Entry<T>> entries;
  for (GlobalIndex k = 0; k < 3 * rows; ++k) {
    const auto row = static_cast<GlobalIndex>(random_bits(seed + 2, k) % rows);
    const auto column = static_cast<GlobalIndex>(random_bits(seed + 3, k) % columns);
    entries.push_back({k % 2 == 0 ? rows / 4 : row, column, random_value<T>(seed, k)});
  }
  return entries;
}

template <class T>
using EntryMap = std::map<std::pair<GlobalIndex, GlobalIndex>, T>;

// The matrix holds exactly its own rows of the entries, with duplicates summed in their order.
template <class T>
void expect_entries(const HostMatrix<T>& matrix, const std::vector<Entry<T>>& entries) {
  EntryMap<T> expected;
  for (const Entry<T>& entry : entries) {
    if (matrix.row_layout.to_local(entry.row) < 0) continue;
    T& sum = expected[{entry.row, entry.column}];
    sum = sum + entry.value;
  }
  EntryMap<T> found;
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    for (Offset k = matrix.local.pointers[row]; k < matrix.local.pointers[row + 1]; ++k) {
      found[{global_row, matrix.global_column(matrix.local.columns[k])}] = matrix.local.values[k];
    }
  });
  EXPECT_EQ(matrix.local.nonzeros(), std::ssize(expected));
  EXPECT_TRUE(found == expected);
}

// The ranks take turns to give a batch.
template <class T>
HostMatrix<T> assembled(GlobalIndex rows, GlobalIndex columns,
                        const std::vector<Entry<T>>& entries) {
  constexpr std::ptrdiff_t batch = 700;
  Assembler<T> assembler(world(), rows, columns);
  for (std::ptrdiff_t first = 0; first < std::ssize(entries); first += batch) {
    const bool my_turn = first / batch % world().size() == world().rank();
    const std::ptrdiff_t end = my_turn ? std::min(first + batch, std::ssize(entries)) : first;
    assembler.add(std::vector<Entry<T>>(entries.begin() + first, entries.begin() + end));
  }
  return assembler.finish();
}

inline constexpr std::pair<GlobalIndex, GlobalIndex> shapes[] = {
    {1, 1}, {3, 3}, {2, 900}, {700, 3}, {1500, 1500}};

}  // namespace echelon::testing
