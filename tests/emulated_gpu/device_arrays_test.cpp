// The library on the emulated GPU: with arrays that are there, and when it has to do without it.
#include <cuda_runtime_api.h>

#include "tests/api/caller.hpp"
#include "tests/emulated_gpu/device/control.hpp"

namespace echelon::testing {
namespace {

using ::testing::HasSubstr;

constexpr std::int64_t side = 24;
constexpr std::int64_t size = side * side;

class DeviceArrays : public ::testing::Test {
 protected:
  void SetUp() override {
    cudaSetDevice(0);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  }
  void TearDown() override {
    cudaStreamSynchronize(stream);
    for (void* array : arrays) cudaFree(array);
    cudaStreamDestroy(stream);
  }

  // The last copy is only enqueued, so the array is right only for a reader who follows the stream.
  template <class T>
  void* on_device(const std::vector<T>& values) {
    const std::size_t bytes = values.size() * sizeof(T);
    if (bytes == 0) return nullptr;
    void* staged = nullptr;
    void* array = nullptr;
    cudaMalloc(&staged, bytes);
    cudaMalloc(&array, bytes);
    arrays.insert(arrays.end(), {staged, array});
    cudaMemcpyAsync(staged, values.data(), bytes, cudaMemcpyHostToDevice, stream);
    cudaMemcpyAsync(array, staged, bytes, cudaMemcpyDeviceToDevice, stream);
    return array;
  }
  echelon_matrix on_device(const Rows<>& rows) {
    echelon_matrix a = rows.matrix();
    a.pointers = on_device(rows.pointers);
    a.indices = on_device(rows.indices);
    a.values = on_device(rows.values);
    a.memory = ECHELON_DEVICE;
    return a;
  }
  echelon_vectors vectors_on_device(const std::vector<double>& values, int stride = 1) {
    return {std::ssize(values) / stride,
            1,
            on_device(values),
            stride,
            0,
            ECHELON_FLOAT64,
            ECHELON_DEVICE};
  }
  std::vector<double> on_host(const echelon_vectors& vectors) {
    std::vector<double> values(vectors.rows * vectors.row_stride);
    cudaMemcpyAsync(values.data(), vectors.values, values.size() * sizeof(double),
                    cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return values;
  }

  cudaStream_t stream = nullptr;
  std::vector<void*> arrays;
  Part part = odd_part(size);
};

TEST_F(DeviceArrays, GiveTheBitsOfHostArraysOnTheCpu) {
  for (const std::string preconditioner : {"amg", "ic0"}) {
    const std::string solver = "{solver: {preconditioner: " + preconditioner + "}, backend: ";
    const Caller gpu((solver + "cuda}").c_str());
    const Caller cpu((solver + "cpu}").c_str());
    EXPECT_EQ(told(echelon_use_device(gpu.get(), 0, stream)), "0");
    EXPECT_EQ(gpu.set_up(on_device(rows_of(grid(side), part))), "0");
    EXPECT_EQ(cpu.set_up(rows_of(grid(side), part).matrix()), "0");
    const auto rows = rows_of(grid(side, 0.5), part);
    EXPECT_EQ(gpu.update(on_device(rows)), "0");
    EXPECT_EQ(cpu.update(rows.matrix()), "0");

    const std::vector<double> b = times_known(grid(side, 0.5), part);
    const echelon_vectors x = vectors_on_device(std::vector<double>(b.size()));
    EXPECT_EQ(gpu.solve(vectors_on_device(b), x), "0");
    EXPECT_THAT(gpu.report(), HasSubstr("\"device\": \"emulated\""));
    EXPECT_EQ(on_host(x), cpu.solution(b));
    EXPECT_LT(largest_difference(on_host(x), known_on(part)), 2e-6);
  }
}

TEST_F(DeviceArrays, AProductLeavesTheGapsOfItsResult) {
  const Caller caller("operation: spmv");
  EXPECT_EQ(told(echelon_use_device(caller.get(), 0, stream)), "0");
  EXPECT_EQ(caller.set_up(rows_of(grid(side), part).matrix()), "0");
  std::vector<double> expected;
  for (const double entry : times_known(grid(side), part))
    expected.insert(expected.end(), {entry, -7});
  const echelon_vectors x = vectors_on_device(known_on(part));
  const echelon_vectors y = vectors_on_device(std::vector<double>(expected.size(), -7), 2);
  EXPECT_EQ(told(echelon_multiply(caller.get(), &x, &y)), "0");
  EXPECT_EQ(on_host(y), expected);
}

TEST_F(DeviceArrays, TheWrongMemoryOrDeviceIsRefused) {
  const Caller caller;
  EXPECT_THAT(told(echelon_use_device(caller.get(), is_last_rank() ? 9 : 0, stream)),
              ::testing::StartsWith("2: there is no CUDA device 9"));
  EXPECT_EQ(told(echelon_use_device(caller.get(), 0, stream)), "0");
  const auto rows = rows_of(grid(side), part);
  echelon_matrix a = rows.matrix();
  a.memory = ECHELON_DEVICE;
  EXPECT_THAT(caller.set_up(a), HasSubstr("is in host memory"));
  a = on_device(rows);
  a.memory = ECHELON_HOST;
  EXPECT_THAT(caller.set_up(a), HasSubstr("is in device memory"));
}

TEST(LibraryOnGpus, AutoWeighsEachMatrix) {
  const Caller caller("{operation: spmv, threads: 1}");
  EXPECT_EQ(caller.set_up(rows_of(grid(side), odd_part(size)).matrix()), "0");
  EXPECT_THAT(caller.report(), HasSubstr("too small to gain from a GPU"));
  constexpr int many_columns = 500;
  EXPECT_EQ(caller.set_up(rows_of(grid(side), odd_part(size)).matrix(), many_columns), "0");
  EXPECT_THAT(caller.report(), HasSubstr("\"device\": \"emulated\""));
}

TEST(LibraryOnGpus, ACardIsTestedOnce) {
  const auto rows = rows_of(grid(side), odd_part(size));
  EXPECT_EQ(Caller("{operation: spmv, backend: cuda}").set_up(rows.matrix()), "0");
  const std::int64_t before = emulated::counters().kernels;
  EXPECT_EQ(Caller("{operation: spmv, backend: cuda}").set_up(rows.matrix()), "0");
  EXPECT_EQ(emulated::counters().kernels - before, 1);  // the empty one that starts the card
}

// The others are waiting for their GPUs then, with `cuda.timeout` ten minutes off.
TEST(LibraryOnGpus, ANetworkErrorOnOneRankReachesAll) {
  if (world().size() == 1) return;  // which sends nothing
  const Caller caller(
      "{backend: cuda, cuda: {collectives: nccl}, solver: {preconditioner: jacobi}}");
  const Part part = odd_part(64);
  EXPECT_EQ(caller.set_up(rows_of(grid(8), part).matrix()), "0");
  const std::vector<double> b = times_known(grid(8), part);
  const std::vector<double> x = caller.solution(b);  // which leaves a graph
  if (is_last_rank()) emulated::set_failure(emulated::Failure::nccl_error);
  const std::string failure = caller.solve(vectors_in(b), vectors_in(x));
  emulated::set_failure(emulated::Failure::none);
  EXPECT_THAT(failure, ::testing::StartsWith("5: "));
  EXPECT_THAT(failure, HasSubstr("the emulated network failed"));
}

// No rank can tell what is wrong, and the caller's own CUDA calls must not wait for NCCL's kernels.
TEST(LibraryOnGpus, ATransferThatNeverEndsIsStopped) {
  if (world().size() == 1) return;
  const Caller caller(
      "{backend: cuda, cuda: {collectives: nccl, timeout: 2}, solver: {preconditioner: jacobi}}");
  const Part part = odd_part(64);
  EXPECT_EQ(caller.set_up(rows_of(grid(8), part).matrix()), "0");
  const std::vector<double> b = times_known(grid(8), part);
  const std::vector<double> x = caller.solution(b);
  if (is_last_rank()) emulated::set_failure(emulated::Failure::nccl_silence);
  const std::string failure = caller.solve(vectors_in(b), vectors_in(x));
  emulated::set_failure(emulated::Failure::none);
  EXPECT_THAT(failure, HasSubstr("the GPU has waited 2 s"));
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

}  // namespace
}  // namespace echelon::testing
