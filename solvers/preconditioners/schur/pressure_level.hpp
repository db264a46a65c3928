#pragma once

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/distributed/sums.hpp"

namespace echelon::schur {

// The term z z' / (z' S z) of S^-1, where z is the constant pressure. In an enclosed flow only a
// pin or a small C holds that level, so it is a lone tiny eigenvalue of S.
template <class T>
class PressureLevel {
 public:
  // It does not communicate.
  PressureLevel(Device& device, const HostVectors<double>& z, double energy, int columns)
      : kernels_(device.kernels<T>()),
        launch_{z.layout.local_size(), z.layout.sum_block(), columns},
        z_(device, repeated(z, columns)),
        totals_(device, columns) {
    Csr<double> step;
    for (const double entry : z.values) {
      step.columns.push_back(0);
      step.values.push_back(-entry / energy);
      step.pointers.push_back(std::ssize(step.values));
    }
    pointers_ = Buffer<Offset>(device, step.pointers);
    columns_ = Buffer<LocalIndex>(device, step.columns);
    values_ = Buffer<double>(device, step.values);
  }

  // Collective.
  void measure(View<const T> r) {
    kernels_.run(Dot<T>{z_.view(), r, totals_.shares()}, launch_);
    totals_.combine();
  }
  // p += z z' r / (z' S z), for the r that was last measured.
  void add_to(View<T> p) {
    const RowsView<double> step{pointers_.data(), columns_.data(), values_.data()};
    kernels_.run(NullSubtract<T>{step, totals_.values(), launch_.tasks, p}, launch_);
  }

 private:
  static HostVectors<T> repeated(const HostVectors<double>& z, int columns) {
    HostVectors<T> all(z.layout, columns);
    for (int c = 0; c < columns; ++c) {
      std::ranges::transform(z.values, all.column(c).begin(), convert<T, double>);
    }
    return all;
  }

  Kernels<T>& kernels_;
  Launch launch_;
  Vectors<T> z_;
  Sums totals_;
  // -z / (z' S z), as a sparse matrix of one column.
  Buffer<Offset> pointers_;
  Buffer<LocalIndex> columns_;
  Buffer<double> values_;
};

}  // namespace echelon::schur
