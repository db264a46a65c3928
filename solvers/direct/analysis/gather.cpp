#include "solvers/direct/analysis/gather.hpp"

#include <numeric>

namespace echelon {
namespace {

// Calls visit(owner, first row, rows) for each share that has rows.
template <class Visit>
void for_each_share(const Layout& layout, Visit visit) {
  const auto shares = layout.shares();
  for (std::size_t k = 0; k < shares.size(); ++k) {
    const GlobalIndex end = k + 1 < shares.size() ? shares[k + 1].begin : layout.global_size();
    if (end > shares[k].begin) visit(shares[k].owner, shares[k].begin, end - shares[k].begin);
  }
}

void write_global_columns(const DistributedPattern& pattern, Offset begin, Offset end,
                          LocalIndex* out) {
  for (Offset k = begin; k < end; ++k) *out++ = pattern.global_column(pattern.local.columns[k]);
}

// Each share's rows arrive in their places, with no copy on rank 0.
void receive_shares(const Communicator& comm, const DistributedPattern& pattern,
                    HostArray<LocalIndex>& lengths, Pattern& whole) {
  const Pattern& local = pattern.local;
  Requests requests(comm, Tag::letter);
  for_each_share(pattern.layout, [&](int owner, GlobalIndex first, GlobalIndex rows) {
    if (owner != 0) requests.receive(owner, &lengths[first], rows * sizeof(LocalIndex));
  });
  pattern.layout.for_each([&](LocalIndex i, GlobalIndex row) { lengths[row] = local.length(i); });
  requests.wait();
  std::inclusive_scan(lengths.begin(), lengths.end(), whole.pointers.begin() + 1, std::plus(),
                      Offset{0});

  for_each_share(pattern.layout, [&](int owner, GlobalIndex first, GlobalIndex rows) {
    LocalIndex* const place = whole.columns.data() + whole.pointers[first];
    const Offset count = whole.pointers[first + rows] - whole.pointers[first];
    if (owner != 0) {
      requests.receive(owner, place, count * sizeof(LocalIndex));
    } else {
      const Offset begin = local.pointers[pattern.layout.to_local(first)];
      write_global_columns(pattern, begin, begin + count, place);
    }
  });
  requests.wait();
}

void send_shares(const Communicator& comm, const DistributedPattern& pattern,
                 HostArray<LocalIndex>& lengths, HostArray<LocalIndex>& columns) {
  const Pattern& local = pattern.local;
  const auto for_own_shares = [&](auto visit) {
    for_each_share(pattern.layout, [&](int owner, GlobalIndex first, GlobalIndex rows) {
      if (owner == comm.rank()) visit(pattern.layout.to_local(first), rows);
    });
  };
  Requests requests(comm, Tag::letter);
  for (LocalIndex i = 0; i < local.rows(); ++i) lengths[i] = local.length(i);
  for_own_shares([&](LocalIndex i, GlobalIndex rows) {
    requests.send(0, &lengths[i], rows * sizeof(LocalIndex));
  });
  write_global_columns(pattern, 0, local.nonzeros(), columns.data());
  for_own_shares([&](LocalIndex i, GlobalIndex rows) {
    const Offset count = local.pointers[i + rows] - local.pointers[i];
    requests.send(0, columns.data() + local.pointers[i], count * sizeof(LocalIndex));
  });
  requests.wait();
}

}  // namespace

Pattern gather_pattern(const Communicator& comm, const DistributedPattern& pattern) {
  const auto rows = static_cast<LocalIndex>(pattern.layout.global_size());
  const Offset nonzeros = comm.sum(pattern.local.nonzeros());
  Pattern whole;
  HostArray<LocalIndex> lengths;
  HostArray<LocalIndex> columns;
  // This and the barrier also keep the messages apart from the letters of any exchange.
  comm.agree([&] {
    if (comm.is_root()) {
      lengths.resize(rows);
      whole.pointers.resize(rows + 1);
      whole.columns.resize(nonzeros);
      whole.own_columns = rows;
    } else {
      lengths.resize(pattern.local.rows());
      columns.resize(pattern.local.nonzeros());
    }
  });
  if (comm.is_root()) {
    receive_shares(comm, pattern, lengths, whole);
  } else {
    send_shares(comm, pattern, lengths, columns);
  }
  comm.barrier();
  return whole;
}

}  // namespace echelon
