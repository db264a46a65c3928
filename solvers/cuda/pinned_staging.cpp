#include "solvers/cuda/pinned_staging.hpp"

#include <thread>

namespace echelon::gpu {
namespace {

// Nothing unless at least as much stays free for the solve.
DeviceMemory room_for_snapshot(std::size_t bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return bytes == 0 || bytes > free / 2 ? nullptr : allocate_on_device(bytes);
}

// It is freed once the queue's work has ended.
class PinnedRoom : public Staging {
 public:
  PinnedRoom(const Queue& queue, std::size_t bytes)
      : queue_(queue), pinned_(allocate_pinned(bytes + alignment)) {
    void* start = pinned_.get();
    std::size_t space = bytes + alignment;
    memory_ = {static_cast<std::byte*>(std::align(alignment, bytes, start, space)), bytes};
  }
  ~PinnedRoom() override { queue_.free(std::move(pinned_)); }
  PinnedRoom(const PinnedRoom&) = delete;
  PinnedRoom& operator=(const PinnedRoom&) = delete;

  std::span<std::byte> memory() final { return memory_; }

 protected:
  const Queue& queue_;
  std::span<std::byte> memory_;

 private:
  PinnedMemory pinned_;
};

class SmallStaging final : public PinnedRoom {
 public:
  using PinnedRoom::PinnedRoom;

  void fetch(std::span<const Piece> pieces) override {
    for (const Piece& piece : pieces) {
      copy_async(memory_.data() + piece.offset, piece.from, piece.bytes, cudaMemcpyDeviceToHost,
                 queue_.main());
    }
    check(cudaEventRecord(arrived_.get(), queue_.main()), "cudaEventRecord");
  }
  void wait() override { queue_.wait_for(arrived_); }

 private:
  Event arrived_ = make_event();
};

class PinnedStaging final : public PinnedRoom {
 public:
  PinnedStaging(const Queue& queue, int ordinal, std::size_t bytes)
      : PinnedRoom(queue, bytes), ordinal_(ordinal), snapshot_(room_for_snapshot(bytes)) {}
  ~PinnedStaging() override {
    queue_.settle(stream_.get());
    queue_.free(std::move(snapshot_));
  }

  void fetch(std::span<const Piece> pieces) override {
    const ProfilerRange range("checkpoint copy");
    auto* snapshot = static_cast<std::byte*>(snapshot_.get());
    cudaStream_t carrier = queue_.main();
    if (snapshot != nullptr) {
      for (const Piece& piece : pieces) {
        copy_async(snapshot + piece.offset, piece.from, piece.bytes, cudaMemcpyDeviceToDevice,
                   queue_.main());
      }
      carrier = stream_.get();
      order_streams(queue_.main(), carrier, taken_);
    }
    for (const Piece& piece : pieces) {
      copy_async(memory_.data() + piece.offset,
                 snapshot != nullptr ? snapshot + piece.offset : piece.from, piece.bytes,
                 cudaMemcpyDeviceToHost, carrier);
    }
    check(cudaEventRecord(arrived_.get(), carrier), "cudaEventRecord");
  }

  void wait() override {
    check(cudaSetDevice(ordinal_), "cudaSetDevice");  // each thread has its own current device
    // It sleeps, since it may share a core with the thread that feeds the GPU.
    const cudaError_t status = poll(queue_.timeout(), [this] {
      const cudaError_t now = cudaEventQuery(arrived_.get());
      if (now == cudaErrorNotReady) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return now;
    });
    check(status, "the copy of a checkpoint from the GPU");
  }

 private:
  int ordinal_;
  DeviceMemory snapshot_;
  Stream stream_ = make_stream(Urgency::normal);
  Event taken_ = make_event();
  // The flag marks it as one that another thread waits for.
  Event arrived_ = make_event(cudaEventDisableTiming | cudaEventBlockingSync);
};

}  // namespace

std::unique_ptr<Staging> make_pinned_staging(const Queue& queue, int ordinal, std::size_t bytes) {
  return std::make_unique<PinnedStaging>(queue, ordinal, bytes);
}

std::unique_ptr<Staging> make_small_pinned_staging(const Queue& queue, std::size_t bytes) {
  return std::make_unique<SmallStaging>(queue, bytes);
}

}  // namespace echelon::gpu
