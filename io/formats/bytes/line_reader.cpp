#include "io/formats/bytes/line_reader.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace echelon {
namespace {

constexpr std::size_t refill_bytes = std::size_t{1} << 18U;
constexpr std::size_t longest_line = std::size_t{1} << 20U;

// Text copied from a web page or a document has them.
void blank_no_break_spaces(std::span<char> text) {
  const std::string_view view(text.data(), text.size());
  for (std::size_t at = 0; (at = view.find("\xc2\xa0", at)) != std::string_view::npos;) {
    text[at++] = ' ';
    text[at++] = ' ';
  }
}

bool is_utf16(std::string_view head) {
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
}

}  // namespace

LineReader::LineReader(ByteSource& source)
    : converted_(is_utf16(source.head()) ? std::make_unique<FromUtf16>(source) : nullptr),
      stream_(converted_ ? *converted_ : source),
      buffer_(std::min<std::size_t>(longest_line + refill_bytes, stream_.most_bytes() + 2)) {
  refill();
  if (unread_.starts_with("\xef\xbb\xbf")) unread_.remove_prefix(3);
  const std::size_t first_end = unread_.find_first_of("\r\n");
  const std::size_t after = unread_.find_first_not_of('\r', first_end);
  if (after != std::string_view::npos && unread_[after] != '\n') line_end_ = '\r';
}

std::optional<std::string_view> LineReader::next() {
  std::size_t end = unread_.find(line_end_);
  while (end == std::string_view::npos && refill()) end = unread_.find(line_end_);
  if (unread_.empty()) return std::nullopt;
  const std::string_view line = unread_.substr(0, end);
  unread_.remove_prefix(end == std::string_view::npos ? line.size() : end + 1);
  line_ended_ = end != std::string_view::npos;
  ++line_number_;
  return line;
}

bool LineReader::refill() {
  const std::size_t kept = unread_.size();
  if (kept > longest_line) {
    throw bad_input("line {} is over {} bytes long\n  put each entry on a line of its own",
                    line_number_ + 1, longest_line);
  }
  if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
  const std::span<char> room(buffer_.data() + kept, std::min(refill_bytes, buffer_.size() - kept));
  const std::size_t count = stream_.read(room);
  bytes_read_ += static_cast<std::int64_t>(count);
  unread_ = {buffer_.data(), kept + count};
  blank_no_break_spaces({buffer_.data(), unread_.size()});
  return count > 0;
}

std::vector<std::string> first_lines(std::string_view head, std::size_t count) {
  MemoryBytes bytes(head);
  LineReader reader(bytes);
  std::vector<std::string> lines;
  for (auto line = reader.next(); line && lines.size() < count; line = reader.next()) {
    lines.emplace_back(*line);
  }
  return lines;
}

}  // namespace echelon
