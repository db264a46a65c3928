#include <libaio.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "io/async/engine.hpp"

namespace echelon {
namespace {

class AioEngine final : public WriteEngine {
 public:
  AioEngine() {
    const int status = io_setup(depth, &context_);
    if (status < 0) {
      throw machine_error("the system refuses aio: {}",
                          status == -EAGAIN ? "fs.aio-max-nr is used up"
                                            : std::generic_category().message(-status));
    }
  }
  ~AioEngine() override { io_destroy(context_); }
  AioEngine(const AioEngine&) = delete;
  AioEngine& operator=(const AioEngine&) = delete;

  int submit(int descriptor, const Write& write, int ticket) override {
    iocb* request = &requests_.at(ticket);
    io_prep_pwrite(request, descriptor, const_cast<std::byte*>(write.bytes.data()),
                   write.bytes.size(), write.offset);
    int status = -EINTR;
    while (status == -EINTR) status = io_submit(context_, 1, &request);
    if (status == 1) return 0;
    return status < 0 ? -status : EIO;
  }

  Completion reap() override {
    io_event event{};
    int status = 0;
    while (status == 0 || status == -EINTR) status = io_getevents(context_, 1, 1, &event, nullptr);
    if (status < 0) throw std::system_error(-status, std::generic_category(), "io_getevents");
    // `res` is declared unsigned, yet holds minus the error number.
    return {static_cast<int>(event.obj - requests_.data()), static_cast<long>(event.res)};
  }

 private:
  io_context_t context_ = nullptr;
  std::array<iocb, depth> requests_{};
};

}  // namespace

std::unique_ptr<WriteEngine> make_aio_engine() { return std::make_unique<AioEngine>(); }

}  // namespace echelon
