#include "options/keys/sources.hpp"

#include "options/settings/names.hpp"
#include "options/table/option_table.hpp"
#include "options/yaml/numbers.hpp"
#include "solvers/generators/generators.hpp"

namespace echelon::keys {
namespace {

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

Shape row_shape() { return list_shape({.kind = Shape::Kind::number}); }

Option file_option(FileObject& object) {
  return Option("file", object.file, file_name(), "The file")
      .required("add the file's name")
      .short_form();
}

Option path_option(FileObject& object, bool may_be_column) {
  Form<std::string> form = text("a path inside the file");
  if (may_be_column) form.shape = either({form.shape, integer(1).shape});
  return Option("path", object.path, form, "Which part of the file").stated_if([&object] {
    return !object.path.empty();
  });
}

Option scalar_option(FileObject& object) {
  return {"scalar", object.scalar, choice(stored_scalar_names),
          "The type of the values, if the file does not say"};
}

Option dataset_option(std::string_view key, std::string& name, std::string_view help) {
  return Option(key, name, text("a dataset's name"), help)
      .then([](const Field&, const Field& map) {
        for (const std::string_view needed : {"pointers", "indices", "values"}) {
          map.require(needed, "name all three datasets: `pointers`, `indices` and `values`");
        }
      })
      .stated_if([&name] { return !name.empty(); });
}

Form<std::vector<std::int64_t>> dimensions_form() {
  const auto read = [](const Field& field) {
    if (!field.is_list() || field.items().size() != 2) throw field.expected("[rows, columns]");
    return std::vector{field.items()[0].integer(1), field.items()[1].integer(1)};
  };
  const auto write = [](const std::vector<std::int64_t>& lengths) {
    Value list{.kind = Value::Kind::list};
    for (const std::int64_t length : lengths) list.items.push_back(scalar_value(length));
    return list;
  };
  return {
      read, write, {.kind = Shape::Kind::list, .least = 2, .most = 2, .parts = {integer(1).shape}}};
}

OptionTable vector_file_keys(FileObject& object) {
  return {file_option(object), path_option(object, true), scalar_option(object)};
}

OptionTable matrix_file_keys(FileObject& object, NamedArrays& arrays) {
  static constexpr auto format_names = std::to_array<Named<bool>>({{"csr", false}, {"csc", true}});
  return {
      file_option(object),
      path_option(object, false),
      scalar_option(object),
      Option("symmetry", object.symmetry, choice(stated_symmetry_names),
             "For a file that holds one triangle and does not say so"),
      dataset_option("pointers", arrays.pointers, "The HDF5 dataset of pointers"),
      dataset_option("indices", arrays.indices, "The HDF5 dataset of indices"),
      dataset_option("values", arrays.values, "The HDF5 dataset of values"),
      Option("format", arrays.by_columns, choice(format_names),
             "By rows or by columns, if the file does not say"),
      Option("shape", arrays.shape, dimensions_form(), "Rows and columns, if the file does not say")
          .stated_if([&arrays] { return !arrays.shape.empty(); }),
  };
}

Form<std::string> generator_form() {
  Words kinds;
  for (const GeneratorInfo& generator : generators()) kinds.push_back(generator.kind);
  return {[kinds](const Field& field) { return std::string(kinds[field.index_among(kinds)]); },
          scalar_value<std::string>, word_shape(kinds)};
}

OptionTable generated_keys(GeneratedMatrix& matrix) {
  return {
      Option("generate", matrix.kind, generator_form(), "The kind of model problem")
          .required("add the kind of model problem"),
      Option("size", matrix.size, integer(1), "The grid points along each side")
          .required("add the number of grid points along each side"),
  };
}

OptionTable random_keys(RandomVectors& random) {
  return {
      Option("random", random.seed, integer(0), "The seed")
          .required("add a seed, such as `random: 1`"),
      Option("columns", random.columns, integer(1, 4096), "How many vectors"),
  };
}

MatrixSource read_matrix_source(const Field& field) {
  if (field.is_list()) return read_rows(field);
  FileObject object;
  NamedArrays arrays;
  GeneratedMatrix generated;
  const OptionTable from_file = matrix_file_keys(object, arrays);
  if (field.is_map()) (from_file + generated_keys(generated)).refuse_other_keys(field);
  if (field.find("generate") || (field.find("size") && !field.find("file"))) {
    generated_keys(generated).read(field);
    return generated;
  }
  from_file.read(field);
  if (arrays != NamedArrays{}) object.arrays = arrays;
  return object;
}

// A bare word that names no file is more likely a misspelt vector.
void refuse_stray_word(const Field& field, Words words) {
  for (const auto& [name, vector] : vector_names) words.push_back(name);
  const std::string forms = "a file, a list of numbers, {random: SEED}, " + alternatives(words);
  const std::string word = field.text(forms);
  std::error_code unknown;
  if (word.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(field.path(), unknown)) {
    throw field.expected(forms, suggestion(word, words));
  }
}

VectorSource read_vector_source(const Field& field, const Words& other_words) {
  if (field.is_list()) return read_numbers_or_rows(field);
  if (field.match(Field::words_of(vector_names))) return field.choice(vector_names);
  FileObject object;
  RandomVectors random;
  if (field.is_map()) {
    (vector_file_keys(object) + random_keys(random)).refuse_other_keys(field);
  } else {
    refuse_stray_word(field, other_words);
  }
  if (field.find("random") || (field.find("columns") && !field.find("file"))) {
    random_keys(random).read(field);
    return random;
  }
  vector_file_keys(object).read(field);
  return object;
}

VectorSource read_stored_vectors(const Field& field) {
  if (FileObject object; field.is_map()) vector_file_keys(object).refuse_other_keys(field);
  VectorSource source = read_vector_source(field, {});
  if (std::holds_alternative<FileObject>(source) || std::holds_alternative<Table>(source)) {
    return source;
  }
  throw field.expected("a file, or a list of rows", "each vector is one column");
}

Value written(const Table& table) {
  Value rows{.kind = Value::Kind::list};
  for (GlobalIndex i = 0; i < table.rows; ++i) {
    Value row{.kind = Value::Kind::list};
    for (GlobalIndex j = 0; j < table.columns; ++j) {
      const Complex64 entry = table.at(i, j);
      row.items.push_back(table.complex ? scalar_value(fmt::format("{}{:+}i", entry.re, entry.im))
                                        : scalar_value(entry.re));
    }
    rows.items.push_back(std::move(row));
  }
  return rows;
}

// Vectors have the first few of a matrix's keys.
Value written(FileObject object) {
  NamedArrays arrays = object.arrays.value_or(NamedArrays{});
  return matrix_file_keys(object, arrays).write();
}

Value written(GeneratedMatrix matrix) { return generated_keys(matrix).write(); }
Value written(RandomVectors random) { return random_keys(random).write(); }
Value written(NamedVector vector) { return choice(vector_names).write(vector); }

template <class Source>
Value written_source(const Source& source) {
  return std::visit([](const auto& form) { return written(form); }, source);
}

Shape matrix_shape() {
  FileObject object;
  NamedArrays arrays;
  GeneratedMatrix generated;
  return either({matrix_file_keys(object, arrays).shape(), list_shape(row_shape()),
                 generated_keys(generated).shape()});
}

Shape stored_vectors_shape() {
  FileObject object;
  return either({vector_file_keys(object).shape(), row_shape(), list_shape(row_shape())});
}

Shape vectors_shape() {
  RandomVectors random;
  return either(
      {choice(vector_names).shape, stored_vectors_form().shape, random_keys(random).shape()});
}

}  // namespace

Form<MatrixSource> matrix_form() {
  return {read_matrix_source, written_source<MatrixSource>, named_shape("matrix", matrix_shape)};
}

Form<VectorSource> vectors_form(Words other_words) {
  return {[words = std::move(other_words)](const Field& field) {
            return read_vector_source(field, words);
          },
          written_source<VectorSource>, named_shape("vectors", vectors_shape)};
}

Form<VectorSource> stored_vectors_form() {
  return {read_stored_vectors, written_source<VectorSource>,
          named_shape("stored_vectors", stored_vectors_shape)};
}

}  // namespace echelon::keys
