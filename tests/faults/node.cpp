// Faults of a node:
//   refusing_uring  a ring works, but its writes end in EOPNOTSUPP
//   refusing_aio    so do those of libaio
//   no_threads      std::thread cannot start, as under a limit on memory
//   broken_link     the network aborts inside MPI while a file is open, as UCX does
//   broken_helper   it aborts on a thread of its own, while HDF5 reads

#include <mpi.h>
#include <pthread.h>

#include <thread>

#include "tests/faults/plan.hpp"

#if __has_include(<liburing.h>)
#include <liburing.h>
#endif

namespace echelon::faults {
namespace {

bool file_is_open() {
  constexpr int most_descriptors = 256;
  for (int descriptor = 0; descriptor < most_descriptors; ++descriptor) {
    if (concerns(path_of(descriptor))) return true;
  }
  return false;
}

[[noreturn]] void break_link() {
  announce("the link is down");
  std::abort();
}

bool is_in_cxx_library(void* address) {
  Dl_info place{};
  return ::dladdr(address, &place) != 0 &&
         std::string_view(place.dli_fname).find("libstdc++") != std::string_view::npos;
}

}  // namespace
}  // namespace echelon::faults

using namespace echelon::faults;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each library has its own
extern "C" {

#if __has_include(<liburing.h>)
// The kernel answers a flag that it does not know with EOPNOTSUPP.
int io_uring_submit(io_uring* ring) {
  if (planned("refusing_uring")) {
    for (unsigned k = ring->sq.sqe_head; k != ring->sq.sqe_tail; ++k) {
      ring->sq.sqes[k & *ring->sq.kring_mask].rw_flags = 1 << 30;
    }
  }
  return next<decltype(io_uring_submit)>("io_uring_submit")(ring);
}
#endif

int io_submit(void* context, long count, void* requests) {
  if (planned("refusing_aio")) return -EOPNOTSUPP;
  return next<decltype(io_submit)>("io_submit")(context, count, requests);
}

// MPI's own threads start, or the program would not get to speak.
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*work)(void*),
                   void* argument) noexcept {
  if (planned("no_threads") && is_in_cxx_library(__builtin_return_address(0))) return EAGAIN;
  return next<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)>("pthread_create")(
      thread, attributes, work, argument);
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op how,
                  MPI_Comm comm) {
  if (planned("broken_link") && file_is_open()) break_link();
  return next<decltype(MPI_Allreduce)>("MPI_Allreduce")(in, out, count, type, how, comm);
}

// HDF5's identifiers are 64-bit integers.
int H5Dread(long dataset, long type, long to, long from, long how, void* values) {
  if (planned("broken_helper")) std::thread(break_link).join();
  return next<decltype(H5Dread)>("H5Dread")(dataset, type, to, from, how, values);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
