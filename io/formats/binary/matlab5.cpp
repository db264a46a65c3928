#include <map>

#include "base/library.hpp"
#include "io/files/damage_guard.hpp"
#include "io/formats/binary/parsers.hpp"
#include "io/formats/bytes/byte_order.hpp"
#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/common/candidates.hpp"

#ifdef ECHELON_MATIO
#include <matio.h>
#endif

// MATLAB's v5, v6 and v7 files, through matio.
namespace echelon {
namespace {

constexpr std::string_view matio_advice =
    "install matio (apt: libmatio-dev, dnf: matio-devel) and build again, or save with '-v7.3'";

#ifdef ECHELON_MATIO

// Loaded on first use and with its symbols kept to itself, so that the serial HDF5 behind it never
// meets ours.
struct MatioFunctions {
  std::filesystem::path file = ECHELON_MATIO;
  Library library{{.name = "matio",
                   .file = file.filename(),
                   .variable = "ECHELON_MATIO_PATH",
                   .install = std::string(matio_advice),
                   .build_folder = file.parent_path()}};
#define ECHELON_LOADED(name) decltype(&::name) name = library.function<decltype(::name)>(#name)
  ECHELON_LOADED(Mat_LogInitFunc);
  ECHELON_LOADED(Mat_Open);
  ECHELON_LOADED(Mat_Close);
  ECHELON_LOADED(Mat_VarReadNext);
  ECHELON_LOADED(Mat_VarFree);
  ECHELON_LOADED(Mat_VarGetNumberOfFields);
  ECHELON_LOADED(Mat_VarGetStructFieldnames);
  ECHELON_LOADED(Mat_VarGetStructFieldByIndex);
#undef ECHELON_LOADED
};

using Variable = std::unique_ptr<matvar_t, void (*)(matvar_t*)>;

// Every matrix of the file, those in scalar structs too.
struct Contents {
  std::vector<Variable> variables;
  std::map<std::string, std::pair<const matvar_t*, MatlabPlace>> arrays;
  Candidates found{.hint = "save a numeric or sparse variable"};

  void add(const MatioFunctions& api, matvar_t* variable, const std::string& path,
           const MatlabPlace& place) {
    if (variable == nullptr || variable->rank != 2 || variable->dims == nullptr) return;
    const matio_classes kind = variable->class_type;
    if (kind == MAT_C_STRUCT && variable->dims[0] == 1 && variable->dims[1] == 1) {
      char* const* names = api.Mat_VarGetStructFieldnames(variable);
      for (unsigned k = 0; names != nullptr && k < api.Mat_VarGetNumberOfFields(variable); ++k) {
        if (names[k] == nullptr) continue;
        MatlabPlace inner = place;
        inner.push_back(k);
        add(api, api.Mat_VarGetStructFieldByIndex(variable, k, 0), path + "/" + names[k], inner);
      }
    }
    if (kind < MAT_C_SPARSE || kind > MAT_C_UINT64) return;
    if (variable->dims[0] == 0 || variable->dims[1] == 0) return;
    arrays[path] = {variable, place};
    (kind == MAT_C_SPARSE ? found.matrices : found.vectors).push_back(path);
  }
};

template <class Stored>
double number(const void* data, std::size_t k) {
  return static_cast<double>(load_number<Stored>(
      static_cast<const char*>(data) + k * sizeof(Stored), std::endian::native));
}

auto reader_of(matio_types type) {
  switch (type) {
    case MAT_T_DOUBLE:
      return number<double>;
    case MAT_T_SINGLE:
      return number<float>;
    case MAT_T_INT8:
      return number<std::int8_t>;
    case MAT_T_UINT8:
      return number<std::uint8_t>;
    case MAT_T_INT16:
      return number<std::int16_t>;
    case MAT_T_UINT16:
      return number<std::uint16_t>;
    case MAT_T_INT32:
      return number<std::int32_t>;
    case MAT_T_UINT32:
      return number<std::uint32_t>;
    case MAT_T_INT64:
      return number<std::int64_t>;
    case MAT_T_UINT64:
      return number<std::uint64_t>;
    default:
      throw bad_input("its numbers have an unknown type\n  save it as double");
  }
}

[[noreturn]] void unreadable() {
  throw bad_input("matio cannot read all of it\n  save it again, or save with '-v7.3'");
}

std::vector<double> values_of(const matvar_t& variable, const void* data, std::size_t count) {
  if (count == 0) return {};
  if (data == nullptr) unreadable();
  std::vector<const void*> parts{data};
  if (variable.isComplex != 0) {
    const auto* split = static_cast<const mat_complex_split_t*>(data);
    parts = {split->Re, split->Im};
  }
  if (parts.front() == nullptr || parts.back() == nullptr) unreadable();
  const auto read = reader_of(variable.data_type);
  std::vector<double> values;
  values.reserve(count * parts.size());
  for (std::size_t k = 0; k < count; ++k) {
    for (const void* part : parts) values.push_back(read(part, k));
  }
  return values;
}

void replace_imaginary_parts(LoadedMatrix& matrix, const MatlabNumbers& parts) {
  const auto count = static_cast<std::size_t>(matrix.entries());
  if (!matrix.complex || parts.count < count) unreadable();
  const auto read = reader_of(static_cast<matio_types>(parts.type));
  for (std::size_t k = 0; k < count; ++k) matrix.values[2 * k + 1] = read(parts.bytes.data(), k);
}

// `imaginary` is null unless matio gets that part wrong.
LoadedMatrix load_variable(const matvar_t& variable, const MatlabNumbers* imaginary) {
  LoadedMatrix matrix{.rows = static_cast<GlobalIndex>(variable.dims[0]),
                      .columns = static_cast<GlobalIndex>(variable.dims[1]),
                      .complex = variable.isComplex != 0};
  if (variable.class_type != MAT_C_SPARSE) {
    matrix.storage = LoadedMatrix::Storage::dense_columns;
    matrix.vectors = true;
    matrix.values = values_of(variable, variable.data, variable.dims[0] * variable.dims[1]);
    return checked(std::move(matrix));
  }
  const auto* sparse = static_cast<const mat_sparse_t*>(variable.data);
  if (sparse == nullptr || sparse->jc == nullptr || sparse->njc < 1) unreadable();
  // The arrays may have room for more entries than are used.
  const Indices pointers(sparse->jc, sparse->jc + sparse->njc);
  const Offset entries = pointers.back();
  if (entries < 0 || entries > sparse->nir || entries > sparse->ndata) {
    throw bad_input("{} entries promised, but {} rows and {} values found\n  save it again",
                    entries, sparse->nir, sparse->ndata);
  }
  if (entries > 0 && sparse->ir == nullptr) unreadable();
  matrix.column_of = expand_pointers(pointers, matrix.columns, entries, 0, "`jc`");
  matrix.row_of.assign(sparse->ir, sparse->ir + entries);
  matrix.values = values_of(variable, sparse->data, entries);
  if (imaginary != nullptr) replace_imaginary_parts(matrix, *imaginary);
  return checked(std::move(matrix));
}

LoadedMatrix load_matlab5(const FileObject& source, Wanted wanted, ReadProgress& progress) {
  static const MatioFunctions api;
  ByteStream bytes(source.file, &progress);
  const ImaginaryParts imaginary_parts = check_matlab5(bytes);

  const DamageGuard guard(source.file, "matio");
  api.Mat_LogInitFunc("echelon", [](int /*level*/, char* /*message*/) {});
  const std::unique_ptr<mat_t, int (*)(mat_t*)> file(
      api.Mat_Open(source.file.c_str(), MAT_ACC_RDONLY), api.Mat_Close);
  if (!file) throw bad_input("matio cannot open it\n  if it is compressed, unpack it");
  Contents contents;
  for (const StallLimit limit(bytes.most_bytes());
       matvar_t* next = api.Mat_VarReadNext(file.get());) {
    contents.variables.emplace_back(next, api.Mat_VarFree);
    if (next->name != nullptr && *next->name != 0)
      contents.add(api, next, std::string("/") + next->name, {contents.variables.size() - 1});
  }
  std::string note;
  const std::string path = contents.found.choose(source.path, wanted, note);
  try {
    const auto& [variable, place] = contents.arrays.at(path);
    const auto kept = imaginary_parts.find(place);
    LoadedMatrix matrix =
        load_variable(*variable, kept == imaginary_parts.end() ? nullptr : &kept->second);
    matrix.note = note;
    matrix.how = listed({path});
    return matrix;
  } catch (const Error& error) {
    throw error.at(listed({path}));
  }
}

#else

LoadedMatrix load_matlab5(const FileObject& /*source*/, Wanted /*wanted*/,
                          ReadProgress& /*progress*/) {
  throw machine_error(
      "it is a MATLAB v5 to v7 file, and this Echelon was built without matio\n  {}", matio_advice);
}

#endif

bool recognises_matlab5(const FileSample& sample) { return is_matlab5(sample.head); }

FileRead read_matlab5(const Communicator& comm, const FileObject& source, Wanted wanted, Log& log) {
  return load_on_root(
      comm, log, [&](ReadProgress& progress) { return load_matlab5(source, wanted, progress); });
}

}  // namespace

const FileFormat matlab5_format{"MATLAB .mat", recognises_matlab5, read_matlab5};

}  // namespace echelon
