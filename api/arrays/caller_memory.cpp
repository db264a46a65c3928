#include "api/arrays/caller_memory.hpp"

namespace echelon {

CallerMemory::Scope::Scope(const CallerMemory& memory) {
  if (!memory.card_) return;
  before_ = memory.plugin_->current_card();
  memory.plugin_->select_card(*memory.card_);
  if (before_ != *memory.card_) plugin_ = memory.plugin_;
}

CallerMemory::Scope::~Scope() {
  try {
    if (plugin_ != nullptr) plugin_->select_card(before_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller's next CUDA call reports the fault
  }
}

const CudaPlugin& CallerMemory::plugin() {
  if (plugin_ != nullptr) return *plugin_;
  const CudaPlugin& loaded = load_cuda_plugin();
  loaded.current_card();  // which says why, if there is no card
  return *(plugin_ = &loaded);
}

void CallerMemory::use(int card, void* stream) {
  const auto count = std::ssize(plugin().cards());
  if (card < 0 || card >= count) {
    throw bad_input("there is no CUDA device {}\n  this process sees devices 0 to {}", card,
                    count - 1);
  }
  card_ = card;
  stream_ = stream;
}

void CallerMemory::use_current_card() {
  if (!card_) card_ = plugin().current_card();
}

void CallerMemory::check(const void* address, std::size_t bytes, int memory,
                         std::string_view name) {
  if (memory != ECHELON_HOST && memory != ECHELON_DEVICE) {
    throw bad_input("{}: `memory` is {}\n  use ECHELON_HOST or ECHELON_DEVICE", name, memory);
  }
  if (bytes == 0) return;
  if (address == nullptr) throw bad_input("{} is NULL\n  give an array of {} bytes", name, bytes);
  if (memory == ECHELON_DEVICE && plugin().kind_of(address) == MemoryKind::host) {
    throw bad_input("{} is in host memory\n  set `memory` to ECHELON_HOST", name);
  }
  if (memory == ECHELON_HOST && plugin_ != nullptr &&
      plugin_->kind_of(address) == MemoryKind::device) {
    throw bad_input("{} is in device memory\n  set `memory` to ECHELON_DEVICE", name);
  }
}

HostView CallerMemory::read(const void* address, std::size_t bytes, int memory,
                            std::string_view name) {
  check(address, bytes, memory, name);
  if (memory == ECHELON_HOST || bytes == 0) return {static_cast<const std::byte*>(address)};
  HostView view{.copy = HostArray<std::byte>(bytes)};
  view.data = view.copy.data();
  plugin().copy(view.copy.data(), address, bytes, stream_, options_->timeout);
  return view;
}

void CallerMemory::write_to_device(void* address, const HostArray<std::byte>& bytes) {
  if (!bytes.empty())
    plugin().copy(address, bytes.data(), bytes.size(), stream_, options_->timeout);
}

std::size_t scalar_bytes(int scalar, std::string_view name) {
  if (scalar < ECHELON_FLOAT64 || scalar > ECHELON_COMPLEX64) {
    throw bad_input("{}: `scalar` is {}\n  use an echelon_scalar, such as ECHELON_FLOAT64", name,
                    scalar);
  }
  std::size_t bytes = 0;
  with_scalar_type<true, true>(scalar, [&](auto type) { bytes = sizeof type; });
  return bytes;
}

}  // namespace echelon
