#include "options/keys/sources.hpp"

#include "options/settings/names.hpp"
#include "options/yaml/numbers.hpp"
#include "solvers/generators/generators.hpp"

namespace echelon {
namespace {

constexpr std::int64_t most_random_columns = 4096;
constexpr std::array<std::string_view, 9> file_keys{
    "file", "path", "pointers", "indices", "values", "format", "shape", "scalar", "symmetry"};

Words file_keys_and(Words others) {
  others.insert(others.begin(), file_keys.begin(), file_keys.end());
  return others;
}

void add_entry(Table& table, const Field& entry) {
  const auto complex = parse_complex(entry.text("a number"));
  table.complex = table.complex || complex.has_value();
  table.entries.push_back(complex ? *complex : Complex64{entry.real(), 0});
}

Table read_rows(const Field& field) {
  Table table;
  for (const Field& row : field.items()) {
    if (!row.is_list()) throw row.expected("a row, such as [4, -1, 0]");
    const std::vector<Field> entries = row.items();
    if (table.rows++ == 0) table.columns = std::ssize(entries);
    if (std::ssize(entries) != table.columns) {
      throw row.error(fmt::format("has {} entries, but the first row has {}\n  write out the zeros",
                                  entries.size(), table.columns));
    }
    for (const Field& entry : entries) add_entry(table, entry);
  }
  return table;
}

Table read_numbers_or_rows(const Field& field) {
  const std::vector<Field> entries = field.items();
  if (entries.front().is_list()) return read_rows(field);
  Table table{.rows = std::ssize(entries), .columns = 1};
  for (const Field& entry : entries) add_entry(table, entry);
  return table;
}

NamedArrays read_named_arrays(const Field& field) {
  const auto dataset = [&field](std::string_view key) {
    return field.require(key, "name all three datasets: `pointers`, `indices` and `values`")
        .text("a dataset's name");
  };
  NamedArrays arrays;
  if (field.find("pointers") || field.find("indices") || field.find("values")) {
    arrays = {dataset("pointers"), dataset("indices"), dataset("values")};
  }
  if (const auto format = field.find("format"))
    arrays.by_columns = format->index_among({"csr", "csc"}) == 1;
  if (const auto shape = field.find("shape")) {
    if (!shape->is_list() || shape->items().size() != 2) throw shape->expected("[rows, columns]");
    for (const Field& length : shape->items()) arrays.shape.push_back(length.integer(1));
  }
  return arrays;
}

FileObject read_file_object(const Field& field) {
  if (!field.is_map()) return {field.path(), ""};
  field.allow_keys(file_keys_and({}));
  FileObject object{field.require("file", "add the file's name").path(), ""};
  if (const auto path = field.find("path")) object.path = path->text("a path inside the file");
  if (NamedArrays arrays = read_named_arrays(field); arrays != NamedArrays{})
    object.arrays = std::move(arrays);
  if (const auto scalar = field.find("scalar")) object.scalar = scalar->choice(stored_scalar_names);
  if (const auto symmetry = field.find("symmetry"))
    object.symmetry = symmetry->choice(stated_symmetry_names);
  return object;
}

GeneratedMatrix read_generated(const Field& field) {
  field.allow_keys({"generate", "size"});
  Words kinds;
  for (const GeneratorInfo& generator : generators()) kinds.push_back(generator.kind);
  const Field kind = field.require("generate", "add the kind of model problem");
  const Field size = field.require("size", "add the number of grid points along each side");
  return {std::string(kinds[kind.index_among(kinds)]), size.integer(1)};
}

RandomVectors read_random(const Field& field) {
  field.allow_keys({"random", "columns"});
  RandomVectors random{field.require("random", "add a seed, such as `random: 1`").integer(0)};
  if (const auto columns = field.find("columns")) {
    random.columns = static_cast<int>(columns->integer(1, most_random_columns));
  }
  return random;
}

VectorSource read_word_or_file(const Field& field, Words words) {
  const Words own = Field::words_of(vector_names);
  if (field.match(own)) return field.choice(vector_names);
  words.insert(words.end(), own.begin(), own.end());
  const std::string forms = "a file, a list of numbers, {random: SEED}, " + alternatives(words);
  const std::string word = field.text(forms);
  std::error_code unknown;
  if (word.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(field.path(), unknown)) {
    throw field.expected(forms, suggestion(word, words));
  }
  return read_file_object(field);
}

}  // namespace

MatrixSource read_matrix_source(const Field& field) {
  if (field.is_list()) return read_rows(field);
  if (field.is_map()) field.allow_keys(file_keys_and({"generate", "size"}));
  if (field.find("generate") || (field.find("size") && !field.find("file"))) {
    return read_generated(field);
  }
  return read_file_object(field);
}

VectorSource read_vector_source(const Field& field, const Words& other_words) {
  if (field.is_list()) return read_numbers_or_rows(field);
  if (!field.is_map()) return read_word_or_file(field, other_words);
  field.allow_keys({"file", "path", "scalar", "random", "columns"});
  if (field.find("random") || (field.find("columns") && !field.find("file"))) {
    return read_random(field);
  }
  return read_file_object(field);
}

void share_scalar(const MatrixSource& matrix, VectorSource& vectors) {
  const auto* from = std::get_if<FileObject>(&matrix);
  auto* to = std::get_if<FileObject>(&vectors);
  if (from == nullptr || to == nullptr || to->scalar) return;
  if (from->file.lexically_normal() == to->file.lexically_normal()) to->scalar = from->scalar;
}

}  // namespace echelon
