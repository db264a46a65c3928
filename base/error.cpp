#include "base/error.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>
#include <system_error>

namespace echelon {
namespace {

struct PackedFields {
  ExitCode code;
  std::optional<std::int64_t> row;
  std::size_t row_position;
};

Error out_of_memory() {
  return machine_error("out of memory\n  use more nodes, or ask for more memory for each rank");
}

// The standard library gives no more than this number when a thread cannot start.
Error refused_by_system(const std::system_error& error) {
  if (error.code() == std::errc::resource_unavailable_try_again) {
    return machine_error(
        "cannot start a thread: {}\n"
        "  raise the limit on memory or on processes (`ulimit -v`, `ulimit -u`)",
        error.what());
  }
  return machine_error("the system failed: {}\n  try again", error.what());
}

}  // namespace

ExitCode exit_code_for(int error_number) {
  switch (error_number) {
    case EACCES:
    case EEXIST:
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOENT:
    case ENOTDIR:
    case EPERM:
    case EROFS:
      return ExitCode::bad_input;
    default:
      return ExitCode::machine;
  }
}

Error Error::at(std::string_view place) const {
  Error placed(code_, fmt::format("{}: {}", place, what()), shared_);
  placed.row_ = row_;
  placed.row_position_ = row_position_ + place.size() + 2;
  return placed;
}

Error Error::advising(std::string_view advice) const {
  const std::string_view message = what();
  Error advised(code_, fmt::format("{}\n  {}", message.substr(0, message.find('\n')), advice),
                shared_);
  advised.row_ = row_;
  advised.row_position_ = row_position_;
  return advised;
}

Error Error::in_row(std::int64_t row) const {
  std::string message = what();
  const std::string old = row_ ? std::to_string(*row_) : "<row>";
  const std::size_t position = row_ ? row_position_ : message.find(old);
  Error named(code_, message.replace(position, old.size(), std::to_string(row)), shared_);
  named.row_ = row;
  named.row_position_ = position;
  return named;
}

std::string Error::packed() const {
  const PackedFields fields{code_, row_, row_position_};
  return std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + what();
}

Error Error::unpacked(std::string_view bytes) {
  PackedFields fields{};
  std::memcpy(&fields, bytes.data(), sizeof fields);
  Error error(fields.code, std::string(bytes.substr(sizeof fields)), true);
  error.row_ = fields.row;
  error.row_position_ = fields.row_position;
  return error;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::length_error&) {
    return out_of_memory();
  } catch (const std::system_error& error) {
    return refused_by_system(error);
  } catch (const std::exception& error) {
    return {ExitCode::bug, fmt::format("a bug in Echelon, please report it: {}", error.what())};
  } catch (...) {
    return {ExitCode::bug, "a bug in Echelon, please report it: unknown exception"};
  }
}

std::string printable(std::string_view text) {
  std::string clean;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are controls too, and some terminals obey them.
    const bool wide_control = byte == 0xc2 && i + 1 < text.size() &&
                              (static_cast<unsigned char>(text[i + 1]) & 0xe0U) == 0x80;
    const bool control = (byte < 0x20 && byte != '\n') || byte == 0x7f;
    clean += control || wide_control ? '?' : text[i];
    if (wide_control) ++i;
  }
  return clean;
}

void print_error(const Error& error) {
  std::fflush(stdout);
  const char* const opening = error.code() == ExitCode::stopped ? "" : "error: ";
  std::fputs(fmt::format("{}{}\n", opening, printable(error.what())).c_str(), stderr);
  std::fflush(stderr);
}

}  // namespace echelon
