#include "benchmarks/model/timeline.hpp"

#include <execinfo.h>

#include <algorithm>
#include <bit>
#include <ctime>
#include <utility>

namespace echelon {
namespace {

// A longer message leaves only once its receive is posted.
constexpr std::size_t longest_eager_message = 8192;
constexpr double longest_polling_seconds = 10e-6;
constexpr double shortest_marked_seconds = 10e-6;
constexpr double shortest_descheduling_seconds = 50e-6;
constexpr int deepest_stack = 64;

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

Timeline::Timeline(int ranks, const AssumedMachine& machine) : machine_(machine), clocks_(ranks) {}

void Timeline::start_run(bool finds_sites) {
  end_phase();
  finds_sites_ = finds_sites;
  for (Clock& clock : clocks_) clock.next_stretch = 0;
}

// The thread's own clock takes a system call, which is longer than most stretches.
double Timeline::processor_seconds() {
  const double wall = seconds_on(CLOCK_MONOTONIC);
  if (wall - std::exchange(last_wall_, wall) > shortest_descheduling_seconds) {
    const double own = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    last_wall_ = seconds_on(CLOCK_MONOTONIC);
    descheduled_ = last_wall_ - own;
  }
  return last_wall_ - descheduled_;
}

void Timeline::leave_mpi(int rank, bool polled) {
  clocks_[rank].polled = polled;
  clocks_[rank].left_mpi = processor_seconds();
}

void Timeline::enter_mpi(int rank, bool polls) {
  Clock& clock = clocks_[rank];
  const auto measured = static_cast<float>(std::max(processor_seconds() - clock.left_mpi, 0.0));
  if (clock.next_stretch == clock.stretches.size()) clock.stretches.push_back(measured);
  float& stretch = clock.stretches[clock.next_stretch++];
  stretch = std::min(stretch, measured);
  if (polls && clock.polled && stretch < longest_polling_seconds) return;
  clock.now.seconds += stretch;
  clock.now.computing += stretch;
  phase_.mean_computing += static_cast<double>(stretch) / ranks();
  if (finds_sites_ && stretch >= shortest_marked_seconds) mark(clock.now, stretch);
}

void Timeline::mark(Moment& now, double stretch) {
  CallStack stack(deepest_stack);
  stack.resize(backtrace(stack.data(), deepest_stack));
  SiteCost& site = phase_.sites[stack];
  site.mean_computing += stretch / ranks();
  marks_.push_back({now.last_mark, now.seconds, &site});
  now.last_mark = static_cast<int>(marks_.size()) - 1;
}

double Timeline::on_wire(std::size_t bytes) const {
  return machine_.seconds_per_entry * static_cast<double>(bytes) / sizeof(double);
}

Moment Timeline::send(int rank, std::size_t bytes) {
  Clock& clock = clocks_[rank];
  ++phase_.messages;
  clock.now = clock.now.after(machine_.seconds_to_send);
  clock.link_free = std::max(clock.link_free, clock.now.seconds) + on_wire(bytes);
  return clock.now.after(clock.link_free - clock.now.seconds + machine_.latency_seconds);
}

void Timeline::match(Moment arrival, Moment posted, std::size_t bytes, bool is_synchronous,
                     MessageEnd& send, MessageEnd& receive) const {
  send = {.is_known = true};
  if (bytes > longest_eager_message) {
    arrival = later(arrival, posted.after(on_wire(bytes))).after(2 * machine_.latency_seconds);
    send.moment = arrival;
  } else if (is_synchronous) {
    // Its receiver polls, and would have taken it on arrival, whatever the order of the turns.
    send.moment = arrival.after(machine_.latency_seconds);
  }
  receive = {true, arrival, bytes};
}

// Messages come in one at a time, and each costs its receiver as much as its sender.
void Timeline::wait(int rank, std::span<MessageEnd> endings) {
  std::ranges::sort(endings, {}, [](const MessageEnd& ending) { return ending.moment.seconds; });
  Moment& now = clocks_[rank].now;
  Moment link_free;
  for (const MessageEnd& ending : endings) {
    link_free = later(ending.moment, link_free.after(on_wire(ending.bytes_in)));
    now = later(now, link_free).after(ending.bytes_in > 0 ? machine_.seconds_to_send : 0);
  }
}

int Timeline::tree_levels() const { return static_cast<int>(std::bit_width(clocks_.size() - 1)); }

Moment Timeline::collective_from(Moment start, std::size_t bytes) {
  ++phase_.collectives;
  return start.after(tree_levels() *
                     (machine_.latency_seconds + 2 * machine_.seconds_to_send + on_wire(bytes)));
}

Moment Timeline::latest() const {
  Moment last;
  for (const Clock& clock : clocks_) last = later(last, clock.now);
  return last;
}

void Timeline::collective(std::size_t bytes) {
  const Moment end = collective_from(latest(), bytes);
  for (Clock& clock : clocks_) clock.now = end;
}

PhaseCost Timeline::end_phase() {
  const Moment end = latest();
  phase_.seconds = end.seconds;
  phase_.computing = end.computing;
  for (int m = end.last_mark; m >= 0; m = marks_[m].previous) {
    const Mark& mark = marks_[m];
    mark.site->on_path += mark.seconds - (mark.previous < 0 ? 0 : marks_[mark.previous].seconds);
  }
  marks_.clear();
  for (Clock& clock : clocks_) {
    clock.now = {};
    clock.link_free = 0;
  }
  return std::exchange(phase_, {});
}

}  // namespace echelon
