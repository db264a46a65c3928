#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <random>

#include "tests/fuzz/targets.hpp"

// Seeded matrices, from which samples are written.
namespace echelon::testing {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : bits_(seed) {}

  int below(int count) { return static_cast<int>(bits_() % count); }
  bool toss() { return below(2) == 0; }
  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }
  // Never whole, and with all 53 bits in use.
  double real() {
    const double size = std::ldexp(static_cast<double>(bits_() >> 11U | 1U), -53);
    const double scaled = std::ldexp(size, below(60) - 30);
    return toss() ? scaled : -scaled;
  }
  std::string spelt(double value) {
    std::string text = toss() ? fmt::format("{:+.20E}", value) : fmt::format("{}", value);
    if (toss()) std::ranges::replace(text, 'E', 'D');
    return text;
  }

 private:
  std::mt19937_64 bits_;
};

using Entries = std::vector<Entry<Complex64>>;

// Entries run down the columns. A symmetric one holds its lower triangle.
struct Model {
  Model(Dice& dice, int height, bool dense, bool is_complex, bool is_symmetric = false)
      : rows(height),
        columns(is_symmetric ? height : 1 + dice.below(5)),
        complex(is_complex),
        symmetric(is_symmetric) {
    for (int j = 0; j < columns; ++j) {
      for (int i = symmetric ? j : 0; i < rows; ++i) {
        if (dense || i == j || dice.toss())
          entries.push_back({i, j, {dice.real(), complex ? dice.real() : 0}});
      }
    }
  }
  void sort_by_rows() {
    std::ranges::sort(entries, {},
                      [](const auto& entry) { return std::pair(entry.row, entry.column); });
  }
  std::vector<std::int64_t> list(GlobalIndex Entry<Complex64>::*index, int base = 0) const {
    std::vector<std::int64_t> numbers;
    numbers.reserve(entries.size());
    for (const auto& entry : entries) numbers.push_back(entry.*index + base);
    return numbers;
  }
  std::vector<std::int64_t> pointers(bool by_rows, int base = 0) const {
    std::vector<std::int64_t> starts((by_rows ? rows : columns) + 1, base);
    for (const auto& entry : entries) {
      for (std::size_t k = (by_rows ? entry.row : entry.column) + 1; k < starts.size(); ++k)
        ++starts[k];
    }
    return starts;
  }
  std::vector<double> values() const {
    std::vector<double> parts;
    for (const auto& entry : entries) {
      parts.push_back(entry.value.re);
      if (complex) parts.push_back(entry.value.im);
    }
    return parts;
  }
  std::string meaning() const {
    Entries whole = entries;
    for (const auto& [row, column, value] : entries) {
      if (symmetric && row != column) whole.push_back({column, row, value});
    }
    return meaning_of(rows, columns, whole);
  }

  int rows;
  int columns;
  bool complex;
  bool symmetric;
  Entries entries;
};

constexpr auto row_index = &Entry<Complex64>::row;
constexpr auto column_index = &Entry<Complex64>::column;

template <class Stored, class Number>
std::string packed(const std::vector<Number>& numbers, bool big) {
  std::string bytes;
  for (const Number number : numbers) {
    auto raw = std::bit_cast<std::array<char, sizeof(Stored)>>(static_cast<Stored>(number));
    if (big != (std::endian::native == std::endian::big)) std::ranges::reverse(raw);
    bytes.append(raw.data(), raw.size());
  }
  return bytes;
}

}  // namespace echelon::testing
