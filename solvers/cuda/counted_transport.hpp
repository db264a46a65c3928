#pragma once

#include <memory>

#include "comm/transport.hpp"

namespace echelon::gpu {

// Passes everything on, and counts the sums and the groups of messages.
class CountedTransport final : public Transport {
 public:
  CountedTransport(std::unique_ptr<Transport> inner, std::int64_t& count)
      : inner_(std::move(inner)), count_(count) {}

  void sum(const std::int64_t* mine, std::int64_t* total, std::size_t count) override {
    ++count_;
    inner_->sum(mine, total, count);
  }
  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    ++count_;
    inner_->start(sends, receives);
  }
  void wait_for_receives() override { inner_->wait_for_receives(); }
  void wait_for_sends() override { inner_->wait_for_sends(); }

 private:
  std::unique_ptr<Transport> inner_;
  std::int64_t& count_;
};

}  // namespace echelon::gpu
