#include "io/checkpoint/fingerprint.hpp"

#include <xxhash.h>

#include <sstream>

#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

constexpr std::string_view separator = ": ";

std::string value_in(const Fingerprint& fingerprint, const std::string& key,
                     const std::string& otherwise) {
  const auto found = fingerprint.find(key);
  return found == fingerprint.end() ? otherwise : found->second;
}

}  // namespace

template <class T>
std::string digest_of(const Communicator& comm, const HostMatrix<T>& matrix) {
  const std::uint64_t all_rows =
      split_rows(matrix.local).sum([&](LocalIndex first, LocalIndex end) {
        std::uint64_t sum = 0;
        std::vector<GlobalIndex> columns;
        for_each_between(matrix.row_layout, first, end,
                         [&](LocalIndex row, GlobalIndex global_row) {
                           columns.assign(1, global_row);
                           for (const LocalIndex j : matrix.local.columns_of(row)) {
                             columns.push_back(matrix.global_column(j));
                           }
                           const std::span<const T> values = matrix.local.values_of(row);
                           sum += XXH3_64bits_withSeed(
                               values.data(), values.size_bytes(),
                               XXH3_64bits(columns.data(), columns.size() * sizeof(GlobalIndex)));
                         });
        return sum;
      });
  const Offset nonzeros = comm.sum(matrix.local.nonzeros());
  return fmt::format("{} x {} with {} entries and hash {:016x}", matrix.rows(), matrix.columns(),
                     nonzeros, comm.sum(all_rows));
}

template <class T>
std::string digest_of(const Communicator& comm, const HostVectors<T>& vectors) {
  return fmt::format("{} x {} with hash {:016x}", vectors.layout.global_size(), vectors.columns,
                     hash_of(comm, vectors));
}

std::vector<std::string> differences(const Fingerprint& saved, const Fingerprint& now,
                                     const Fingerprint& defaults) {
  const std::string unset = "not set";
  Fingerprint keys = saved;
  keys.insert(now.begin(), now.end());
  std::vector<std::string> lines;
  for (const auto& [key, ignored] : keys) {
    const std::string usual = value_in(defaults, key, unset);
    const std::string before = value_in(saved, key, usual);
    const std::string after = value_in(now, key, usual);
    if (before != after)
      lines.push_back(fmt::format("`{}` was {}, and is now {}", key, before, after));
  }
  return lines;
}

std::int64_t series_of(const Fingerprint& fingerprint) {
  const std::string text = to_text(fingerprint);
  return static_cast<std::int64_t>(XXH3_64bits(text.data(), text.size()) >> 11U);
}

std::string to_text(const Fingerprint& fingerprint) {
  std::string text;
  for (const auto& [key, value] : fingerprint)
    text += fmt::format("{}{}{}\n", key, separator, value);
  return text;
}

Fingerprint parse_fingerprint(const std::string& text) {
  Fingerprint fingerprint;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t end = line.find(separator);
    if (end != std::string::npos)
      fingerprint[line.substr(0, end)] = line.substr(end + separator.size());
  }
  return fingerprint;
}

#define INSTANTIATE(T)                                                       \
  template std::string digest_of(const Communicator&, const HostMatrix<T>&); \
  template std::string digest_of(const Communicator&, const HostVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
