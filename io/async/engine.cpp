#include "io/async/engine.hpp"

#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace echelon {
namespace {

std::unique_ptr<WriteEngine> make_engine(EngineKind kind) {
  if (kind == EngineKind::io_uring) return make_uring_engine();
  return kind == EngineKind::aio ? make_aio_engine() : make_thread_engine();
}

// The first that works, from this one on. `passed_over` is why none before it is taken.
ChosenEngine first_engine_from(EngineKind first, std::string passed_over) {
  for (const EngineKind candidate : {EngineKind::io_uring, EngineKind::aio}) {
    if (candidate < first) continue;
    try {
      return {make_engine(candidate), candidate, passed_over};
    } catch (const Error& error) {
      passed_over += fmt::format("{}{}", passed_over.empty() ? "" : "; ", error.what());
    }
  }
  return {make_engine(EngineKind::threads), EngineKind::threads, passed_over};
}

// No other engine would fare better after these.
bool is_fault_of_disk(int error_number) {
  return error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG ||
         error_number == EIO || error_number == ESTALE || error_number == EROFS;
}

}  // namespace

#ifndef ECHELON_HAS_LIBURING
std::unique_ptr<WriteEngine> make_uring_engine() {
  throw machine_error(
      "this build lacks io_uring (apt: liburing-dev, dnf: liburing-devel, pacman and conda: "
      "liburing)");
}
#endif

#ifndef ECHELON_HAS_LIBAIO
std::unique_ptr<WriteEngine> make_aio_engine() {
  throw machine_error(
      "this build lacks aio (apt: libaio-dev, dnf: libaio-devel, pacman and conda: libaio)");
}
#endif

ChosenEngine open_engine(EngineKind kind) {
  if (kind == EngineKind::automatic) return first_engine_from(EngineKind::io_uring, "");
  try {
    return {make_engine(kind), kind, ""};
  } catch (const Error& error) {
    throw machine_error("{}\n  set `checkpoint.engine` to auto or threads", error.what());
  }
}

bool EngineChain::give_way(int error_number) {
  if (current_.kind == EngineKind::threads || is_fault_of_disk(error_number)) return false;
  current_ = first_engine_from(
      current_.kind == EngineKind::io_uring ? EngineKind::aio : EngineKind::threads,
      fmt::format("writes through {} are refused: {}", name_in(engine_names, current_.kind),
                  std::generic_category().message(error_number)));
  return true;
}

}  // namespace echelon
