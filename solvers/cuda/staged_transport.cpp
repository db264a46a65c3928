#include <vector>

#include "solvers/cuda/transports.hpp"

namespace echelon::gpu {
namespace {

// Pinned memory that one stream copies to and from, and that grows when it must.
class Bounce {
 public:
  std::byte* at_least(std::size_t bytes, const Queue& queue, cudaStream_t user) {
    if (bytes > bytes_) {
      queue.wait_for(user);
      memory_ = allocate_pinned(2 * bytes);
      bytes_ = 2 * bytes;
    }
    return static_cast<std::byte*>(memory_.get());
  }
  void free(const Queue& queue) { queue.free(std::move(memory_)); }

 private:
  PinnedMemory memory_;
  std::size_t bytes_ = 0;
};

class StagedTransport final : public Transport {
 public:
  StagedTransport(const Communicator& comm, const Queue& queue) : comm_(comm), queue_(queue) {}
  ~StagedTransport() override {
    sums_.free(queue_);
    halos_.free(queue_);
  }

  void sum(const std::int64_t* mine, std::int64_t* total, std::size_t count) override {
    const ProfilerRange range("sum");
    const std::size_t bytes = count * sizeof *mine;
    if (bytes == 0) return;
    if (comm_.size() == 1) {
      return copy_async(total, mine, bytes, cudaMemcpyDeviceToDevice, queue_.main());
    }
    auto* words = reinterpret_cast<std::int64_t*>(sums_.at_least(bytes, queue_, queue_.main()));
    copy_async(words, mine, bytes, cudaMemcpyDeviceToHost, queue_.main());
    queue_.wait_for(queue_.main());
    comm_.combine(Combine::sum, std::span(words, count));
    copy_async(total, words, bytes, cudaMemcpyHostToDevice, queue_.main());
  }

  // Does not wait, so that the caller can give the GPU work for the time that messages travel.
  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    std::size_t bytes = 0;
    for (const auto messages : {sends, receives}) {
      for (const Message& message : messages) bytes += message.bytes;
    }
    std::byte* place = halos_.at_least(bytes, queue_, queue_.side());
    place = stage(sends, place, sends_);
    stage(receives, place, receives_);
    order_streams(queue_.main(), queue_.side(), packed_);
    for (const auto& [message, host] : sends_) {
      copy_async(host, message.data, message.bytes, cudaMemcpyDeviceToHost, queue_.side());
    }
  }

  void wait_for_receives() override {
    const ProfilerRange range("halo");
    queue_.wait_for(queue_.side());  // also for the last group's copies out of the same memory
    Requests requests(comm_, Tag::transport);
    for (const auto& [message, host] : receives_) {
      requests.receive(message.peer, host, message.bytes);
    }
    for (const auto& [message, host] : sends_) requests.send(message.peer, host, message.bytes);
    requests.wait();
    for (const auto& [message, host] : receives_) {
      copy_async(message.data, host, message.bytes, cudaMemcpyHostToDevice, queue_.side());
    }
    order_streams(queue_.side(), queue_.main(), arrived_);
    sends_.clear();
    receives_.clear();
  }

  // A group's sends end with its receives.
  void wait_for_sends() override {}

 private:
  struct Staged {
    Message message;
    std::byte* host;
  };

  static std::byte* stage(std::span<const Message> messages, std::byte* place,
                          std::vector<Staged>& staged) {
    for (const Message& message : messages) {
      staged.push_back({message, place});
      place += message.bytes;
    }
    return place;
  }

  const Communicator& comm_;
  const Queue& queue_;
  Event packed_ = make_event();
  Event arrived_ = make_event();
  Bounce sums_;
  Bounce halos_;
  std::vector<Staged> sends_;
  std::vector<Staged> receives_;
};

}  // namespace

std::unique_ptr<Transport> make_staged_transport(const Communicator& comm, const Queue& queue) {
  return std::make_unique<StagedTransport>(comm, queue);
}

}  // namespace echelon::gpu
