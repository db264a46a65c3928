#include <limits>

#include "io/files/whole_file.hpp"
#include "io/formats/common/fields.hpp"
#include "io/matrix_file.hpp"
#include "tests/io/samples.hpp"

namespace echelon::testing {
namespace {

using Table = std::vector<std::pair<std::string, std::string>>;

std::string general() { return "%%MatrixMarket matrix coordinate real general\n"; }

HostMatrix<double> parsed(const std::string& text) {
  const ScratchFolder folder;
  world().agree([&] {
    if (world().is_root()) write_whole_file(folder / "a.txt", text);
  });
  Log log;
  return std::get<HostMatrix<double>>(read_matrix(world(), {folder / "a.txt"}, log));
}

std::string replaced(const std::string& text, char from, const std::string& to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string(1, c);
  return result;
}

TEST(Fields, ReadsNumbersAsCAndFortranWriteThem) {
  const std::vector<std::pair<std::string, double>> spellings{
      {"+1.0", 1},
      {"12.", 12},
      {"-.5", -0.5},
      {"010", 10},
      {"1.5D+02", 150},
      {"1.5d-2", 0.015},
      {"2E3", 2000},
      {"0.25-100", 0.25e-100},
      {"1e-999", 0},
      {"7%seven", 7},
      {"\xe2\x88\x92"
       "4",
       -4},
      {"5e-324", std::numeric_limits<double>::denorm_min()},
      {"0." + std::string(400, '3'), 1.0 / 3}};
  for (const auto& [text, value] : spellings) EXPECT_EQ(Fields(text).real("x"), value) << text;
  EXPECT_EQ(Fields("-12345678901234567890").real("x"), -12345678901234567890.0);
  EXPECT_TRUE(std::signbit(Fields("-0").real("x")));
  EXPECT_TRUE(std::signbit(Fields("-1e-999").real("x")));
  EXPECT_EQ(Fields("1.200e+01").integer("x"), 12);
}

TEST(Fields, RefusesWhatIsNotWhollyANumber) {
  for (const char* text : {"", "1,5", "1.5x", "1e", "0x10", "+-1", "++1", "1.2.3", "3-4", "1/2",
                           "nan", "-Infinity", "1e999", "1D999", "-", "."}) {
    EXPECT_TRUE(failure_of([&] { Fields(text).real("x"); }).starts_with("exit 2")) << text;
  }
  for (const char* text : {"1.5", "99999999999999999999", "1e30"}) {
    EXPECT_TRUE(failure_of([&] { Fields(text).integer("x"); }).starts_with("exit 2")) << text;
  }
}

TEST(MatrixMarket, ReadsFilesAsPeopleSaveThem) {
  const std::string body = "2 3 3\n1 1 1.5\n2 3 -2\n1 2 4\n";
  const std::string clean = general() + body;
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text :
       {clean, replaced(clean, '\n', "\r\n"), replaced(clean, '\n', "\r"),
        replaced(clean, '\n', "\r\r\n"), replaced(clean, ' ', " \t"),
        replaced(clean, ' ', "\xc2\xa0"), replaced(clean, '\n', " \n\n% note\n  "),
        replaced(clean, '\n', " % note\n"), "\xef\xbb\xbf" + clean, "\n\n" + clean,
        clean.substr(0, clean.size() - 1), clean + "\x1a", utf16,
        "%matrixmarket MATRIX Coordinate Double GENERAL\n" + body}) {
    SCOPED_TRACE(text);
    expect_entries(parsed(text), {{0, 0, 1.5}, {1, 2, -2}, {0, 1, 4}});
  }
}

TEST(MatrixMarket, ExpandsSymmetry) {
  expect_entries(parsed("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n1 2\n2 2\n"),
                 {{0, 1, 1}, {1, 0, 1}, {1, 1, 1}});
  expect_entries(parsed("%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n"),
                 {{1, 0, 1}, {2, 0, 2}, {2, 1, 3}, {0, 1, -1}, {0, 2, -2}, {1, 2, -3}});
}

TEST(MatrixMarket, SumsDuplicatesInFileOrderAcrossBatches) {
  std::vector<Entry<double>> entries;
  std::string text = general() + "7 2 300000\n";
  for (GlobalIndex k = 0; k < 300'000; ++k) {
    entries.push_back({k % 7, k % 2, random_value<double>(1, k)});
    text += fmt::format("{} {} {}\n", k % 7 + 1, k % 2 + 1, entries.back().value);
  }
  expect_entries(parsed(text), entries);
}

TEST(MatrixMarket, NamesWhatIsWrong) {
  const std::string matrix = "%%MatrixMarket matrix ";
  const Table faults{
      {"", "empty"},
      {"1 1 1\n1 1 1\n", "looks like triplets"},
      {"1.5 1\n1 1\n", "unknown format"},
      {"a matrix\n", "unknown format"},
      {general(), "ends before"},
      {matrix + "coordinate real\n1 1 0\n", "line 1: the header has nothing"},
      {matrix + "coordinate r\x1b[2Jeal general\n", "`r?[2Jeal`"},
      {general() + "2 2 1\n1 1 1,5\n", "decimal comma"},
      {general() + "2 2 1\n%\n0 1 1\n", "line 4: found 0 in place of a row"},
      {general() + "2 2 1\n1 3 1\n", "line 3: found 3 in place of a column from 1 to 2"},
      {general() + "2 2 1\n1.5 1 1\n", "whole number"},
      {general() + "2 2 1\n1 1\n", "line 3: the line ends"},
      {general() + "2 2 1\n1 1 1 2\n", "line 3: found `2` after"},
      {general() + "2 2 1\n1 1 NaN\n", "line 3: found `NaN`"},
      {general() + "2 2 1\n1 1 1\n2 2 1\n", "line 4: 1 entries promised, but more"},
      {general() + "2 2 2\n1 1 1e308\n1 1 1e308\n", "add up to infinity"},
      {general() + "2 2 4000000000000\n1 1 1\n", "more than a file of this size"},
      {general() + "900000000 900000000 1\n1 1 1\n", "too large for 1 entries"},
      {general() + "-2 2 0\n", "negative"},
      {general() + "0 0 0\n", "at least one row"},
      {general() + std::string(3'000'000, '1'), "line 2 is over"},
      {matrix + "array real general\n4000000000 4000000000\n", "no file can hold"},
      {matrix + "coordinate integer general\n1 1 1\n1 1 0.5\n", "file of integers"},
      {matrix + "coordinate real symmetric\n2 3 0\n", "cannot have a symmetry"},
      {matrix + "coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "opposite sides"},
      {matrix + "coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "nonzero on its diagonal"},
      {matrix + "coordinate complex hermitian\n2 2 1\n1 1 1 1\n", "imaginary part 1"}};
  for (const auto& fault : faults) {
    const std::string failure = failure_of([&] { parsed(fault.first); });
    EXPECT_TRUE(failure.starts_with("exit 2: ")) << failure;
    EXPECT_NE(failure.find("a.txt: "), std::string::npos) << failure;
    EXPECT_NE(failure.find(fault.second), std::string::npos) << failure;
  }
}

}  // namespace
}  // namespace echelon::testing
