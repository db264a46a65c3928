#include "io/files/shared_file.hpp"

namespace echelon {

SharedFile::SharedFile(const Communicator& comm, const std::filesystem::path& file,
                       std::string_view prefix)
    : comm_(comm) {
  const Writers writers = comm.size() > 1 ? Writers::several : Writers::one;
  std::string temporary;
  comm.agree([&] {
    if (!comm.is_root()) return;
    local_ = std::make_unique<PartialFile>(file, writers, prefix);
    temporary = local_->temporary().string();
  });
  comm.broadcast(temporary);
  comm.agree([&] {
    if (!comm.is_root()) local_ = std::make_unique<PartialFile>(file, temporary, writers);
  });
}

void SharedFile::append(std::string_view text) {
  const std::int64_t offset = appended_ + comm_.sum_before(std::ssize(text));
  appended_ += comm_.sum(std::ssize(text));
  comm_.agree([&] { local_->write_at(offset, std::as_bytes(std::span(text))); });
}

void SharedFile::commit() {
  comm_.agree([&] { local_->sync_and_close(); });
  comm_.agree([&] {
    if (comm_.is_root()) local_->publish();
  });
}

void check_writable(const Communicator& comm, const std::filesystem::path& file) {
  const SharedFile trial(comm, file);
}

}  // namespace echelon
