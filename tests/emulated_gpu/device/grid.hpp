#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tests/emulated_gpu/device/fibers.hpp"
#include "tests/emulated_gpu/device/races.hpp"
#include "tests/emulated_gpu/device/scheduler.hpp"

// The state of the running kernel, shared by the scheduler and the intrinsics.
namespace echelon::emulated {

constexpr unsigned warp_size = 32;
constexpr unsigned max_resident_blocks = 4;

// A lane may run this many shuffles ahead of one whose values it does not need.
constexpr int shuffle_depth = 128;

struct Block;

struct Watch {
  const std::int32_t* flag = nullptr;
  std::int32_t seen = 0;
};

struct Thread {
  Fibers::Fiber fiber;  // set only while it is suspended
  Block* block = nullptr;
  ThreadHistory history;
  Watch watched;  // what it is probably waiting for
  std::int32_t shuffles = 0;
  bool in_shuffle = false;
  int place = -1;      // among the ready
  unsigned looks = 0;  // atomic loads since it last paused
};

struct Warp {
  unsigned at_barrier = 0;
  unsigned at_shuffle = 0;
  std::array<std::array<std::uint64_t, warp_size>, shuffle_depth> values;
};

struct SharedArray {
  const void* key;
  std::size_t offset;
};

struct Block {
  std::array<Thread, max_threads_per_block> threads;
  std::array<Warp, max_threads_per_block / warp_size> warps;
  unsigned unfinished = 0;
  unsigned at_barrier = 0;
  std::byte* shared = nullptr;
  std::size_t shared_used = 0;
  std::vector<SharedArray> shared_arrays;
};

struct Grid {
  const Kernel* kernel = nullptr;
  Thread* running = nullptr;
  std::vector<Thread*> ready;
  std::vector<Thread*> spinning;
  std::array<Block, max_resident_blocks> blocks;
};

extern Grid* grid;

inline void make_ready(Thread& thread) {
  thread.place = static_cast<int>(grid->ready.size());
  grid->ready.push_back(&thread);
}

// Lets other threads run, until the running one has been made ready and its turn comes. `next` must
// be ready; without it, the seed chooses.
void suspend(Thread* next = nullptr);

}  // namespace echelon::emulated
