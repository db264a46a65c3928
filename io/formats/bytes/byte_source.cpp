#include "io/formats/bytes/byte_source.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace echelon {
namespace {

constexpr std::int64_t free_expansion = std::int64_t{1} << 27U;
constexpr std::int64_t most_ratio = 256;
constexpr std::size_t head_bytes = 1U << 16U;
constexpr std::size_t buffer_bytes = 1U << 16U;

}  // namespace

std::size_t ByteSource::read(std::span<char> buffer) {
  const std::size_t count = peeked_.copy(buffer.data(), buffer.size());
  peeked_.erase(0, count);
  return count == buffer.size() ? count : count + fetch(buffer.subspan(count));
}

std::string ByteSource::read_up_to(std::size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    const std::size_t had = bytes.size();
    const std::size_t step = std::min<std::size_t>(count - had, buffer_bytes);
    bytes.resize(had + step);
    bytes.resize(had + read({bytes.data() + had, step}));
    if (bytes.size() < had + step) break;
  }
  return bytes;
}

void ByteSource::skip_rest() {
  std::string buffer(buffer_bytes, '\0');
  while (read(buffer) > 0) continue;
}

const std::string& ByteSource::head() {
  peeked_ = read_up_to(head_bytes);
  return peeked_;
}

std::size_t MemoryBytes::fetch(std::span<char> buffer) {
  const std::size_t count = unread_.copy(buffer.data(), buffer.size());
  unread_.remove_prefix(count);
  return count;
}

std::int64_t most_unpacked(std::int64_t stored) { return free_expansion + most_ratio * stored; }

void check_expansion(std::int64_t stored, double unpacked) {
  if (unpacked <= static_cast<double>(most_unpacked(stored))) return;
  throw bad_input(
      "its {} bytes unpack to {:.0f} or more, over the limit of {} MiB plus {} times its size\n"
      "  if that is right, unpack it or save it without compression",
      stored, unpacked, free_expansion >> 20U, most_ratio);
}

}  // namespace echelon
