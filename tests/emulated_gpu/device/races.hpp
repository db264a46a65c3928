#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Finds accesses to device memory that nothing orders, whether or not they went wrong this time.
// Each word remembers its last reader and its last writer.
namespace echelon::emulated {

// Work is numbered in the order it was enqueued. A clock holds, for each stream, the last number
// that is known to be finished.
using WorkNumber = std::uint32_t;
constexpr int stream_limit = 32;
using Clock = std::array<WorkNumber, stream_limit>;

WorkNumber number_work(int stream, const char* name);
// Later accesses are made by this work, which follows all that its clock covers.
void begin_work(WorkNumber number, const Clock& clock);

void mark_allocated(const void* address, std::size_t bytes);
void mark_freed(const void* address, std::size_t bytes);

enum class Access { read, write, atomic_read, atomic_write };
// The range must lie in device memory.
void check_access(const void* address, std::size_t bytes, Access access);

// Within a kernel, time is cut into spans: a block's by its barriers, a warp's by its own, and a
// thread's by those and by its fences.
using Span = std::uint32_t;
constexpr Span no_span = 0;

struct ThreadHistory {
  unsigned block = 0;
  unsigned thread = 0;
  Span block_span = no_span;
  Span warp_span = no_span;
  Span span = no_span;         // set by begin_thread_span
  std::uint32_t acquired = 0;  // the time of the last fence that it knows of
};

// The thread that is making accesses; null outside kernels.
extern ThreadHistory* running_history;

void begin_kernel();
Span span_after(Span previous);
void begin_thread_span(ThreadHistory& history);
void note_fence(ThreadHistory& history);

}  // namespace echelon::emulated
