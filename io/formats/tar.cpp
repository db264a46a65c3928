#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/common/candidates.hpp"
#include "io/formats/text/matrix_market_parser.hpp"
#include "io/formats/text/parsers.hpp"

// A tar archive of text matrices. The SuiteSparse collection keeps the matrix in NAME/NAME.mtx or
// NAME/NAME.rb, and its right-hand side in NAME/NAME_b.mtx.
namespace echelon {
namespace {

namespace fs = std::filesystem;

bool recognises_tar(const FileSample& sample) {
  constexpr std::size_t mark_offset = 257;
  return sample.head.size() > mark_offset && sample.head.compare(mark_offset, 5, "ustar") == 0 &&
         sample.head.find('\0') < mark_offset;
}

bool is_asked_for(const fs::path& member, const std::string& path, Wanted wanted) {
  if (!path.empty()) {
    return member.lexically_normal() == fs::path(path).relative_path() || member.filename() == path;
  }
  const std::string folder = member.parent_path().filename().string();
  return (member.extension() == ".mtx" || member.extension() == ".rb") &&
         member.stem() == folder + (wanted == Wanted::vectors ? "_b" : "");
}

struct TarFile {
  TarFile(const fs::path& file, ReadProgress& progress)
      : bytes(file, &progress), archive(bytes, Archive::Kind::tar, bytes.stored_bytes()) {}

  ByteStream bytes;
  Archive archive;
};

// Leaves the archive at the start of the member, whose name it returns.
std::string open_member(std::optional<TarFile>& tar, const FileObject& source, Wanted wanted,
                        ReadProgress& progress) {
  std::vector<std::string> names;
  tar.emplace(source.file, progress);
  while (std::optional<std::string> name = tar->archive.next()) {
    if (is_asked_for(*name, source.path, wanted)) return *name;
    if (!fs::path(*name).filename().string().starts_with('.')) names.push_back(std::move(*name));
  }
  if (source.path.empty() && names.size() == 1) {
    return open_member(tar, {source.file, names[0]}, wanted, progress);
  }
  const char* usual = wanted == Wanted::vectors ? "NAME/NAME_b.mtx" : "NAME/NAME.mtx";
  throw bad_input(
      "the archive has no {}\n  its files: {}\n"
      "  choose one with `{{file: FILE, path: PATH}}` in a case, or with `--path PATH`",
      source.path.empty() ? usual : source.path, listed(names));
}

FileRead read_member(const Communicator& comm, Archive* archive, Wanted wanted, Log& log) {
  bool matrix_market = false;
  comm.agree([&] { matrix_market = archive != nullptr && is_matrix_market(archive->head()); });
  if (comm.any(matrix_market)) return read_matrix_market(comm, archive, {}, wanted, log);
  return load_on_root(comm, log, [&](ReadProgress& /*unused*/) {
    if (is_harwell_boeing(archive->head())) return parse_harwell_boeing(*archive, wanted);
    if (wanted != Wanted::matrix && is_text_columns(archive->head()))
      return parse_text_columns(*archive, "");
    throw bad_input("it is neither Matrix Market nor Rutherford-Boeing\n  unpack it with `tar xf`");
  });
}

FileRead read_tar(const Communicator& comm, const FileObject& source, Wanted wanted, Log& log) {
  ReadProgress progress(log);
  std::optional<TarFile> tar;
  std::string name;
  comm.agree([&] {
    if (comm.is_root()) name = listed({open_member(tar, source, wanted, progress)});
  });
  comm.broadcast(name);
  try {
    FileRead member = read_member(comm, tar ? &tar->archive : nullptr, wanted, log);
    comm.agree([&] {
      if (tar) tar->bytes.skip_rest();  // as far as the checksum
    });
    add_clause(name, member.how);
    return {std::move(member.content), name};
  } catch (const Error& error) {
    throw error.at(name);
  }
}

}  // namespace

const FileFormat tar_format{"tar archive", recognises_tar, read_tar};

}  // namespace echelon
