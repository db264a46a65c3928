#include "solvers/sparse/host_vectors.hpp"

#include <algorithm>

namespace echelon {

template <class To, class From>
HostVectors<To> convert_vectors(const Communicator& comm, const HostVectors<From>& vectors) {
  HostVectors<To> result;
  comm.agree([&] {
    result = HostVectors<To>(vectors.layout, vectors.columns);
    for (std::size_t k = 0; k < vectors.values.size(); ++k) {
      result.values[k] = convert<To>(vectors.values[k]);
      if (is_finite(result.values[k]) || !is_finite(vectors.values[k])) continue;
      throw bad_input(
          "the entry of size {:g} in row {} (counting from 0) is too large for single precision\n"
          "  use `precision: double`, or scale the vector",
          magnitude(vectors.values[k]),
          vectors.layout.to_global(static_cast<LocalIndex>(k % vectors.rows())));
    }
  });
  return result;
}

template <class T>
HostVectors<T> redistribute(const Communicator& comm, const HostVectors<T>& vectors,
                            const Layout& target) {
  if (vectors.layout == target) return vectors;
  // Both sides walk their blocks in global order, so letters need no indices.
  const LocalIndex block = target.sum_block();
  Mail<T> outgoing;
  for (LocalIndex first = 0; first < vectors.layout.local_size(); first += block) {
    const LocalIndex count = std::min(block, vectors.layout.local_size() - first);
    std::vector<T>& letter = outgoing[target.owner(vectors.layout.to_global(first))];
    for (int c = 0; c < vectors.columns; ++c) {
      const auto part = vectors.column(c).subspan(first, count);
      letter.insert(letter.end(), part.begin(), part.end());
    }
  }
  const Mail<T> incoming = comm.exchange(std::move(outgoing));

  HostVectors<T> result(target, vectors.columns);
  std::map<int, std::size_t> taken;
  for (LocalIndex first = 0; first < target.local_size(); first += block) {
    const LocalIndex count = std::min(block, target.local_size() - first);
    const int from = vectors.layout.owner(target.to_global(first));
    for (int c = 0; c < vectors.columns; ++c) {
      std::copy_n(&incoming.at(from)[taken[from]], count, &result.column(c)[first]);
      taken[from] += count;
    }
  }
  return result;
}

#define INSTANTIATE(T)                                                                          \
  template HostVectors<T> convert_vectors<T>(const Communicator&, const HostVectors<Wide<T>>&); \
  template HostVectors<T> redistribute(const Communicator&, const HostVectors<T>&, const Layout&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE
template HostVectors<double> convert_vectors<double>(const Communicator&,
                                                     const HostVectors<float>&);
template HostVectors<Complex64> convert_vectors<Complex64>(const Communicator&,
                                                           const HostVectors<Complex32>&);
template HostVectors<Complex64> convert_vectors<Complex64>(const Communicator&,
                                                           const HostVectors<double>&);

}  // namespace echelon
