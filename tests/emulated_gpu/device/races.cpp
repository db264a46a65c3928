#include "tests/emulated_gpu/device/races.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/memory.hpp"

namespace echelon::emulated {

ThreadHistory* running_history = nullptr;

namespace {

constexpr std::size_t word_bytes = 4;
constexpr WorkNumber unallocated = 0;
constexpr WorkNumber untouched = 1;
constexpr std::uint32_t never = std::numeric_limits<std::uint32_t>::max();
constexpr Span atomic_bit = 1U << 31U;

struct Stamp {
  WorkNumber work;
  Span span;  // with atomic_bit, for an atomic access
};

struct Word {
  Stamp written;
  Stamp read;
};

struct SpanRecord {
  Span previous = no_span;
  std::uint32_t released = never;
  // The rest is for a thread's span.
  unsigned block = 0;
  unsigned thread = 0;
  Span block_span = no_span;
  Span warp_span = no_span;
};

struct Detector {
  const std::byte* base = nullptr;
  Word* words = nullptr;
  std::vector<std::uint8_t> stream_of;  // by work number
  std::vector<const char*> name_of;
  WorkNumber work = untouched;
  Clock clock{};
  std::vector<SpanRecord> spans;
  std::uint32_t time = 0;
} detector;

void start_detector() {
  if (detector.words != nullptr) return;
  detector.base = device_base();
  detector.words =
      reinterpret_cast<Word*>(reserve_pages(address_space_bytes / word_bytes * sizeof(Word)));
  detector.stream_of.resize(untouched + 1);
  detector.name_of.resize(untouched + 1);
}

std::span<Word> words_of(const void* address, std::size_t bytes) {
  const auto offset =
      static_cast<std::size_t>(static_cast<const std::byte*>(address) - detector.base);
  return {detector.words + offset / word_bytes,
          detector.words + (offset + bytes + word_bytes - 1) / word_bytes};
}

// The writer's fence and the reader's are paired by time alone, not by the word between them.
void check_within_kernel(Span earlier_span) {
  const ThreadHistory& me = *running_history;
  const SpanRecord& earlier = detector.spans[earlier_span];
  const bool same_block = earlier.block == me.block;
  const bool same_warp = same_block && earlier.thread / 32 == me.thread / 32;
  if (same_block && (earlier.thread == me.thread || earlier.block_span != me.block_span)) return;
  if (same_warp && earlier.warp_span != me.warp_span) return;
  const std::uint32_t released =
      std::min({earlier.released, detector.spans[earlier.warp_span].released,
                detector.spans[earlier.block_span].released});
  if (released < me.acquired) return;

  const char* lack = same_block ? "barrier" : "fence or atomic access";
  fault("missing {}: thread {} of block {} races with thread {} of block {} in {}", lack, me.thread,
        me.block, earlier.thread, earlier.block, detector.name_of[detector.work]);
}

[[noreturn]] void report_streams(WorkNumber one, WorkNumber other) {
  fault("missing stream wait: nothing orders these two uses of the same memory\n  {}\n  {}",
        detector.name_of[std::min(one, other)], detector.name_of[std::max(one, other)]);
}

[[gnu::always_inline]] inline void check_order(Stamp earlier, Stamp now) {
  if (earlier.work == now.work) {
    if (earlier.span != now.span && (earlier.span & now.span & atomic_bit) == 0) {
      check_within_kernel(earlier.span & ~atomic_bit);
    }
  } else if (earlier.work > untouched &&
             detector.clock[detector.stream_of[earlier.work]] < earlier.work) {
    report_streams(earlier.work, now.work);
  }
}

void release_from(Span span) {
  for (; span != no_span && detector.spans[span].released == never;
       span = detector.spans[span].previous) {
    detector.spans[span].released = detector.time;
  }
}

}  // namespace

WorkNumber number_work(int stream, const char* name) {
  start_detector();
  detector.stream_of.push_back(static_cast<std::uint8_t>(stream));
  detector.name_of.push_back(name);
  return static_cast<WorkNumber>(detector.name_of.size() - 1);
}

void begin_work(WorkNumber number, const Clock& clock) {
  detector.work = number;
  detector.clock = clock;
}

void mark_allocated(const void* address, std::size_t bytes) {
  start_detector();
  std::ranges::fill(words_of(address, bytes), Word{{untouched, no_span}, {untouched, no_span}});
}

void mark_freed(const void* address, std::size_t bytes) {
  std::ranges::fill(words_of(address, bytes), Word{});
}

void check_access(const void* address, std::size_t bytes, Access access) {
  const bool writes = access == Access::write || access == Access::atomic_write;
  const bool atomic = access == Access::atomic_read || access == Access::atomic_write;
  const Span span = running_history == nullptr ? no_span : running_history->span;
  const Stamp now{detector.work, atomic ? span | atomic_bit : span};
  for (Word& word : words_of(address, bytes)) {
    if (word.written.work == unallocated) {
      fault("{} outside every live allocation, in {}", writes ? "write" : "read",
            detector.name_of[detector.work]);
    }
    if (writes && bytes < word_bytes) return;  // its neighbours may be written at the same time
    check_order(word.written, now);
    if (writes) check_order(word.read, now);
    (writes ? word.written : word.read) = now;
  }
}

void begin_kernel() {
  detector.spans.assign(1, {});
  detector.time = 0;
}

Span span_after(Span previous) {
  detector.spans.push_back({previous});
  return static_cast<Span>(detector.spans.size() - 1);
}

void begin_thread_span(ThreadHistory& history) {
  detector.spans.push_back(
      {history.span, never, history.block, history.thread, history.block_span, history.warp_span});
  history.span = static_cast<Span>(detector.spans.size() - 1);
}

void note_fence(ThreadHistory& history) {
  ++detector.time;
  release_from(history.span);
  release_from(detector.spans[history.warp_span].previous);
  release_from(detector.spans[history.block_span].previous);
  begin_thread_span(history);
  history.acquired = detector.time;
}

}  // namespace echelon::emulated
