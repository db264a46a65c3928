#include "tests/emulated_gpu/emulated_devices.hpp"

#include "solvers/open_device.hpp"
#include "solvers/sparse/random.hpp"
#include "tests/emulated_gpu/device/control.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

struct Variant {
  const char* name;
  CudaOptions options;
};

using enum CudaKernels;
using enum Collectives;

// Five of them, so that they do not fall into step with a test's loops over types and sides.
constexpr Variant variants[] = {
    {"native over NCCL", {native, nccl}},
    {"cuSPARSE over NCCL", {cusparse, nccl}},
    {"native over MPI", {native, mpi}},
    {"cuSPARSE in sliced ELL over MPI without graphs",
     {.kernels = cusparse, .collectives = mpi, .graphs = false, .sliced_ell = true}},
    {"native over NCCL without graphs", {native, nccl, false}}};

// Counts from a start that depends only on the running test, the ranks and the seed. So a test does
// the same whether or not others run before it.
class Turns {
 public:
  std::uint64_t next() {
    const auto* running = ::testing::UnitTest::GetInstance()->current_test_info();
    if (std::exchange(test_, running) != running) {
      std::uint64_t hash = 0;
      for (const char letter : std::string_view(running->name())) hash = scramble(hash + letter);
      turn_ = hash % 1000 + world().size() + emulated::setting("SEED", 1);
    }
    return turn_++;
  }

 private:
  const ::testing::TestInfo* test_ = nullptr;
  std::uint64_t turn_ = 0;
};

DeviceUnderTest device_of(const Variant& variant) {
  return {variant.name, [&] { return open_emulated_device(variant.options); }};
}

}  // namespace

std::unique_ptr<Device> open_emulated_device(const CudaOptions& options) {
  static Turns seeds;
  Log log;
  auto device = open_device(world(), {Backend::cuda, options}, log);
  emulated::reseed(seeds.next());  // after the self-test, which only the first opening runs
  EXPECT_EQ(device->info().device, "emulated");
  return device;
}

// The variants take turns, since all of them for each computation take five times as long. Over the
// four rank counts, each computation meets four.
std::vector<DeviceUnderTest> devices_under_test() {
  static Turns turns;
  if (emulated::setting("ALL_VARIANTS", 0) == 0) {
    return {device_of(variants[turns.next() % std::size(variants)])};
  }
  std::vector<DeviceUnderTest> devices;
  for (const Variant& variant : variants) devices.push_back(device_of(variant));
  return devices;
}

}  // namespace echelon::testing
