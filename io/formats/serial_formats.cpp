#include "io/formats/binary/numpy.hpp"
#include "io/formats/binary/parsers.hpp"
#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/common/dense.hpp"
#include "io/formats/common/fields.hpp"
#include "io/formats/common/foreign.hpp"
#include "io/formats/text/parsers.hpp"

// Joins the parsers to files and to the other ranks.
namespace echelon {
namespace {

template <class T>
std::vector<Entry<T>> batch_of(const LoadedMatrix& matrix, Offset first) {
  std::vector<Entry<T>> batch;
  const Offset end = std::min<Offset>(first + batch_entries, matrix.entries());
  for (Offset k = first; k < end; ++k) {
    const auto [row, column, stored] = matrix.entry(k);
    T value{};
    if constexpr (is_complex<T>) {
      value = stored;
    } else {
      value = stored.re;
    }
    batch.push_back({row, column, value});
    if (matrix.symmetry == Symmetry::general || row == column) continue;
    batch.push_back({column, row, mirrored(value, matrix.symmetry)});
  }
  return batch;
}

// The other ranks have an empty matrix.
template <class T>
FileContent deal_out(const Communicator& comm, LoadedMatrix loaded) {
  const bool vectors = comm.any(loaded.vectors);
  const GlobalIndex rows = comm.max(loaded.rows);
  Assembler<T> assembler(comm, rows, comm.max(loaded.columns));
  for (Offset first = 0; comm.any(first < loaded.entries()); first += batch_entries) {
    std::vector<Entry<T>> batch;
    comm.agree([&] { batch = batch_of<T>(loaded, first); });
    assembler.add(std::move(batch));
  }
  loaded = {};
  HostMatrix<T> matrix = assembler.finish();
  if (vectors) return AnyVectors(as_vectors(comm, matrix));
  return AnyMatrix(std::move(matrix));
}

LoadedMatrix load_harwell_boeing(const FileObject& source, Wanted wanted, ReadProgress& progress) {
  check_no_path(source, "Harwell-Boeing");
  ByteStream bytes(source.file, &progress);
  return parse_harwell_boeing(bytes, wanted);
}

LoadedMatrix load_petsc(const FileObject& source, Wanted wanted, ReadProgress& progress) {
  std::error_code absent;
  const std::filesystem::path beside = source.file.string() + ".info";
  const std::string info =
      std::filesystem::is_regular_file(beside, absent) ? ByteStream(beside).head() : "";
  return parse_petsc(ByteStream(source.file, &progress).read_up_to(), info, source, wanted);
}

LoadedMatrix load_text_columns(const FileObject& source, Wanted wanted, ReadProgress& progress) {
  ByteStream bytes(source.file, &progress);
  if (wanted == Wanted::matrix) throw bare_columns_as_matrix(bytes.head());
  return parse_text_columns(bytes, source.path);
}

// Also takes a checksum to its end.
NpyArray only_array(ByteSource& bytes) {
  NpyArray array = parse_npy(bytes);
  if (array.item_bytes == 0 || bytes.read_up_to(1).empty()) return array;
  throw bad_input("more follows the array that its header describes\n  save one array in a file");
}

LoadedMatrix load_npy(const FileObject& source, Wanted /*wanted*/, ReadProgress& progress) {
  check_no_path(source, ".npy");
  ByteStream bytes(source.file, &progress);
  return dense_from(only_array(bytes));
}

LoadedMatrix load_npz(const FileObject& source, Wanted wanted, ReadProgress& progress) {
  constexpr std::string_view ending = ".npy";
  NpyArrays arrays;
  Archive archive(source.file, progress);
  while (const std::optional<std::string> member = archive.next()) {
    if (!member->ends_with(ending)) continue;
    try {
      const std::string name = member->substr(0, member->size() - ending.size());
      if (arrays.contains(name)) throw bad_input("it is there twice\n  save the file again");
      arrays[name] = only_array(archive);
    } catch (const Error& error) {
      throw error.at(excerpt(*member));
    }
  }
  if (arrays.empty()) throw bad_input("it is a zip archive without NumPy arrays\n  unpack it");
  return parse_npz(arrays, source.path, wanted);
}

bool is_zip(std::string_view head) { return head.starts_with("PK\3\4"); }

template <auto is_format, auto load>
constexpr FileFormat serial_format(std::string_view name) noexcept {
  return {name, [](const FileSample& sample) { return is_format(sample.head); },
          [](const Communicator& comm, const FileObject& source, Wanted wanted, Log& log) {
            return load_on_root(
                comm, log, [&](ReadProgress& progress) { return load(source, wanted, progress); });
          }};
}

}  // namespace

FileRead load_on_root(const Communicator& comm, Log& log,
                      const std::function<LoadedMatrix(ReadProgress&)>& load) {
  LoadedMatrix loaded;
  comm.agree([&] {
    ReadProgress progress(log);
    if (comm.is_root()) loaded = load(progress);
  });
  if (!loaded.note.empty()) log.note(printable(loaded.note));
  std::string how = loaded.how;
  add_clause(how, mirroring_text(loaded.symmetry));
  const auto deal = comm.any(loaded.complex) ? deal_out<Complex64> : deal_out<double>;
  return {deal(comm, std::move(loaded)), how};
}

const FileFormat harwell_boeing_format =
    serial_format<is_harwell_boeing, load_harwell_boeing>("Harwell-Boeing");
const FileFormat petsc_format = serial_format<is_petsc, load_petsc>("PETSc binary");
const FileFormat npy_format = serial_format<is_npy, load_npy>("NumPy .npy");
const FileFormat npz_format = serial_format<is_zip, load_npz>("SciPy .npz");
const FileFormat text_columns_format =
    serial_format<is_text_columns, load_text_columns>("plain text");

}  // namespace echelon
