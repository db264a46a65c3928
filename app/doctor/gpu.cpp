#include "app/doctor/examinations.hpp"
#include "base/nccl_version.hpp"
#include "solvers/open_device.hpp"

namespace echelon::doctor {
namespace {

std::string cuda_version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Json card_json(const GpuCard& card) {
  return {{"number", card.ordinal},
          {"name", card.name},
          {"compute_capability",
           fmt::format("{}.{}", card.compute_capability / 10, card.compute_capability % 10)},
          {"memory_bytes", card.memory_bytes},
          {"uuid", uuid_text(card)}};
}

// Null unless this rank has a plugin that sees a card.
const CudaPlugin* find_cards(Findings& findings) {
  const LibrarySpec spec = cuda_plugin_library();
  bool asked_for = spec.is_chosen();
  try {
    const Library library(spec);
    asked_for = true;
    const CudaPlugin& plugin = load_cuda_plugin();
    Json& cuda = findings.present("cuda", library, cuda_version_text(plugin.runtime_version()));
    // A node with a driver is meant to have GPUs. Any other may be a login node.
    asked_for = plugin.driver_version() != 0;
    if (asked_for) cuda["driver"] = cuda_version_text(plugin.driver_version());
    for (const GpuCard& card : plugin.cards()) cuda["devices"].push_back(card_json(card));
    return &plugin;
  } catch (const Error& error) {
    findings.absent("cuda", error, asked_for);
    return nullptr;
  }
}

}  // namespace

std::string uuid_text(const GpuCard& card) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < card.uuid.size(); ++i) {
    if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(card.uuid.at(i)));
  }
  return text;
}

std::optional<GpuCard> examine_cuda(const Communicator& comm, Findings& findings) {
  const CudaPlugin* plugin = find_cards(findings);
  if (!comm.all(plugin != nullptr)) return std::nullopt;
  const char* self_test = "not run";
  try {
    GpuCard card = plugin->claim(comm).card;
    plugin->start(card);
    self_test = "failed";
    test_card(*plugin, card, {});
    findings.parts["cuda"]["self_test"] = "passed";
    return card;
  } catch (const Error& error) {
    findings.absent("cuda", error, true)["self_test"] = self_test;
    return std::nullopt;
  }
}

void examine_cusparse(Findings& findings) {
  const LibrarySpec spec = cusparse_library();
  try {
    const Library library(spec);
    const auto get_property = library.function<int(int, int*)>("cusparseGetProperty");
    const auto number = [&](int property) {
      int value = 0;
      if (get_property(property, &value) != 0) throw library.unusable("does not tell its version");
      return value;
    };
    findings.present("cusparse", library, fmt::format("{}.{}.{}", number(0), number(1), number(2)));
  } catch (const Error& error) {
    findings.absent("cusparse", error, spec.is_chosen());
  }
}

void examine_nccl(Findings& findings) {
  const LibrarySpec spec = nccl_library();
  try {
    const Library library(spec);
    findings.present("nccl", library, usable_nccl_version(library));
  } catch (const Error& error) {
    findings.absent("nccl", error, spec.is_chosen());
  }
}

}  // namespace echelon::doctor
