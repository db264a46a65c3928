#include "tests/fuzz/model.hpp"

namespace echelon::testing {
namespace {

using Words = std::vector<std::int64_t>;

Model vector_of(Dice& dice, int rows, bool complex) {
  Model vector(dice, rows, true, complex);
  vector.columns = 1;
  vector.entries.resize(rows);
  return vector;
}

// The first index of each of `parts` ranges, some of them empty, and then the end.
Words cuts(Dice& dice, int length, int parts) {
  Words starts{0, length};
  for (int k = 1; k < parts; ++k) starts.push_back(dice.below(length + 1));
  std::ranges::sort(starts);
  return starts;
}

Model rows_of(Model model, std::int64_t first, std::int64_t end) {
  std::erase_if(model.entries,
                [&](const auto& entry) { return entry.row < first || entry.row >= end; });
  return model;
}

Sample hypre_matrix_sample(Dice& dice) {
  Model model{dice, 1 + dice.below(9), false, false};
  model.sort_by_rows();
  const int parts = 1 + dice.below(4);
  const int base = dice.below(6);
  const Words rows = cuts(dice, model.rows, parts);
  const Words columns = cuts(dice, model.columns, parts);
  const bool binary = dice.toss();
  const bool wide = dice.toss();
  const auto indices =
      wide ? packed<std::int64_t, std::int64_t> : packed<std::int32_t, std::int64_t>;
  std::string bytes;
  for (int k = 0; k < parts; ++k) {
    const Model part = rows_of(model, rows[k], rows[k + 1]);
    const Words bounds{rows[k] + base, rows[k + 1] + base - 1, columns[k] + base,
                       columns[k + 1] + base - 1};
    if (binary) {
      const Words sizes{1,
                        wide ? 8 : 4,
                        8,
                        model.rows,
                        model.columns,
                        std::ssize(model.entries),
                        std::ssize(part.entries)};
      bytes += packed<std::int64_t>(sizes, false) + packed<std::int64_t>(bounds, false) +
               indices(part.list(row_index, base), false) +
               indices(part.list(column_index, base), false) + packed<double>(part.values(), false);
    } else {
      bytes += fmt::format("{} {} {} {}\n", bounds[0], bounds[1], bounds[2], bounds[3]);
      for (const auto& [row, column, value] : part.entries) {
        bytes += fmt::format("{} {} {:.16e}\n", row + base, column + base, value.re);
      }
    }
    bytes += next_part;
  }
  return {bytes, model.meaning()};
}

Sample hypre_vector_sample(Dice& dice) {
  Model model{dice, 1 + dice.below(9), true, false};
  const int parts = 1 + dice.below(4);
  const int base = dice.below(9);
  const Words rows = cuts(dice, model.rows, parts);
  const bool binary = dice.toss();
  const bool by_rows = !binary || dice.toss();
  if (by_rows) model.sort_by_rows();
  std::string bytes;
  for (int k = 0; k < parts; ++k) {
    const Model part = rows_of(model, rows[k], rows[k + 1]);
    const std::int64_t length = rows[k + 1] - rows[k];
    if (binary) {
      const Words header{1,          8,      rows[k] + base, rows[k + 1] + base,
                         model.rows, length, model.columns,  by_rows ? 1 : 0};
      bytes += packed<std::int64_t>(header, false) + packed<double>(part.values(), false);
    } else {
      bytes += fmt::format("{} {}\n", rows[k] + base, rows[k + 1] + base - 1);
      if (model.columns > 1) bytes += fmt::format("{} 0 {} 1\n", model.columns, length);
      for (const auto& [row, column, value] : part.entries) {
        bytes += fmt::format("{} {:.16e}{}", column == 0 ? std::to_string(row + base) : "",
                             value.re, column + 1 == model.columns ? "\n" : "");
      }
    }
    bytes += next_part;
  }
  return {bytes, model.meaning()};
}

Sample amgx_sample(Dice& dice) {
  const int block = 1 + dice.below(3);
  const bool complex = dice.toss();
  Model model{dice, block * (1 + dice.below(3)), false, complex, true};
  model.symmetric = false;
  const bool diagonal = dice.toss();
  const int base = dice.below(2);
  const auto spelt = [&](Complex64 value) {
    return complex ? fmt::format("{} {}\n", value.re, value.im) : fmt::format("{}\n", value.re);
  };
  if (diagonal) {
    std::erase_if(model.entries,
                  [&](const auto& entry) { return entry.row / block == entry.column / block; });
  }
  std::string options = fmt::format("{} {} {} sorted{}", dice.pick({"%%AMGX", "%%NVAMG"}), block,
                                    block, base == 0 ? " base0" : "");
  std::string body = fmt::format("{} {} {}\n", model.rows, model.columns, model.entries.size());
  for (const auto& [row, column, value] : model.entries)
    body += fmt::format("{} {} {}", row + base, column + base, spelt(value));
  for (int k = 0; diagonal && k < model.rows * block; ++k) {
    const int start = k / (block * block) * block;
    model.entries.push_back(
        {k / block, start + k % block, {dice.real(), complex ? dice.real() : 0}});
    body += spelt(model.entries.back().value);
  }
  if (diagonal) options += " diagonal";
  std::string meaning = model.meaning();
  const bool lengths = dice.toss();
  for (const char* name : {" rhs", " solution"}) {
    if (dice.below(4) == 0) continue;
    const Model vector = vector_of(dice, model.rows, complex);
    options += name;
    if (lengths) body += fmt::format("{}\n", model.rows);
    for (const auto& entry : vector.entries) body += spelt(entry.value);
    meaning += vector.meaning();
  }
  return {fmt::format("%%MatrixMarket matrix coordinate {} general\n{}\n{}",
                      complex ? "complex" : "real", options, body),
          meaning};
}

// A double that is not zero, widened to binary128.
std::string quadruple(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t exponent = (bits >> 52U & 0x7ffU) + 16383 - 1023;
  return packed<std::uint64_t>(
      std::vector{bits >> 63U << 63U | exponent << 48U | bits << 12U >> 16U, bits << 60U}, true);
}

Sample petsc_scalar_sample(Dice& dice) {
  const std::string scalar = dice.pick({"float32", "float128", "complex64"});
  Model vector = vector_of(dice, 1 + dice.below(9), scalar == "complex64");
  std::string bytes =
      scalar + "\n" + packed<std::int32_t>(Words{1211216, vector.rows, 1, -1}, true);
  if (scalar == "float128") {
    for (const double value : vector.values()) bytes += quadruple(value);
  } else {
    // Halves of whole numbers are exact in single precision.
    for (auto& entry : vector.entries)
      entry.value = {dice.below(9999) - 0.5, vector.complex ? dice.below(9999) + 0.5 : 0};
    bytes += packed<float>(vector.values(), true);
  }
  return {bytes, vector.meaning() + vector.meaning()};
}

// With titles, names, perhaps row numbers, and perhaps decimal commas or UTF-16.
Sample spreadsheet_sample(Dice& dice) {
  Model model{dice, 2 + dice.below(6), true, false};
  model.sort_by_rows();
  const std::string gap = dice.pick({",", ";", "\t"});
  const std::string end = dice.pick({"", gap.c_str()}) + dice.pick({"\n", "\r\n"});
  const bool numbered = dice.toss();
  const bool commas = gap != "," && (numbered || model.columns > 1) && dice.toss();
  const bool remarks = dice.toss();
  std::string text;
  while (dice.toss()) text += dice.pick({"Loads", "2024 survey", "Case 3", ""}).append(gap + end);
  text += numbered ? dice.pick({"", "index", "\"Node\""}) + gap : "";
  for (int k = 0; k < model.columns; ++k)
    text += fmt::format("load{}{}", k, k + 1 == model.columns ? end : gap);
  for (const auto& [row, column, value] : model.entries) {
    std::string number = fmt::format("{:.16e}", value.re);
    if (commas) std::ranges::replace(number, '.', ',');
    if (numbered && column == 0) text += std::to_string(row) + gap;
    if (remarks && column + 1 == model.columns)
      number += gap + dice.pick({"checked", "see note 4"});
    text += number + (column + 1 == model.columns ? end : gap);
  }
  if (dice.below(4) != 0) return {text, model.meaning()};
  std::vector<int> letters{0xfeff};
  letters.insert(letters.end(), text.begin(), text.end());
  return {packed<std::uint16_t>(letters, dice.toss()), model.meaning()};
}

}  // namespace

Sample dump_sample(std::uint64_t seed) {
  constexpr std::array writers{hypre_matrix_sample, hypre_vector_sample, amgx_sample,
                               petsc_scalar_sample, spreadsheet_sample};
  const std::size_t kind = seed % (writers.size() + 2);
  if (kind == writers.size()) return petsc_sample(seed);
  if (kind > writers.size()) return matlab5_sample(seed);
  Dice dice(seed);
  return writers[kind](dice);
}

}  // namespace echelon::testing
