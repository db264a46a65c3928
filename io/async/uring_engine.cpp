#include <liburing.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "io/async/engine.hpp"

namespace echelon {
namespace {

class UringEngine final : public WriteEngine {
 public:
  UringEngine() {
    const int status = io_uring_queue_init(depth, &ring_, 0);
    if (status < 0) {
      throw machine_error("the system refuses io_uring: {}",
                          std::generic_category().message(-status));
    }
  }
  ~UringEngine() override { io_uring_queue_exit(&ring_); }
  UringEngine(const UringEngine&) = delete;
  UringEngine& operator=(const UringEngine&) = delete;

  // Rings came before their plain write did.
  bool can_write() {
    const std::unique_ptr<io_uring_probe, decltype(&io_uring_free_probe)> probe(
        io_uring_get_probe_ring(&ring_), io_uring_free_probe);
    return probe && io_uring_opcode_supported(probe.get(), IORING_OP_WRITE) != 0;
  }

  int submit(int descriptor, const Write& write, int ticket) override {
    io_uring_sqe* const entry = unsent_ != nullptr ? unsent_ : io_uring_get_sqe(&ring_);
    if (entry == nullptr) return EBUSY;
    io_uring_prep_write(entry, descriptor, write.bytes.data(),
                        static_cast<unsigned>(write.bytes.size()), write.offset);
    entry->user_data = ticket;
    int status = -EINTR;
    while (status == -EINTR) status = io_uring_submit(&ring_);
    // A refused entry stays in the ring for the next submit to start, so that one rewrites it.
    unsent_ = io_uring_sq_ready(&ring_) > 0 ? entry : nullptr;
    if (unsent_ == nullptr) return 0;
    return status < 0 ? -status : EIO;
  }

  Completion reap() override {
    io_uring_cqe* entry = nullptr;
    int status = -EINTR;
    while (status == -EINTR || status == -EAGAIN) status = io_uring_wait_cqe(&ring_, &entry);
    if (status < 0) throw std::system_error(-status, std::generic_category(), "io_uring_wait_cqe");
    const Completion done{static_cast<int>(entry->user_data), entry->res};
    io_uring_cqe_seen(&ring_, entry);
    return done;
  }

 private:
  io_uring ring_{};
  io_uring_sqe* unsent_ = nullptr;
};

}  // namespace

std::unique_ptr<WriteEngine> make_uring_engine() {
  auto engine = std::make_unique<UringEngine>();
  if (!engine->can_write()) throw machine_error("writing through io_uring needs Linux 5.6");
  return engine;
}

}  // namespace echelon
