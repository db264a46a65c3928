#include "solvers/direct/direct.hpp"
#include "solvers/solver.hpp"
#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/emulated_devices.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

struct Tally {
  int batches = 0;
  std::int64_t host_waits = 0;
  std::int64_t graph_launches = 0;
};

// Passes everything on, and counts what happens while a batch is enqueued.
class CountingDevice final : public Device {
 public:
  explicit CountingDevice(const CudaOptions& options) : inner_(open_emulated_device(options)) {}

  Tally tally;

  std::function<void()> repeatable(std::function<void()> enqueue) override {
    return [this, batch = inner_->repeatable(std::move(enqueue))] {
      const emulated::Counters before = emulated::counters();
      batch();
      ++tally.batches;
      tally.host_waits += emulated::counters().host_waits - before.host_waits;
      tally.graph_launches += emulated::counters().graph_launches - before.graph_launches;
    };
  }

  const DeviceInfo& info() const override { return inner_->info(); }
  const Communicator& comm() const override { return inner_->comm(); }
  Transport& transport() override { return inner_->transport(); }
  void* allocate(std::size_t bytes) override { return inner_->allocate(bytes); }
  void release(void* memory, std::size_t bytes) noexcept override {
    inner_->release(memory, bytes);
  }
  void upload(void* to, const void* host, std::size_t bytes) override {
    inner_->upload(to, host, bytes);
  }
  void download(void* host, const void* from, std::size_t bytes) override {
    inner_->download(host, from, bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    inner_->copy(to, from, bytes);
  }
  void zero(void* memory, std::size_t bytes) override { inner_->zero(memory, bytes); }
  void synchronize() override { inner_->synchronize(); }

 private:
  struct Exposed : Device {
    using Device::kernel_set;
  };
  const KernelSet& kernel_set() const override { return ((*inner_).*&Exposed::kernel_set)(); }

  std::unique_ptr<Device> inner_;
};

// CG with IC(0) has products, triangular solves and sums in each iteration.
Tally tally_of_solve(const CudaOptions& options) {
  CountingDevice device(options);
  const WholeMatrix whole = random_grid({}, 4);
  const HostMatrix<double> a = own_part<double>(world(), whole, Spread::even);
  SolverOptions solver_options{MethodKind::cg, {PreconditionerKind::ic0}};
  solver_options.rtol = 1e-13;
  Log log;
  SolveObserver nobody;
  Solver<double> solver(device, a, solver_options, 1, log);
  const auto b = own_part<double>(random_vectors({}, whole.size(), 1), a.row_layout);
  EXPECT_EQ(solver.solve(b, nullptr, nobody).status, SolveStatus::converged);
  EXPECT_GE(device.tally.batches, 2);
  return device.tally;
}

TEST(HostWaits, NoneInsideABatchOverNccl) {
  const CudaKernels kernels = world().size() % 2 == 0 ? CudaKernels::native : CudaKernels::cusparse;
  for (const bool graphs : {true, false}) {
    const std::int64_t operations_before = emulated::counters().nccl_operations;
    const Tally tally = tally_of_solve({kernels, Collectives::nccl, graphs});
    EXPECT_EQ(tally.host_waits, 0);
    EXPECT_EQ(tally.graph_launches, graphs ? tally.batches - 1 : 0);
    if (world().size() == 1) continue;
    EXPECT_GT(emulated::counters().nccl_operations, operations_before + 2 * tally.batches);
  }
}

// A tridiagonal matrix's fronts form a chain.
TEST(HostWaits, NoneInADirectSolveWhichIsFewLaunchesForADeepTree) {
  constexpr GlobalIndex size = 1000;
  WholeMatrix whole{size, std::vector<std::map<GlobalIndex, Number>>(size)};
  for (GlobalIndex i = 0; i < size; ++i) {
    whole.rows[i][i] = 4;
    if (i > 0) whole.rows[i][i - 1] = whole.rows[i - 1][i] = -1;
  }
  CountingDevice device({CudaKernels::native, Collectives::nccl});
  const HostMatrix<double> a = own_part<double>(world(), whole, Spread::even);
  Log log;
  const DirectInverse<double> inverse = factor_directly(device, a, nullptr, {}, log);
  const auto x = random_vectors({}, size, 1);
  const Vectors<double> b(device, own_part<double>({eigen_product(whole, x[0])}, a.row_layout));
  const Vectors<double> y(device, a.row_layout, 1);
  const auto solve = device.repeatable([&] { inverse.op->apply(b, y); });
  solve();
  device.synchronize();
  const std::int64_t kernels_before = emulated::counters().kernels;
  solve();
  device.synchronize();
  if (world().size() == 1) {
    EXPECT_LE(emulated::counters().kernels - kernels_before, 8);
  }
  EXPECT_EQ(device.tally.host_waits, 0);
  EXPECT_EQ(device.tally.graph_launches, 1);
  EXPECT_LT(relative_difference(gather(world(), y.download())[0], x[0]), 1e-14);
}

TEST(HostWaits, AreCountedOverMpi) {
  if (world().size() != 2) return;  // one rank sends nothing, and more only take longer
  const Tally tally = tally_of_solve({CudaKernels::native, Collectives::mpi});
  EXPECT_GT(tally.host_waits, 2 * tally.batches);
}

}  // namespace
}  // namespace echelon::testing
