#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "options/settings/engine_kind.hpp"

// Ways to keep several writes under way at once. Nothing here communicates.
namespace echelon {

struct Write {
  std::int64_t offset;
  std::span<const std::byte> bytes;
};

// Any thread may use an engine, one at a time, and must reap all that it submits.
class WriteEngine {
 public:
  static constexpr int depth = 8;  // the most writes under way

  struct Completion {
    int ticket;
    std::int64_t result;  // the bytes written, perhaps too few, or minus the error number
  };

  virtual ~WriteEngine() = default;

  // `ticket` is below `depth`, and not in use. Returns 0, or the number of an error that kept the
  // write from starting.
  virtual int submit(int descriptor, const Write& write, int ticket) = 0;
  // Waits for any one write.
  virtual Completion reap() = 0;
  // After writes have failed so, and all are reaped: whether there is now another way to try them.
  virtual bool give_way(int /*error_number*/) { return false; }
};

// Each throws a machine error that says why, if this build or this system lacks the engine.
std::unique_ptr<WriteEngine> make_uring_engine();
std::unique_ptr<WriteEngine> make_aio_engine();
std::unique_ptr<WriteEngine> make_thread_engine();

struct ChosenEngine {
  std::unique_ptr<WriteEngine> engine;
  EngineKind kind;
  std::string passed_over;  // why `auto` did not take the engines before this one
};

// `automatic` takes the first of io_uring, aio and threads that works.
ChosenEngine open_engine(EngineKind kind);

// The chosen engine until a file system refuses its writes, and then the next that works.
class EngineChain final : public WriteEngine {
 public:
  explicit EngineChain(EngineKind kind) : current_(open_engine(kind)) {}

  int submit(int descriptor, const Write& write, int ticket) override {
    return current_.engine->submit(descriptor, write, ticket);
  }
  Completion reap() override { return current_.engine->reap(); }
  bool give_way(int error_number) override;

  const ChosenEngine& current() const { return current_; }

 private:
  ChosenEngine current_;
};

}  // namespace echelon
