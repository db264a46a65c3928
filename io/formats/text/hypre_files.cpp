#include <set>

#include "base/text.hpp"
#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/text/hypre.hpp"
#include "options/yaml/numbers.hpp"

// Finds the parts of a hypre dump beside the one that the user names.
namespace echelon {
namespace {

// As in IJ.out.A.00003.bin.gz, whose stem is `IJ.out.A.` and whose ending is `.bin.gz`.
struct PartName {
  std::string stem;
  std::int64_t number = 0;
  std::string ending;
};

std::optional<PartName> split_part_name(const std::filesystem::path& file) {
  constexpr std::size_t least_digits = 5;
  const std::string name = file.filename().string();
  for (std::size_t end = name.size(); end > 0;) {
    const std::size_t dot = name.rfind('.', end - 1);
    if (dot == name.npos) break;
    const std::string word = name.substr(dot + 1, end - dot - 1);
    const bool padded =
        word.size() == least_digits || (word.size() > least_digits && word[0] != '0');
    if (const auto number = parse_integer(word);
        number && padded && std::ranges::all_of(word, is_digit)) {
      return PartName{name.substr(0, dot + 1), *number, name.substr(end)};
    }
    end = dot;
  }
  return std::nullopt;
}

std::vector<std::filesystem::path> part_files(const std::filesystem::path& named) {
  const std::optional<PartName> name = split_part_name(named);
  if (!name) return {named};
  const std::filesystem::path folder = named.has_parent_path() ? named.parent_path() : ".";
  std::set<std::int64_t> numbers{name->number};
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    const std::optional<PartName> other = split_part_name(entry->path());
    if (other && other->stem == name->stem && other->ending == name->ending)
      numbers.insert(other->number);
  }
  if (failure) {
    throw bad_input("cannot look for its other parts: {}\n  check the folder's permissions",
                    failure.message());
  }
  std::vector<std::filesystem::path> files;
  for (const std::int64_t number : numbers) {
    const std::string due = fmt::format("{}{:05}{}", name->stem, files.size(), name->ending);
    if (number != std::ssize(files))
      throw bad_input("the part {} is missing\n  put all parts in one folder", due);
    files.push_back(folder / due);
  }
  return files;
}

bool recognises_hypre(const FileSample& sample) {
  return is_hypre(sample.head, split_part_name(sample.file).has_value());
}

FileRead read_hypre(const Communicator& comm, const FileObject& source, Wanted /*wanted*/,
                    Log& log) {
  return load_on_root(comm, log, [&](ReadProgress& progress) {
    check_no_path(source, "hypre IJ");
    const std::vector<std::filesystem::path> files = part_files(source.file);
    HypreParts parts(source.scalar);
    for (std::size_t k = 0; k < files.size(); ++k) {
      try {
        ByteStream bytes(files[k], files.size() == 1 ? &progress : nullptr);
        parts.add(bytes);
      } catch (const Error& error) {
        if (files.size() == 1) throw;
        throw error.at(fmt::format("the part {}", files[k].filename().string()));
      }
      progress.show(static_cast<std::int64_t>(k) + 1, std::ssize(files));
    }
    return parts.finish();
  });
}

}  // namespace

const FileFormat hypre_format{"hypre IJ", recognises_hypre, read_hypre};

}  // namespace echelon
