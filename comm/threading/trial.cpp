#include "comm/threading/trial.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "comm/threading/variables.hpp"

namespace echelon {
namespace {

class OpenmpAttributes {
 public:
  OpenmpAttributes() {
    pthread_attr_init(&attributes_);
    if (const auto bytes = openmp_stack_bytes()) pthread_attr_setstacksize(&attributes_, *bytes);
  }
  ~OpenmpAttributes() { pthread_attr_destroy(&attributes_); }
  OpenmpAttributes(const OpenmpAttributes&) = delete;
  OpenmpAttributes& operator=(const OpenmpAttributes&) = delete;

  const pthread_attr_t* get() const { return &attributes_; }

 private:
  pthread_attr_t attributes_{};
};

void* pass_gate(void* gate) {
  const std::lock_guard passing(*static_cast<std::mutex*>(gate));
  return nullptr;
}

}  // namespace

TrialThreads::TrialThreads(int wanted) {
  threads_.reserve(wanted);
  const OpenmpAttributes attributes;
  gate_.lock();
  for (pthread_t thread{};
       started() < wanted && pthread_create(&thread, attributes.get(), pass_gate, &gate_) == 0;) {
    threads_.push_back(thread);
  }
}

TrialThreads::~TrialThreads() {
  gate_.unlock();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

int threads_within_address_space() {
  constexpr rlim_t any = std::numeric_limits<int>::max() - 1;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return any;
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t room = limit.rlim_cur - std::min(pages * getpagesize(), limit.rlim_cur);
  constexpr rlim_t heap_of_thread = rlim_t{64} << 20U;  // which malloc reserves
  std::size_t stack = 0;
  pthread_attr_getstacksize(OpenmpAttributes().get(), &stack);
  return static_cast<int>(std::min(room / 8 / (stack + heap_of_thread), any));
}

}  // namespace echelon
