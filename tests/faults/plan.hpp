#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

// What a test asks of this library, through variables:
//   ECHELON_FAULT          the faults' names, with commas between
//   ECHELON_FAULT_RANK     the only rank that has them
//   ECHELON_FAULT_PATH     a part of the names of the files that they concern
//   ECHELON_FAULT_NUMBER   an error number, or a page size
//   ECHELON_FAULT_CALL     which one of the calls that could fail does so, from 1; else all do
namespace echelon::faults {

inline std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

inline int number_in(const char* name) {
  const std::string_view text = variable(name);
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

inline bool planned(std::string_view fault) {
  const std::string_view rank = variable("ECHELON_FAULT_RANK");
  return variable("ECHELON_FAULT").find(fault) != std::string_view::npos &&
         std::string_view(program_invocation_short_name) == "echelon" &&
         (rank.empty() || rank == variable("OMPI_COMM_WORLD_RANK") || rank == variable("PMI_RANK"));
}

inline bool concerns(std::string_view path) {
  return path.find(variable("ECHELON_FAULT_PATH")) != std::string_view::npos;
}

inline std::string path_of(int descriptor) {
  std::array<char, 4096> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  const int earlier_error = errno;
  const ssize_t length = ::readlink(link.c_str(), path.data(), path.size());
  errno = earlier_error;
  return {path.data(), length < 0 ? 0 : static_cast<std::size_t>(length)};
}

// So that a test can see that its fault took place.
inline void announce(const char* fault) { std::fprintf(stderr, "injected: %s\n", fault); }

// The function that this library stands in front of.
template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace echelon::faults
