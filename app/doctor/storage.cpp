#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <memory>

#include "app/doctor/examinations.hpp"
#include "comm/mpi_facts.hpp"
#include "io/async/durable_write.hpp"
#include "io/files/file_lock.hpp"
#include "io/files/whole_file.hpp"
#include "io/hdf5/library_facts.hpp"

namespace echelon::doctor {
namespace {

// Whole pages, so that the write may bypass the page cache as a checkpoint's does.
struct alignas(4096) TrialPages {
  std::array<char, std::size_t{256} << 10U> bytes;
};

// The file is never published, so it disappears again.
void try_write(EngineKind kind, const std::filesystem::path& directory) {
  const ChosenEngine chosen = open_engine(kind);
  if (std::error_code unknown; !std::filesystem::is_directory(directory, unknown)) {
    throw machine_error("{}: there is no such folder", directory.string());
  }
  const auto pages = std::make_unique<TrialPages>();
  std::ranges::generate(pages->bytes, [i = 0]() mutable { return static_cast<char>(i++ % 127); });
  PartialFile file(directory / "trial");
  file.reserve(std::ssize(pages->bytes));
  const std::array writes{Write{0, std::as_bytes(std::span(pages->bytes))}};
  if (const int error = write_durably(*chosen.engine, file.temporary(), writes)) file.fail(error);

  std::vector<char> found(pages->bytes.size());
  std::ifstream(file.temporary(), std::ios::binary).read(found.data(), std::ssize(found));
  if (!std::ranges::equal(found, pages->bytes)) {
    throw machine_error("{}: what was written reads back differently", directory.string());
  }
}

// Rank 0 holds a lock, which every other rank that sees the file should find taken.
void examine_locks(const Communicator& comm, const Descriptor& file, const std::string& folder,
                   Findings& findings) {
  const auto comes_out = [&](LockOutcome wanted) {
    return lock_file(file, std::chrono::milliseconds(0)) == wanted;
  };
  const bool has_locks = comm.all(!comm.is_root() || comes_out(LockOutcome::held));
  const bool holds =
      has_locks && (comm.is_root() || !file.is_open() || comes_out(LockOutcome::busy));
  findings.parts["async_io"]["locks"] = comm.all(holds);
  if (holds) return;
  findings.complaints.push_back(
      {fmt::format("{}: {}, so a second job is not turned away", folder,
                   has_locks ? "a lock of rank 0's does not hold here" : "there are no locks"),
       "give each job its own --output-dir, or ask for a mount with locks (Lustre: `flock`; NFS: "
       "neither `nolock` nor `local_lock`)"});
}

}  // namespace

void examine_hdf5(Findings& findings) {
  const hdf5::LibraryFacts facts = hdf5::library_facts();
  Json& part = findings.present("hdf5");
  part["version"] = facts.version;
  if (const auto files = loaded_libraries("libhdf5"); !files.empty()) {
    part["path"] = files.front().string();
  }
  part["built_with"] = facts.built_version;
  part["gzip"] = facts.reads_gzip;
  if (facts.reads_gzip) return;
  findings.complaints.push_back(
      {"this HDF5 cannot read datasets that are compressed with gzip",
       "build Echelon with one that has zlib (apt: libhdf5-openmpi-dev, dnf: hdf5-openmpi-devel, "
       "pacman: hdf5-openmpi, conda: hdf5=*=mpi_openmpi_*)"});
}

void examine_async_io(const std::filesystem::path& directory, Findings& findings) {
  Json& part = findings.present("async_io");
  std::error_code unknown;
  part["directory"] = std::filesystem::weakly_canonical(directory, unknown).string();
  std::string last_failure;
  for (const auto& [name, kind] : engine_names) {
    if (kind == EngineKind::automatic) continue;
    Json engine = {{"available", true}};
    try {
      try_write(kind, directory);
      if (!part.contains("engine")) part["engine"] = name;
    } catch (const Error& error) {
      last_failure = first_line(error);
      engine = {{"available", false}, {"hint", last_failure}};
    }
    part["engines"][std::string(name)] = engine;
  }
  if (part.contains("engine")) return;
  findings.absent("async_io",
                  machine_error("{}\n  give --directory the folder that will hold the checkpoints; "
                                "it must exist, have room, and let you write",
                                last_failure),
                  true);
}

void examine_sharing(const Communicator& comm, const std::filesystem::path& directory,
                     Findings& findings) {
  // Where rank 0 cannot write, examine_async_io has said so.
  if (comm.any(comm.is_root() && !findings.parts["async_io"].contains("engine"))) return;
  std::optional<PartialFile> made;
  std::string name;
  comm.agree([&] {
    if (comm.is_root()) name = made.emplace(directory / "trial").temporary().string();
  });
  comm.broadcast(name);
  const Descriptor file(name, O_RDWR);
  const std::string cause = std::generic_category().message(errno);
  const std::string folder = std::filesystem::path(name).parent_path().string();
  findings.parts["async_io"]["shared"] = comm.all(file.is_open());
  if (!file.is_open()) {
    findings.complaints.push_back(
        {fmt::format("{}: a file that rank 0 made is not seen here: {}", folder, cause),
         "put outputs and checkpoints on a file system that all nodes share"});
  }
  examine_locks(comm, file, folder, findings);
}

}  // namespace echelon::doctor
