#include "solvers/direct/numeric/assembly.hpp"

#include <numeric>
#include <optional>

namespace echelon {

template <class F>
std::unique_ptr<Contribution<F>> FrontAssembler<F>::run(LocalIndex number,
                                                        std::span<const PlacedEntry<F>> entries,
                                                        std::span<Child<F>> children) {
  const Front& front = analysis_.fronts[number];
  const BlockOwners owners(front, number);
  place_of_.resize(analysis_.position.size());  // by the thread that uses it
  LocalIndex delayed = 0;
  for (Child<F>& child : children) {
    if (front.ranks > 1) introduce(child, owners);
    delayed += child.contribution->delayed;
  }
  std::vector<LocalIndex> border = border_of(front, entries, children);
  LocalIndex size = delayed;
  for (LocalIndex i = 0; i < front.pivots; ++i) place_of_[front.first + i] = size++;
  for (const LocalIndex position : border) place_of_[position] = size++;
  auto result = std::make_unique<Contribution<F>>(
      Contribution<F>{{pool_, owners, size, !rules_.general()}, 0, delayed, std::move(border)});

  FrontMatrix<F>& matrix = result->matrix;
  for (const PlacedEntry<F>& entry : entries) {
    const LocalIndex column = place_of_[entry.column];
    if (owners.of_column(column) == comm_.rank())
      *matrix.at(place_of_[entry.row], column) = entry.value;
  }
  LocalIndex next_delayed = 0;
  for (Child<F>& child : children) {
    const Contribution<F>& part = *child.contribution;
    child.places.resize(part.size());
    std::iota(child.places.begin(), child.places.begin() + part.delayed, next_delayed);
    next_delayed += part.delayed;
    std::ranges::transform(part.border, child.places.begin() + part.delayed,
                           [&](LocalIndex position) { return place_of_[position]; });
    add_child(child, matrix);
  }
  return result;
}

// Tells the shape of a child's contribution to those of its parent's ranks that had no part in it.
template <class F>
void FrontAssembler<F>::introduce(Child<F>& child, const BlockOwners& parents) {
  const BlockOwners owners(analysis_.fronts[child.number], child.number);
  std::array<LocalIndex, 4> shape{};
  Requests transfers(comm_, Tag::letter);
  if (comm_.rank() == owners.first_rank()) {
    const Contribution<F>& part = *child.contribution;
    shape = {part.matrix.size(), part.eliminated, part.delayed, part.tail};
    for (int rank = parents.first_rank(); rank < parents.end_rank(); ++rank) {
      if (owners.includes(rank)) continue;
      transfers.send(rank, shape.data(), sizeof shape);
      transfers.send(rank, part.border.data(), size_in_bytes(part.border));
    }
  } else if (!owners.includes(comm_.rank())) {
    transfers.receive(owners.first_rank(), shape.data(), sizeof shape);
    transfers.wait();
    const auto [size, eliminated, delayed, tail] = shape;
    child.contribution = std::make_unique<Contribution<F>>(
        Contribution<F>{{pool_, owners, size, !rules_.general()},
                        eliminated,
                        delayed,
                        std::vector<LocalIndex>(size - eliminated - delayed),
                        tail});
    std::vector<LocalIndex>& border = child.contribution->border;
    transfers.receive(owners.first_rank(), border.data(), size_in_bytes(border));
  }
  transfers.wait();
}

template <class F>
std::vector<LocalIndex> FrontAssembler<F>::border_of(const Front& front,
                                                     std::span<const PlacedEntry<F>> entries,
                                                     std::span<const Child<F>> children) {
  constexpr LocalIndex seen = -1;
  const LocalIndex end = front.first + front.pivots;
  border_.clear();
  const auto note = [&](LocalIndex position) {
    if (position >= end && std::exchange(place_of_[position], seen) != seen)
      border_.push_back(position);
  };
  // What each source adds is sorted, and merged with the rest.
  const auto merge_from = [&](std::size_t known) {
    if (known == 0 || known == border_.size()) return;
    merged_.resize(border_.size());
    std::merge(border_.begin(), border_.begin() + known, border_.begin() + known, border_.end(),
               merged_.begin());
    border_.swap(merged_);
  };
  for (const Child<F>& child : children) {
    const std::size_t known = border_.size();
    std::ranges::for_each(child.contribution->border, note);
    merge_from(known);
  }
  const std::size_t known = border_.size();
  for (const PlacedEntry<F>& entry : entries) note(std::max(entry.row, entry.column));
  std::sort(border_.begin() + known, border_.end());
  merge_from(known);
  return border_;
}

// Columns go straight from the child's blocks, as many at a time as share their two ranks.
template <class F>
void FrontAssembler<F>::add_child(Child<F>& child, FrontMatrix<F>& front) {
  FrontMatrix<F>& source = child.contribution->matrix;
  const LocalIndex skipped = child.contribution->eliminated;
  const LocalIndex size = source.size();
  const auto place = [&](LocalIndex column) { return child.places[column - skipped]; };
  const auto top = [&](LocalIndex column) { return rules_.general() ? skipped : column; };
  const auto for_each_run = [&](auto visit) {
    for (LocalIndex first = skipped, end = 0; first < size; first = end) {
      const int to = front.owners().of_column(place(first));
      const LocalIndex limit = source.block_end(first / block_columns);
      for (end = first + 1; end < limit && front.owners().of_column(place(end)) == to;) ++end;
      const Offset entries = (end - first - 1) * source.step_at(first) + size - top(first);
      visit(first, end, source.owners().of_column(first), to, entries);
    }
  };

  const int me = comm_.rank();
  const bool shared = front.owners().end_rank() - front.owners().first_rank() > 1;
  std::optional<Requests> transfers;
  std::optional<Requests> sends;
  if (shared) {
    transfers.emplace(comm_, Tag::letter);
    sends.emplace(comm_, Tag::letter);
    for_each_run([&](LocalIndex first, LocalIndex /*end*/, int from, int to, Offset entries) {
      if (from == me && to != me)
        sends->send(to, source.at(top(first), first), entries * sizeof(F));
    });
  }
  for_each_run([&](LocalIndex first, LocalIndex end, int from, int to, Offset entries) {
    if (to != me) return;
    if (from != me) {
      arrived_.reshape(entries, 1);
      transfers.value().receive(from, &arrived_(0, 0), entries * sizeof(F));
      transfers.value().wait();
    }
    const F* const run = from == me ? source.at(top(first), first) : &arrived_(0, 0);
    const auto add_columns = [&](LocalIndex low, LocalIndex high) {
      for (LocalIndex column = first + low; column < first + high; ++column) {
        // The places count from row 0, which a block of a symmetric front may not have.
        const LocalIndex origin = front.top_of(place(column));
        rules_.dense.scatter_add(
            run + (column - first) * source.step_at(first) + (top(column) - top(first)),
            &child.places[top(column) - skipped], size - top(column),
            front.at(origin, place(column)), origin);
      }
    };
    for (LocalIndex column = first; column < end; ++column) front.make_block_of(place(column));
    work_in_parts(end - first, size - top(first), 1, add_columns);
    if (!shared) source.release_before(end);
  });
  if (sends) sends->wait();
  source.release_before(size);
}

#define INSTANTIATE(F) template class FrontAssembler<F>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
