#include "solvers/direct/direct.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/solver.hpp"
#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/emulated_devices.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

struct Tally {
  int iterations = 0;
  std::int64_t host_waits = 0;
  std::int64_t graph_launches = 0;
  GpuWork work;
};

// Passes everything on, and counts what happens while an iteration is enqueued.
class CountingDevice final : public Device {
 public:
  explicit CountingDevice(const CudaOptions& options) : inner_(open_emulated_device(options)) {}

  Tally tally;

  std::function<void()> repeatable(std::function<void()> enqueue) override {
    return [this, iteration = inner_->repeatable(std::move(enqueue))] {
      const emulated::Counters before = emulated::counters();
      const GpuWork work_before = gpu_work().value_or(GpuWork{});
      iteration();
      tally.work = tally.work + (gpu_work().value_or(GpuWork{}) - work_before);
      ++tally.iterations;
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
  std::unique_ptr<Staging> make_small_staging(std::size_t bytes) override {
    return inner_->make_small_staging(bytes);
  }
  void gated(const std::int32_t* open, int columns, const std::function<void()>& enqueue) override {
    inner_->gated(open, columns, enqueue);
  }
  void joined(const std::function<void()>& enqueue) override { inner_->joined(enqueue); }
  std::optional<GpuWork> gpu_work() const override { return inner_->gpu_work(); }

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
  EXPECT_GE(device.tally.iterations, 2);
  return device.tally;
}

TEST(HostWaits, NoneInsideAnIterationOverNccl) {
  const CudaKernels kernels = world().size() % 2 == 0 ? CudaKernels::native : CudaKernels::cusparse;
  for (const bool graphs : {true, false}) {
    const std::int64_t operations_before = emulated::counters().nccl_operations;
    const Tally tally = tally_of_solve({kernels, Collectives::nccl, graphs});
    EXPECT_EQ(tally.host_waits, 0);
    EXPECT_EQ(tally.graph_launches, graphs ? tally.iterations - 1 : 0);
    if (world().size() == 1) continue;
    EXPECT_GT(emulated::counters().nccl_operations, operations_before + 2 * tally.iterations);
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
  EXPECT_GT(tally.host_waits, 2 * tally.iterations);
}

// The counts of the report are those of the device itself, whether or not a graph is replayed.
TEST(Launches, AreFewInAMultigridIterationAndAllCounted) {
  if (world().size() > 2) return;
  CountingDevice device({CudaKernels::native, Collectives::nccl});
  const HostMatrix<double> a = generate(world(), "poisson2d", 116);
  SolverOptions options{MethodKind::cg, {PreconditionerKind::amg}};
  options.max_iterations = 3;
  Log log;
  SolveObserver nobody;
  Solver<double> solver(device, a, options, 1, log);
  const auto b = own_part<double>(random_vectors({}, a.rows(), 1), a.row_layout);
  device.synchronize();
  const std::int64_t kernels_before = emulated::counters().kernels;
  const GpuWork before = device.gpu_work().value_or(GpuWork{});
  const SolveOutcome outcome = solver.solve(b, nullptr, nobody);
  device.synchronize();
  EXPECT_EQ(outcome.levels.size(), 4);
  EXPECT_EQ(device.tally.iterations, 3);
  EXPECT_LE(device.tally.work.launches, 3 * 45);
  EXPECT_EQ(device.tally.work.collectives > 0, world().size() > 1);
  EXPECT_EQ((device.gpu_work().value_or(GpuWork{}) - before).launches,
            emulated::counters().kernels - kernels_before);
}

// Each has several rounds or restarts, and any of them could leave an idle iteration.
TEST(Launches, OfASolveAreForAtMostOneIterationTooMany) {
  if (world().size() > 2) return;
  const WholeMatrix whole = random_grid({}, 5);
  const HostMatrix<double> a = own_part<double>(world(), whole, Spread::even);
  const auto b = own_part<double>(random_vectors({}, whole.size(), 1), a.row_layout);
  for (const SolverOptions& options : {SolverOptions{.method = MethodKind::cg,
                                      .preconditioner = {PreconditionerKind::ic0},
                                      .accuracy = 1e-6},
                                       SolverOptions{.method = MethodKind::gmres,
                                       .preconditioner = {PreconditionerKind::jacobi},
                                       .restart = 5}}) {
    CountingDevice device({CudaKernels::native, Collectives::nccl});
    Log log;
    SolveObserver nobody;
    const SolveOutcome outcome =
        Solver<double>(device, a, options, 1, log).solve(b, nullptr, nobody);
    EXPECT_EQ(outcome.status, SolveStatus::converged);
    EXPECT_GT(outcome.columns[0].iterations, 5);
    EXPECT_LE(device.tally.iterations, outcome.columns[0].iterations + 1);
  }
}

TEST(Gate, KeepsOperatorsFromClosedColumns) {
  const WholeMatrix whole = random_grid({}, 4);
  const HostMatrix<double> a = own_part<double>(world(), whole, Spread::even);
  const auto device = open_emulated_device({CudaKernels::native, Collectives::nccl});
  const auto product = make_product(*device, a, 2);
  const auto solve =
      make_triangular_solve(*device, triangle_of(a, Triangle::lower), Triangle::lower, 2);
  const Vectors<double> x(*device,
                          own_part<double>(random_vectors({}, whole.size(), 2), a.row_layout));
  const WholeVector zeros(whole.size());
  for (Operator<double>* op : {product.get(), solve.get()}) {
    const Vectors<double> y(*device, a.row_layout, 2);
    const auto applied = [&](const std::vector<std::int32_t>& open) {
      const Buffer<std::int32_t> gate(*device, open);
      device->gated(gate.data(), 2, [&] { op->apply(x, y); });
      return gather(world(), y.download());
    };
    EXPECT_EQ(applied({0, 0}), std::vector(2, zeros));
    const WholeVector second = applied({0, 1})[1];
    EXPECT_NE(second, zeros);
    EXPECT_EQ(applied({1, 1})[1], second);
  }
}

}  // namespace
}  // namespace echelon::testing
