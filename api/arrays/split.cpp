#include "api/arrays/split.hpp"

#include <algorithm>
#include <numeric>

namespace echelon {

RankSplit::RankSplit(std::span<const std::int64_t> rows_of_ranks) {
  std::partial_sum(rows_of_ranks.begin(), rows_of_ranks.end(), std::back_inserter(starts_));
}

RankSplit::RankSplit(const Layout& layout, int ranks) : starts_(ranks + 1, layout.global_size()) {
  if (!layout.contiguous()) throw std::logic_error("a caller's rows meet a scattered layout");
  for (const Layout::Share& share : layout.shares()) {
    starts_[share.owner] = std::min(starts_[share.owner], share.begin);
  }
  for (int rank = ranks - 1; rank >= 0; --rank) {
    starts_[rank] = std::min(starts_[rank], starts_[rank + 1]);
  }
}

std::vector<Portion> RankSplit::portions(int rank, const RankSplit& other) const {
  const GlobalIndex begin = starts_[rank];
  std::vector<Portion> found;
  for (GlobalIndex first = begin; first < starts_[rank + 1];) {
    const auto next = std::ranges::upper_bound(other.starts_, first);
    const GlobalIndex end = std::min(starts_[rank + 1], *next);
    found.push_back(
        {static_cast<int>(next - other.starts_.begin()) - 1, first - begin, end - begin});
    first = end;
  }
  return found;
}

}  // namespace echelon
