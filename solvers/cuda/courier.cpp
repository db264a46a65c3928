#include "solvers/cuda/courier.hpp"

#include <cstring>
#include <utility>

namespace echelon::gpu {

void Courier::upload(void* to, const void* host, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += tray_bytes) {
    const std::size_t some = std::min(tray_bytes, bytes - done);
    std::byte* const room = room_for(some);
    std::memcpy(room, static_cast<const std::byte*>(host) + done, some);
    copy_async(static_cast<std::byte*>(to) + done, room, some, cudaMemcpyHostToDevice,
               queue_.main());
  }
}

void Courier::download(void* host, const void* from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += tray_bytes) {
    const std::size_t some = std::min(tray_bytes, bytes - done);
    std::byte* const room = room_for(some);
    copy_async(room, static_cast<const std::byte*>(from) + done, some, cudaMemcpyDeviceToHost,
               queue_.main());
    queue_.synchronize();
    std::memcpy(static_cast<std::byte*>(host) + done, room, some);
  }
}

std::byte* Courier::room_for(std::size_t bytes) {
  if (used_ + bytes > tray_bytes) {
    check(cudaEventRecord(emptied_[tray_].get(), queue_.main()), "cudaEventRecord");
    tray_ = 1 - tray_;
    used_ = 0;
    queue_.wait_for(emptied_[tray_]);
  }
  constexpr std::size_t line = 64;
  const std::size_t start = std::exchange(used_, used_ + (bytes + line - 1) / line * line);
  return static_cast<std::byte*>(memory_.get()) + tray_ * tray_bytes + start;
}

}  // namespace echelon::gpu
