#include "api/arrays/caller_matrix.hpp"

#include <xxhash.h>

#include <algorithm>
#include <limits>

namespace echelon {
namespace {

constexpr std::int64_t most_matrix_entries = std::int64_t{1} << 56;
// Entries are tested in pieces without a branch, which is several times faster.
constexpr std::int64_t piece_entries = 1024;

struct RankFacts {
  std::int64_t rows;
  std::int64_t columns;
  int block_size;
  bool complex;
  bool has_pattern;
};

std::size_t index_bytes(int type) { return type == ECHELON_INT32 ? 4 : 8; }

// The first of `count` places that is bad, or `count`.
template <class IsBad>
std::int64_t first_bad(std::int64_t count, IsBad is_bad) {
  const auto search = [=](std::int64_t first, std::int64_t end) {
    for (; first + piece_entries <= end; first += piece_entries) {
      int bad = 0;
      for (std::int64_t k = first; k < first + piece_entries; ++k) bad |= is_bad(k);
      if (bad != 0) break;
    }
    while (first < end && !is_bad(first)) ++first;
    return first < end ? first : count;
  };
  return split_evenly(count).reduce(search, std::ranges::min);
}

}  // namespace

CallerMatrix::CallerMatrix(const Communicator& comm, CallerMemory& memory,
                           const echelon_matrix* given, std::string name, Needs needs)
    : name_(std::move(name)) {
  comm.agree([&] { settle(memory, given, needs); });
  agree_on_shape(comm);
  comm.agree([&] {
    if (has_pattern_) check_pointers(split_.start(comm.rank()));
    check_values(comm);
  });
}

void CallerMatrix::settle(CallerMemory& memory, const echelon_matrix* given, Needs needs) {
  if (given == nullptr) throw bad_input("{} is NULL\n  give an echelon_matrix", name_);
  const echelon_matrix& a = given_ = *given;
  for (const auto& [key, size] :
       {std::pair("rows", a.rows), std::pair("columns", a.columns),
        std::pair("nonzeros", a.nonzeros), std::pair("block_size", std::int64_t{a.block_size})}) {
    if (size >= 0 && size <= most_matrix_entries) continue;
    throw bad_input("{}: `{}` is {}\n  fill in all of its echelon_matrix", name_, key, size);
  }
  for (const auto& [key, value] :
       {std::pair("pointer_type", a.pointer_type), std::pair("index_type", a.index_type),
        std::pair("base", a.base)}) {
    if (value == 0 || value == 1) continue;
    throw bad_input("{}: `{}` is {}\n  use {}", name_, key, value,
                    key == std::string_view("base") ? "0 or 1" : "ECHELON_INT32 or ECHELON_INT64");
  }
  has_pattern_ = needs == Needs::pattern || a.pointers != nullptr || a.indices != nullptr;
  if (has_pattern_) {
    const bool needs_none = a.rows == 0 && a.pointers == nullptr;
    pointers_ = memory.read(a.pointers, needs_none ? 0 : (a.rows + 1) * index_bytes(a.pointer_type),
                            a.memory, name_ + ": `pointers`");
    indices_ = memory.read(a.indices, a.nonzeros * index_bytes(a.index_type), a.memory,
                           name_ + ": `indices`");
  }
  values_ = memory.read(a.values, a.nonzeros * scalar_bytes(a.scalar, name_), a.memory,
                        name_ + ": `values`");
}

void CallerMatrix::agree_on_shape(const Communicator& comm) {
  const std::vector<RankFacts> all = comm.all_gather(
      RankFacts{given_.rows, given_.columns, given_.block_size, complex(), has_pattern_});
  std::vector<std::int64_t> rows(all.size());
  std::ranges::transform(all, rows.begin(), &RankFacts::rows);
  split_ = RankSplit(rows);
  const auto columns_of = [&](const RankFacts& one) {
    return one.columns > 0 ? one.columns : split_.size();
  };
  columns_ = columns_of(all[0]);
  block_size_ = all[0].block_size;
  // A rank without rows has no pattern to give, or to leave out.
  const auto with_rows = std::ranges::find_if(all, [](const auto& one) { return one.rows > 0; });
  if (with_rows == all.end()) throw bad_input("{} has no rows\n  give at least one", name_);
  has_pattern_ = with_rows->has_pattern;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const RankFacts& one = all[rank];
    std::string_view field;
    if (columns_of(one) != columns_) field = "its number of columns";
    if (one.complex != all[0].complex) field = "being complex";
    if (std::max(one.block_size, 1) != std::max(block_size_, 1)) field = "its block size";
    if (one.rows > 0 && one.has_pattern != has_pattern_) field = "having pointers and indices";
    if (field.empty()) continue;
    throw bad_input("{} differs on rank {} in {}\n  give the same on all ranks", name_, rank,
                    field);
  }
}

void CallerMatrix::check_pointers(GlobalIndex first_row) const {
  if (pointer(0) != 0) {
    throw bad_input(
        "{}: the first pointer is {}, but `base` is {}\n"
        "  each rank's pointers start at `base`, which is 0 in C and 1 in Fortran",
        name_, pointer(0) + given_.base, given_.base);
  }
  for (std::int64_t row = 0; row < given_.rows; ++row) {
    if (pointer(row + 1) >= pointer(row)) continue;
    throw bad_input(
        "{}: row {} (counting from 0) ends before it begins\n"
        "  check the pointers, and that `pointer_type` says their size",
        name_, first_row + row);
  }
  if (pointer(given_.rows) == given_.nonzeros) return;
  throw bad_input(
      "{}: the pointers count {} entries, but `nonzeros` is {}\n"
      "  give this rank's number of entries, and check that `pointer_type` says the pointers' size",
      name_, pointer(given_.rows), given_.nonzeros);
}

std::int64_t CallerMatrix::row_of(std::int64_t entry) const {
  std::int64_t row = 0;
  while (pointer(row + 1) <= entry) ++row;
  return row;
}

void CallerMatrix::check_values(const Communicator& comm) const {
  with_scalar_type<true, true>(given_.scalar, [&]<class S>(S /*type*/) {
    using R = Real<S>;
    const std::int64_t count = given_.nonzeros * parts_of<S>;
    const std::int64_t part = first_bad(count, [data = values_.data](std::int64_t k) {
      return !(std::abs(entry_at<R>(data, k)) <= std::numeric_limits<R>::max());
    });
    if (part == count) return;
    const std::int64_t entry = part / parts_of<S>;
    const std::string where =
        has_pattern_ ? fmt::format("a value in row {}", split_.start(comm.rank()) + row_of(entry))
                     : fmt::format("value {} of rank {}", entry, comm.rank());
    throw bad_input("{}: {} (counting from 0) is not finite\n  check how it was computed", name_,
                    where);
  });
}

void CallerMatrix::read_indices(std::int64_t first, std::int64_t count, GlobalIndex* out) const {
  const auto read = [&]<class Index>(Index /*type*/) {
    const std::byte* const data = indices_.data;
    for (std::int64_t k = 0; k < count; ++k) out[k] = unbased(entry_at<Index>(data, first + k));
  };
  given_.index_type == ECHELON_INT32 ? read(std::int32_t{}) : read(std::int64_t{});
}

void CallerMatrix::check_indices(GlobalIndex first_row) const {
  const auto find = [&]<class Index>(Index /*type*/) {
    const auto last = static_cast<Index>(
        std::min<GlobalIndex>(columns_ - 1 + given_.base, std::numeric_limits<Index>::max()));
    return first_bad(given_.nonzeros,
                     [last, base = given_.base, data = indices_.data](std::int64_t k) {
                       const auto index = entry_at<Index>(data, k);
                       return index < base || index > last;
                     });
  };
  const std::int64_t entry =
      given_.index_type == ECHELON_INT32 ? find(std::int32_t{}) : find(std::int64_t{});
  if (entry == given_.nonzeros) return;
  GlobalIndex column = 0;
  read_indices(entry, 1, &column);
  throw bad_input(
      "{}: row {} (counting from 0) has the index {}, but its columns are {} to {}\n"
      "  indices are global; check them, and `base`, `columns` and `index_type`",
      name_, first_row + row_of(entry), column + given_.base, given_.base,
      columns_ - 1 + given_.base);
}

std::uint64_t CallerMatrix::pattern_digest() const {
  if (given_.rows == 0) return 0;
  const std::array<std::int64_t, 4> form{given_.pointer_type, given_.index_type, given_.base,
                                         columns_};
  std::uint64_t digest = XXH3_64bits(form.data(), sizeof form);
  digest = XXH3_64bits_withSeed(pointers_.data,
                                (given_.rows + 1) * index_bytes(given_.pointer_type), digest);
  return XXH3_64bits_withSeed(indices_.data, given_.nonzeros * index_bytes(given_.index_type),
                              digest);
}

}  // namespace echelon
