#include "tests/emulated_gpu/device/scheduler.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <numeric>

#include "tests/emulated_gpu/device/grid.hpp"

namespace echelon::emulated {

Grid* grid = nullptr;

namespace {

// How often spinning threads may look again, with nothing changed, before that is a deadlock.
constexpr int fruitless_round_limit = 64;

// A thread has a fiber only from its first wait: the others run one after another on the same one.
struct Scheduler {
  Fibers fibers{max_resident_blocks * max_threads_per_block + 1};
  Fibers::Fiber host;
  std::vector<Fibers::Fiber> idle;
  std::vector<unsigned> unstarted_blocks;
  int fruitless_rounds = 0;
  const std::byte* device = device_base();
  std::uintptr_t constant_page = 0;  // the last that was found to be part of a loaded library
};

Scheduler* scheduler = nullptr;

void start_block(Block& block) {
  const unsigned index = scheduler->unstarted_blocks.back();
  scheduler->unstarted_blocks.pop_back();
  block.unfinished = grid->kernel->threads;
  block.shared_arrays.clear();
  mark_freed(block.shared, std::exchange(block.shared_used, 0));
  const Span block_span = span_after(no_span);
  Span warp_span = no_span;
  for (unsigned t = 0; t < block.unfinished; ++t) {
    if (t % warp_size == 0) warp_span = span_after(no_span);
    Thread& thread = block.threads[t];
    thread.block = &block;
    thread.history = {index, t, block_span, warp_span};
    thread.watched = {};
    thread.shuffles = 0;
    thread.looks = 0;
    begin_thread_span(thread.history);
    make_ready(thread);
  }
}

[[noreturn]] void report_divergence(const char* what) {
  fault("divergent {}: some threads never reach it, in {}", what, grid->kernel->name);
}

void finish_block(Block& block) {
  for (unsigned t = 0; t < grid->kernel->threads; ++t) {
    const Thread& first_lane = block.threads[t / warp_size * warp_size];
    if (block.threads[t].shuffles != first_lane.shuffles) report_divergence("shuffle");
  }
  if (!scheduler->unstarted_blocks.empty()) start_block(block);
}

[[noreturn]] void report_deadlock() {
  if (!std::ranges::all_of(grid->spinning, &Thread::in_shuffle)) {
    fault("deadlock: threads spin on flags that nothing sets, while {} blocks wait to start, in {}",
          scheduler->unstarted_blocks.size(), grid->kernel->name);
  }
  const bool in_shuffle = std::ranges::any_of(grid->blocks, [](const Block& block) {
    return std::ranges::any_of(block.threads, &Thread::in_shuffle);
  });
  report_divergence(in_shuffle ? "shuffle" : "barrier");
}

void wake_spinning_threads() {
  std::erase_if(grid->spinning, [](Thread* thread) {
    const Watch& watch = thread->watched;
    const bool changed = watch.flag != nullptr && *watch.flag != watch.seen;
    if (changed) make_ready(*thread);
    return changed;
  });
  if (!grid->ready.empty()) {
    scheduler->fruitless_rounds = 0;
  } else if (++scheduler->fruitless_rounds < fruitless_round_limit) {
    for (Thread* thread : grid->spinning) make_ready(*thread);
    grid->spinning.clear();
  }
}

Thread* run_next(Thread* thread) {
  Thread* last = grid->ready.back();
  grid->ready[last->place = thread->place] = last;
  grid->ready.pop_back();
  thread->place = -1;
  running_history = &thread->history;
  return grid->running = thread;
}

// Sets the running thread, to null when the grid has finished.
Thread* pick_thread() {
  const std::vector<Thread*>& ready = grid->ready;
  if (ready.empty()) wake_spinning_threads();
  if (!ready.empty()) return run_next(ready[choose(static_cast<unsigned>(ready.size()))]);
  if (std::ranges::any_of(grid->blocks, &Block::unfinished)) report_deadlock();
  running_history = nullptr;
  return grid->running = nullptr;
}

// Runs new threads, and steps aside when the next one already has a fiber.
void serve_threads() {
  for (;;) {
    grid->kernel->run(grid->kernel->arguments.get());
    Block& block = *grid->running->block;
    scheduler->fruitless_rounds = 0;
    if (--block.unfinished == 0) finish_block(block);
    Thread* next = pick_thread();
    if (next != nullptr && !next->fiber) continue;
    scheduler->fibers.switch_to(next == nullptr ? scheduler->host : next->fiber,
                                scheduler->idle.emplace_back());
  }
}

void start_on_idle_fiber(Fibers::Fiber& self) {
  if (scheduler->idle.empty()) scheduler->idle.push_back(scheduler->fibers.make(serve_threads));
  Fibers::Fiber fiber = std::move(scheduler->idle.back());
  scheduler->idle.pop_back();
  scheduler->fibers.switch_to(fiber, self);
}

// Never destroyed: the fibers do not end.
void start_scheduler() {
  reseed(seed());
  scheduler = new Scheduler;
  grid = new Grid;
  for (Block& block : grid->blocks) {
    block.shared = static_cast<std::byte*>(allocate_internal(shared_bytes_per_block));
    mark_freed(block.shared, shared_bytes_per_block);
  }
}

bool is_constant(const void* address) {
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(address) >> 12;
  Dl_info library;
  if (page != scheduler->constant_page && dladdr(address, &library) == 0) return false;
  scheduler->constant_page = page;
  return true;
}

}  // namespace

void suspend(Thread* next) {
  Thread* self = grid->running;
  next = next == nullptr ? pick_thread() : run_next(next);
  if (next == self) return;
  if (next->fiber) {
    scheduler->fibers.switch_to(next->fiber, self->fiber);
  } else {
    start_on_idle_fiber(self->fiber);
  }
}

void run_kernel(const Kernel& kernel) {
  if (scheduler == nullptr) start_scheduler();
  ++counters().kernels;
  grid->kernel = &kernel;
  begin_kernel();
  std::vector<unsigned>& order = scheduler->unstarted_blocks;
  order.resize(kernel.blocks);
  std::iota(order.begin(), order.end(), 0U);
  for (unsigned b = kernel.blocks; b > 1; --b) std::swap(order[b - 1], order[choose(b)]);
  const unsigned resident = std::min(kernel.blocks, 1 + choose(max_resident_blocks));
  for (unsigned b = 0; b < resident; ++b) start_block(grid->blocks[b]);
  pick_thread();
  start_on_idle_fiber(scheduler->host);
}

void check_kernel_access(const void* address, std::size_t bytes, bool writes) {
  const auto within = [&](const void* start, std::size_t size) {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start) <
           size;
  };
  if (within(scheduler->device, address_space_bytes)) {
    check_access(address, bytes, writes ? Access::write : Access::read);
    return;
  }
  const Kernel& kernel = *grid->kernel;
  if (scheduler->fibers.is_on_a_stack(address)) return;
  if (!writes && within(kernel.arguments.get(), kernel.argument_bytes)) return;
  if (pinned_allocation(address, bytes) != 0 || (!writes && is_constant(address))) return;
  fault("device access to host memory at {}, in {}", address, kernel.name);
}

}  // namespace echelon::emulated
