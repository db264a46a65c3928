#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/bytes/read_progress.hpp"
#include "io/formats/common/dense.hpp"
#include "io/formats/common/format.hpp"
#include "io/formats/text/matrix_market_parser.hpp"

namespace echelon {
namespace {

bool recognises_matrix_market(const FileSample& sample) { return is_matrix_market(sample.head); }

// Rank 0 parses, and keeps only its share of each batch.
template <class T>
FileContent read_entries(const Communicator& comm, std::optional<MatrixMarketParser>& parser,
                         const MatrixMarketHeader& header, Wanted wanted) {
  Assembler<T> assembler(comm, header.rows, header.columns);
  while (comm.any(parser && !parser->finished())) {
    std::vector<Entry<T>> batch;
    comm.agree([&] {
      if (parser) batch = parser->next_batch<T>(batch_entries);
    });
    assembler.add(std::move(batch));
  }
  HostMatrix<T> matrix = assembler.finish();
  const bool one_vector = header.vector || (header.array && header.columns == 1);
  if (one_vector && wanted != Wanted::matrix) return AnyVectors(as_vectors(comm, matrix));
  return AnyMatrix(std::move(matrix));
}

FileRead read_matrix_market_file(const Communicator& comm, const FileObject& source, Wanted wanted,
                                 Log& log) {
  ReadProgress progress(log);
  std::optional<ByteStream> bytes;
  comm.agree([&] {
    if (comm.is_root()) bytes.emplace(source.file, &progress);
  });
  return read_matrix_market(comm, bytes ? &*bytes : nullptr, source, wanted, log);
}

}  // namespace

FileRead read_matrix_market(const Communicator& comm, ByteSource* bytes, const FileObject& source,
                            Wanted wanted, Log& log) {
  std::optional<MatrixMarketParser> parser;
  MatrixMarketHeader header;
  comm.agree([&] {
    if (bytes != nullptr) header = parser.emplace(*bytes).header();
  });
  comm.broadcast(header);
  const bool names_part = !source.path.empty() && source.path != "/";
  if (header.amgx.has_tail() && (wanted == Wanted::vectors || names_part)) {
    return load_on_root(comm, log, [&](ReadProgress& /*unused*/) {
      return parser ? parser->read_amgx_vector(source.path) : LoadedMatrix{};
    });
  }
  comm.agree([&] { check_no_path(source, "Matrix Market"); });
  std::string how = header.amgx.present ? "with AmgX's options" : "";
  add_clause(how, mirroring_text(header.symmetry));
  const bool complex = header.field == MatrixMarketHeader::Field::complex;
  return {(complex ? read_entries<Complex64> : read_entries<double>)(comm, parser, header, wanted),
          how};
}

const FileFormat matrix_market_format{"Matrix Market", recognises_matrix_market,
                                      read_matrix_market_file};

}  // namespace echelon
