#include <limits>
#include <numeric>

#include "io/formats/binary/parsers.hpp"
#include "io/formats/bytes/byte_order.hpp"
#include "io/formats/common/candidates.hpp"
#include "io/formats/common/fields.hpp"

// PETSc's binary viewer: big-endian objects, one after another, which record neither the width of
// their integers nor the type of their values.
namespace echelon {
namespace {

constexpr std::int64_t vector_id = 1211214;
constexpr std::int64_t matrix_id = 1211216;
constexpr std::int64_t index_set_id = 1211218;
constexpr std::int64_t bag_id = 1211219;
constexpr std::int64_t dense_mark = -1;

std::int64_t integer_at(std::string_view bytes, std::size_t offset, std::size_t width) {
  return width == 4 ? load_number<std::int32_t>(bytes.data() + offset, std::endian::big)
                    : load_number<std::int64_t>(bytes.data() + offset, std::endian::big);
}

bool starts_with_id(std::string_view bytes, std::size_t width, std::int64_t id) {
  return bytes.size() >= width && integer_at(bytes, 0, width) == id;
}

bool starts_array(std::string_view bytes, std::size_t width) {
  return starts_with_id(bytes, width, vector_id) || starts_with_id(bytes, width, matrix_id);
}

// Where one object's parts lie.
struct Object {
  bool vector = false;
  bool dense = true;
  GlobalIndex rows = 0;
  GlobalIndex columns = 1;
  std::string_view lengths;
  std::string_view indices;
  std::string_view values;
  std::size_t value_bytes = 8;
};

class Scanner {
 public:
  Scanner(std::string_view bytes, std::optional<StoredScalar> scalar)
      : unread_(bytes),
        width_(starts_array(bytes, 4) ? 4 : 8),
        likeliest_size_(scalar ? scalar_bytes(*scalar) : 4) {}

  bool has_next() const { return starts_array(unread_, width_); }
  Object next();
  Indices integers(std::string_view bytes) const;

 private:
  std::string_view take(std::int64_t count, std::size_t size, std::string_view what);
  std::int64_t integer() { return integer_at(take(1, width_, "header number"), 0, width_); }
  Offset read_structure(Object& object);
  std::size_t value_size(Offset count) const;

  std::string_view unread_;
  std::size_t width_;
  std::size_t likeliest_size_;
};

std::string_view Scanner::take(std::int64_t count, std::size_t size, std::string_view what) {
  if (count < 0 || static_cast<std::size_t>(count) > unread_.size() / size) {
    throw bad_input(
        "{} {}s promised, but {} bytes are left\n  is it cut short, or its header wrong?", count,
        what, unread_.size());
  }
  const std::string_view taken = unread_.substr(0, count * size);
  unread_.remove_prefix(taken.size());
  return taken;
}

Indices Scanner::integers(std::string_view bytes) const {
  Indices numbers(bytes.size() / width_);
  for (std::size_t k = 0; k < numbers.size(); ++k)
    numbers[k] = integer_at(bytes, k * width_, width_);
  return numbers;
}

// Returns the number of values.
Offset Scanner::read_structure(Object& object) {
  object.columns = integer();
  const Offset promised = integer();
  object.dense = promised == dense_mark;
  if (object.dense) {
    check_shape(object.rows, object.columns, std::ssize(unread_));
    if (object.rows <= std::ssize(unread_) / object.columns) return object.rows * object.columns;
    throw bad_input("a dense {} x {} matrix is more than the file can hold\n  is it cut short?",
                    object.rows, object.columns);
  }
  object.lengths = take(object.rows, width_, "row length");
  Offset entries = 0;
  for (GlobalIndex row = 0; row < object.rows; ++row) {
    const Offset length = integer_at(object.lengths, row * width_, width_);
    if (length < 0 || length > std::ssize(unread_) - entries) {
      throw bad_input(
          "row {} (counting from 0) has the length {}, which the file cannot hold\n  is it cut "
          "short?",
          row, length);
    }
    entries += length;
  }
  if (entries != promised && promised != std::numeric_limits<std::int32_t>::max()) {
    throw bad_input("{} entries promised, but the row lengths add up to {}\n  write the file again",
                    promised, entries);
  }
  object.indices = take(entries, width_, "column number");
  return entries;
}

// The size with which the values end where the file does, or where another object starts.
std::size_t Scanner::value_size(Offset count) const {
  for (const std::size_t size : std::array<std::size_t, 4>{likeliest_size_, 4, 8, 16}) {
    if (count < 0 || static_cast<std::size_t>(count) > unread_.size() / size) continue;
    const std::string_view rest = unread_.substr(count * size);
    if (rest.empty() || starts_array(rest, width_) || starts_with_id(rest, width_, index_set_id) ||
        starts_with_id(rest, width_, bag_id)) {
      return size;
    }
  }
  throw bad_input(
      "{} values promised, but the {} bytes that are left fit no scalar of 4, 8 or 16 bytes\n"
      "  is it cut short? If it has complex quadruple precision, write it in double",
      count, unread_.size());
}

Object Scanner::next() {
  Object object{.vector = integer() == vector_id};
  object.rows = integer();
  const Offset count = object.vector ? object.rows : read_structure(object);
  object.value_bytes = value_size(count);
  object.values = take(count, object.value_bytes, "value");
  return object;
}

// The arguments of PetscBinaryRead that a .info file for MATLAB may list.
std::optional<StoredScalar> scalar_in_info(std::string_view info, std::size_t value_bytes) {
  std::string text = lower_case(info);
  std::erase(text, ' ');
  const auto has = [&](std::string_view words) { return text.find(words) != text.npos; };
  if (value_bytes == 8 && (has("'complex',true") || has("'precision','float32'"))) {
    return StoredScalar::complex64;
  }
  if (value_bytes == 16 && has("'precision','float128'")) return StoredScalar::float128;
  return std::nullopt;
}

// Values from all over the object, and from the file's first one: a few may fit any type.
std::string sample_of(const Object& object, const Object& first) {
  constexpr std::size_t most_values = 4096;
  std::string sample;
  for (const Object* from : {&object, &first}) {
    const std::size_t size = object.value_bytes;
    if (from->value_bytes != size) continue;
    const std::size_t count = from->values.size() / size;
    const std::size_t taken = std::min(count, most_values);
    for (std::size_t k = 0; k < taken; ++k)
      sample += from->values.substr(k * count / taken * size, size);
  }
  return sample;
}

StoredScalar scalar_of(const Object& object, const Object& first, std::string_view info,
                       std::optional<StoredScalar> stated) {
  const StoredScalar usual = usual_scalar(object.value_bytes);
  if (object.values.empty()) return stated.value_or(StoredScalar::float64);
  if (stated) {
    if (scalar_bytes(*stated) == object.value_bytes) return *stated;
    throw bad_input(
        "its values take {} bytes each, and `scalar: {}` takes {}\n  is it {}, or cut short?",
        object.value_bytes, scalar_name(*stated), scalar_bytes(*stated), scalar_name(usual));
  }
  const auto in_info = scalar_in_info(info, object.value_bytes);
  const auto other = in_info ? in_info : likelier_scalar(sample_of(object, first), usual);
  if (!other) return usual;
  throw bad_input(
      "a PETSc file does not name its scalar type, and {0} {1}, not the usual {2}\n"
      "  say which it is: `{{file: FILE, scalar: {1}}}` or `scalar: {2}` in a case, or `--scalar`",
      in_info ? "its .info file speaks for" : "its values look like", scalar_name(*other),
      scalar_name(usual));
}

// SBAIJ keeps its diagonal blocks whole, so with blocks its file is not quite a triangle.
std::optional<GlobalIndex> upper_block_size(const LoadedMatrix& matrix) {
  constexpr GlobalIndex largest_sum_block = 64;
  for (GlobalIndex size = 1; size <= largest_sum_block && matrix.rows == matrix.columns; ++size) {
    if (matrix.rows % size != 0) continue;
    bool above = false;
    std::size_t k = 0;
    for (; k < matrix.row_of.size() && matrix.row_of[k] / size <= matrix.column_of[k] / size; ++k) {
      above = above || matrix.row_of[k] / size < matrix.column_of[k] / size;
    }
    if (k == matrix.row_of.size() && above) return size;
  }
  return std::nullopt;
}

LoadedMatrix load_object(const Scanner& scanner, const Object& object, StoredScalar scalar) {
  using Storage = LoadedMatrix::Storage;
  LoadedMatrix matrix{.storage = object.dense ? Storage::dense_rows : Storage::coordinates,
                      .rows = object.rows,
                      .columns = object.columns,
                      .complex = has_two_parts(scalar),
                      .vectors = object.vector};
  decode_scalars(object.values, scalar, std::endian::big, matrix.values);
  if (object.dense) return checked(std::move(matrix));
  Indices pointers = scanner.integers(object.lengths);
  pointers.insert(pointers.begin(), 0);
  std::partial_sum(pointers.begin(), pointers.end(), pointers.begin());
  matrix.row_of = expand_pointers(pointers, object.rows, matrix.entries(), 0, "the row lengths");
  matrix.column_of = scanner.integers(object.indices);
  return checked(std::move(matrix));
}

}  // namespace

bool is_petsc(std::string_view head) { return starts_array(head, 4) || starts_array(head, 8); }

LoadedMatrix parse_petsc(std::string_view bytes, std::string_view info, const FileObject& source,
                         Wanted wanted) {
  const std::string& path = source.path;
  constexpr std::size_t most_objects = 100'000;
  Scanner scanner(bytes, source.scalar);
  std::vector<Object> objects;
  Candidates found;
  while (scanner.has_next() && objects.size() < most_objects) {
    const std::string name = fmt::format("/{}", objects.size());
    try {
      objects.push_back(scanner.next());
    } catch (const Error& error) {
      throw error.at(fmt::format("object {}", name));
    }
    (objects.back().vector ? found.vectors : found.matrices).push_back(name);
  }
  // By custom the right-hand side follows the matrix, and an initial guess follows that.
  const bool after_matrix = path.empty() && wanted == Wanted::vectors &&
                            found.matrices.size() == 1 && found.vectors.size() > 1 &&
                            found.vectors[0] == "/1";
  std::string note;
  const std::string chosen = after_matrix ? "/1" : found.choose(path, wanted, note);
  const Object& object = objects[std::stoul(chosen.substr(1))];
  const StoredScalar scalar = scalar_of(object, objects.front(), info, source.scalar);
  LoadedMatrix matrix = load_object(scanner, object, scalar);
  matrix.how =
      fmt::format("{}, {}{}", chosen, scalar_name(scalar), source.scalar ? "" : " (assumed)");
  if (!source.scalar) {
    matrix.note = fmt::format(
        "a PETSc file does not name its scalar type; by its size this is read as {}, and `scalar` "
        "can say otherwise",
        scalar_name(scalar));
  }
  if (after_matrix) {
    add_clause(matrix.note, "of the file's vectors, the first, /1, is read; `path` chooses another",
               "; ");
  }
  if (const GlobalIndex size = upper_block_size(matrix).value_or(1); size > 1 && !source.symmetry) {
    add_clause(
        matrix.note,
        fmt::format("the matrix is upper triangular in blocks of {}, and is used as it stands; "
                    "if it was saved from SBAIJ, add `symmetry: symmetric`",
                    size),
        "; ");
  }
  return matrix;
}

}  // namespace echelon
