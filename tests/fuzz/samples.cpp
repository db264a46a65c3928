#include <zlib.h>

#include "tests/fuzz/model.hpp"

namespace echelon::testing {
namespace {

template <class Number>
std::string cards(const std::vector<Number>& numbers, std::size_t per_line,
                  fmt::format_string<const Number&> field) {
  std::string text;
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    text += fmt::format(field, numbers[k]);
    if ((k + 1) % per_line == 0 || k + 1 == numbers.size()) text += '\n';
  }
  return text;
}

std::string npy_of(std::string_view type, std::string_view shape, const std::string& data,
                   bool fortran = false) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", type,
                  fortran ? "True" : "False", shape);
  return std::string("\x93NUMPY\1\0", 8) +
         packed<std::uint16_t>(std::vector{header.size()}, false) + header + data;
}

std::string npy_integers(const std::vector<std::int64_t>& numbers) {
  return npy_of("<i4", fmt::format("{},", numbers.size()), packed<std::int32_t>(numbers, false));
}

// A tree, as flow-style YAML and as its outline.
Sample yaml_tree(Dice& dice, int depth) {
  if (depth == 0 || dice.below(3) == 0) {
    const std::string word = dice.pick({"cg", "1e4", "10_000", "010", "a b.h5", "é"});
    return {dice.toss() ? word : '"' + word + '"', "<" + word + ">"};
  }
  const bool map = dice.toss();
  Sample tree{map ? "{" : "[", "("};
  for (int k = dice.below(4); k >= 0; --k) {
    const Sample item = yaml_tree(dice, depth - 1);
    tree.bytes += (map ? fmt::format("k{}: ", k) : "") + item.bytes + (k > 0 ? ", " : "");
    tree.meaning += (map ? fmt::format("k{}=", k) : "") + item.meaning;
  }
  return {tree.bytes + (map ? "}" : "]"), tree.meaning + ")"};
}

}  // namespace

Sample number_sample(std::uint64_t seed) {
  Dice dice(seed);
  const double re = dice.real();
  const double im = dice.real();
  const int whole = dice.below(1000);
  if (seed % 3 == 0) return {dice.spelt(re), fmt::format("{}", re)};
  if (seed % 3 == 1)
    return {fmt::format("{}{:+}{}", re, im, dice.pick({"i", "j"})), fmt::format("{} {}", re, im)};
  return {fmt::format("0{}{}", whole, dice.pick({"000", "_000", "e3", ".0E+3"})),
          std::to_string(1000 * whole)};
}

Sample yaml_sample(std::uint64_t seed) {
  Dice dice(seed);
  const Sample shared = yaml_tree(dice, 3);
  const Sample set = yaml_tree(dice, 1);
  const std::string end = dice.pick({"\n", "\r\n", " # note\n\n"});
  return {fmt::format("a: &a {1}{0}b: &b{0}  x: *a{0}c:{0}  <<: *b{0}\n--set d.e={2}", end,
                      shared.bytes, set.bytes),
          fmt::format("(a={0}b=(x={0})c=(x={0})d=(e={1}))", shared.meaning, set.meaning)};
}

Sample matrix_market_sample(std::uint64_t seed) {
  Dice dice(seed);
  const bool array = dice.toss();
  const Model model{dice, 1 + dice.below(6), array, dice.toss(), dice.toss()};
  const std::string end = dice.pick({"\n", "\r\n", "\n% note\n\n"});
  std::string text = fmt::format(
      "%%MatrixMarket matrix {} {} {}{}{} {} {}{}", array ? "array" : "coordinate",
      model.complex ? "complex" : "Real", model.symmetric ? "symmetric" : "general", end,
      model.rows, model.columns, array ? "" : std::to_string(model.entries.size()), end);
  for (const auto& [row, column, value] : model.entries) {
    if (!array) text += fmt::format("{}\t{} ", row + 1, column + 1);
    text += dice.spelt(value.re);
    text += (model.complex ? " " + dice.spelt(value.im) : "") + end;
  }
  return {text, model.meaning()};
}

// Its fields touch. A dense one may be stored as a single element.
Sample harwell_boeing_sample(std::uint64_t seed) {
  Dice dice(seed);
  const bool element = dice.below(4) == 0;
  const Model model{dice, 1 + dice.below(9), element, dice.toss(), element || dice.toss()};
  const Model rhs(dice, model.rows, true, model.complex);
  std::vector<std::int64_t> rows = model.list(row_index, 1);
  if (element) rows.resize(model.rows);
  const auto pointers =
      element ? std::vector<std::int64_t>{1, model.rows + 1} : model.pointers(false, 1);
  std::string text = fmt::format(
      "title\n 9 1 1 1 1\n{}{}{} {} {} {} {}\n(5I2) (7I1) (1P,3D23.16) (2(1X,E23.16))\nFNN {} 0\n",
      model.complex ? 'C' : 'R', model.symmetric ? 'S' : 'R', element ? 'E' : 'A', model.rows,
      pointers.size() - 1, rows.size(), element ? model.entries.size() : 0, rhs.columns);
  text += cards(pointers, 5, "{:2}") + cards(rows, 7, "{}") +
          cards(model.values(), 3, "{:23.16E}") + cards(rhs.values(), 2, " {:23.16E}");
  return {text, model.meaning() + rhs.meaning()};
}

Sample petsc_sample(std::uint64_t seed) {
  Dice dice(seed);
  const bool dense = dice.below(4) == 0;
  Model model{dice, 1 + dice.below(6), dense, dice.toss()};
  Model rhs(dice, model.rows, true, model.complex);
  rhs.columns = 1;
  rhs.entries.resize(rhs.rows);
  model.sort_by_rows();
  const auto integers =
      dice.toss() ? packed<std::int32_t, std::int64_t> : packed<std::int64_t, std::int64_t>;
  std::vector<std::int64_t> lengths(model.rows);
  for (const auto& entry : model.entries) ++lengths[entry.row];
  std::string bytes =
      integers({1211216, model.rows, model.columns, dense ? -1 : std::ssize(model.entries)}, true);
  if (!dense) bytes += integers(lengths, true) + integers(model.list(column_index), true);
  bytes += packed<double>(model.values(), true) + integers({1211214, rhs.rows}, true) +
           packed<double>(rhs.values(), true);
  return {bytes, model.meaning() + rhs.meaning()};
}

Sample npy_sample(std::uint64_t seed) {
  Dice dice(seed);
  Model model{dice, 1 + dice.below(6), true, dice.toss()};
  const bool fortran = dice.toss();
  const bool big = dice.toss();
  if (!fortran) model.sort_by_rows();
  return {npy_of(fmt::format("{}{}", big ? '>' : '<', model.complex ? "c16" : "f8"),
                 fmt::format("{}, {}", model.rows, model.columns),
                 packed<double>(model.values(), big), fortran),
          model.meaning()};
}

// Blocks are 1 x 1, and each entry has a diagonal of its own.
Sample npz_sample(std::uint64_t seed) {
  Dice dice(seed);
  Model model{dice, 1 + dice.below(6), false, dice.toss()};
  const std::string format = dice.pick({"csr", "csc", "coo", "bsr", "dia"});
  const bool by_rows = format != "csc";
  if (by_rows) model.sort_by_rows();
  std::string bytes = "format  " + npy_of("|S3", "", format) + "shape   " +
                      npy_integers({model.rows, model.columns});
  std::string shape = fmt::format("{},{}", model.entries.size(), format == "bsr" ? "1,1" : "");
  Model data = model;
  if (format == "coo") {
    bytes += "row     " + npy_integers(model.list(row_index)) + "col     " +
             npy_integers(model.list(column_index));
  } else if (format == "dia") {
    std::vector<std::int64_t> offsets;
    data.entries.assign(model.entries.size() * model.columns, {});
    for (const auto& entry : model.entries) {
      data.entries[offsets.size() * model.columns + entry.column] = entry;
      offsets.push_back(entry.column - entry.row);
    }
    shape += std::to_string(model.columns);
    bytes += "offsets " + npy_integers(offsets);
  } else {
    bytes += "indptr  " + npy_integers(model.pointers(by_rows)) + "indices " +
             npy_integers(model.list(by_rows ? column_index : row_index));
  }
  bytes += "data    " +
           npy_of(model.complex ? "<c16" : "<f8", shape, packed<double>(data.values(), false));
  return {bytes, model.meaning()};
}

Sample text_columns_sample(std::uint64_t seed) {
  Dice dice(seed);
  Model model{dice, 2 + dice.below(6), true, dice.toss()};
  model.sort_by_rows();
  const std::string gap = dice.pick({" ", "\t", ", ", ";"});
  const std::string end = dice.pick({"\n", "\r\n", " # note\n\n"});
  std::string text = dice.pick({"", "# loads\n", "\xef\xbb\xbf"});
  for (const auto& [row, column, value] : model.entries) {
    text += model.complex ? fmt::format("({}{:+}j)", value.re, value.im) : dice.spelt(value.re);
    text += column + 1 == model.columns ? end : gap;
  }
  return {text, model.meaning()};
}

Sample binsparse_sample(std::uint64_t seed) {
  Dice dice(seed);
  const std::string format = dice.pick({"CSR", "CSC", "DCSR", "DCSC", "COO", "COOR", "COOC"});
  const int symmetry = dice.below(4);
  const int rows = 1 + dice.below(99);
  const int columns = symmetry == 0 ? 1 + dice.below(99) : rows;
  const bool upper = symmetry != 0 && dice.toss();
  const bool iso = dice.toss();
  const bool complex = dice.toss();
  const std::string type = complex ? "complex[float64]" : dice.pick({"float32", "uint8", "bint8"});
  const std::array names{"", "symmetric", "skew_symmetric", "hermitian"};
  const std::string structure =
      symmetry == 0
          ? ""
          : fmt::format(R"("structure": "{}_{}", )", names[symmetry], upper ? "upper" : "lower");
  return {
      fmt::format(
          R"({{"binsparse": {{"version": "0.1", "format": "{}", {}"shape": [{}, {}], "fill": false, )"
          R"("number_of_stored_values": 3, "data_types": {{"values": "{}"}}}}, "echelon": {{"format_version": 1}}}})",
          format, structure, rows, columns, iso ? "iso[" + type + "]" : type),
      fmt::format("{}x{} {} [{}] [{}] {} {} {} {}", rows, columns, format.ends_with('C'),
                  format.starts_with("COO") ? "" : "pointers_to_1",
                  format.starts_with("CS") ? "" : "indices_0", iso, complex, symmetry, upper)};
}

// A sparse matrix, perhaps inside cells, perhaps compressed.
Sample matlab5_sample(std::uint64_t seed) {
  Dice dice(seed);
  const bool big = dice.toss();
  const auto words = [big](const std::vector<std::int64_t>& numbers) {
    return packed<std::int32_t>(numbers, big);
  };
  const auto element = [&](int type, const std::string& content) {
    return words({type, std::ssize(content)}) + content + std::string(-content.size() % 8, '\0');
  };
  const auto array = [&](int kind, int rows, int columns, const std::string& parts) {
    return element(14, element(6, words({kind, 0})) + element(5, words({rows, columns})) +
                           element(1, "A") + parts);
  };
  const Model model(dice, 1 + dice.below(6), false, false);
  // An imaginary part may have another type than the real one.
  const bool mixed = dice.toss();
  const std::vector<std::int64_t> imaginary = model.list(column_index, 258);
  std::size_t depth = 1;
  std::string variable =
      array(mixed ? 0x805 : 5, model.rows, model.columns,
            element(5, words(model.list(row_index))) + element(5, words(model.pointers(false))) +
                element(9, packed<double>(model.values(), big)) +
                (mixed ? element(3, packed<std::int16_t>(imaginary, big)) : ""));
  for (; dice.toss(); ++depth) variable = array(1, 1, 1, variable);
  if (dice.toss()) {
    uLongf size = compressBound(variable.size());
    std::string deflated(size, '\0');
    compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
             reinterpret_cast<const Bytef*>(variable.data()), variable.size());
    variable = words({15, static_cast<std::int64_t>(size)}) + deflated.substr(0, size);
  }
  return {fmt::format("{:124}", "MATLAB 5.0 MAT-file") + std::string(big ? "\1\0MI" : "\0\1IM", 4) +
              variable,
          !mixed ? "whole"
                 : fmt::format(
                       "whole {} deep: {}", depth,
                       packed<std::int16_t>(imaginary, std::endian::native == std::endian::big))};
}

}  // namespace echelon::testing
