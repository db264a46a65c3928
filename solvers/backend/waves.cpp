#include "solvers/backend/waves.hpp"

#include <algorithm>
#include <numeric>

#include "base/threads.hpp"
#include "comm/layout.hpp"

namespace echelon {
namespace {

// A row that depends on one so many granules back belongs to the next colour, not to the same
// block.
constexpr int longest_tie = 64;

// A stage's rows within one block of the layout, which stay on one thread.
struct Granule {
  LocalIndex first;  // a position in the order
  LocalIndex end;
  Offset work = 0;
  std::vector<LocalIndex> reads;  // blocks
};

LocalIndex block_of_row(LocalIndex row) { return row / largest_sum_block; }

std::vector<Granule> granules_of(const Pattern& triangle, const StagedRows& order) {
  std::vector<Granule> granules;
  for (int stage = 0; stage < order.stage_count(); ++stage) {
    const LocalIndex* const rows = order.rows.data();
    const LocalIndex stage_end = order.stage_starts[stage + 1];
    for (LocalIndex first = order.stage_starts[stage]; first < stage_end;) {
      const LocalIndex block = block_of_row(rows[first]);
      LocalIndex end = first + 1;
      while (end < stage_end && block_of_row(rows[end]) == block) ++end;
      granules.push_back({std::exchange(first, end), end});
    }
  }
  Split(granules.size(), 16).each([&](std::size_t first, std::size_t end) {
    std::vector<std::size_t> last_reader(block_of_row(triangle.own_columns) + 2, granules.size());
    for (std::size_t g = first; g < end; ++g) {
      Granule& granule = granules[g];
      for (LocalIndex k = granule.first; k < granule.end; ++k) {
        granule.work += triangle.length(order.rows[k]) + 2;
        for (const LocalIndex column : triangle.columns_of(order.rows[k])) {
          const LocalIndex block = block_of_row(column);
          if (triangle.is_ghost(column) || last_reader[block] == g) continue;
          last_reader[block] = g;
          granule.reads.push_back(block);
        }
      }
    }
  });
  return granules;
}

class WaveFinder {
 public:
  WaveFinder(const Pattern& triangle, const StagedRows& order)
      : order_(order),
        granules_(granules_of(triangle, order)),
        latest_(block_of_row(triangle.own_columns) + 1, -1) {
    waves_.parts = thread_count();
  }

  // False if no wave has several parts.
  bool run() {
    int g = 0;
    for (int stage = 0; stage < order_.stage_count(); ++stage) {
      follows_lone_wave_ = false;
      while (g < std::ssize(granules_) && granules_[g].first < order_.stage_starts[stage + 1]) {
        g = add_wave(g, order_.stage_starts[stage + 1]);
      }
      waves_.stage_starts.push_back(static_cast<int>(waves_.borders.size() - 1) / waves_.parts);
    }
    return has_company_;
  }
  Waves take() { return std::move(waves_); }

 private:
  // Returns the granule after it.
  int add_wave(int first, LocalIndex stage_end) {
    std::vector<int> cuts;  // nothing from one on reads the wave's granules before it
    int g = first;
    for (; g < std::ssize(granules_) && granules_[g].first < stage_end; ++g) {
      int earliest = g;
      for (const LocalIndex block : granules_[g].reads) {
        if (latest_[block] >= first) earliest = std::min(earliest, latest_[block]);
      }
      if (g - earliest > longest_tie) break;
      cuts.push_back(g);
      while (cuts.back() > earliest) cuts.pop_back();
      latest_[block_of_row(order_.rows[granules_[g].first])] = g;
    }
    deal(cuts, g);
    return g;
  }

  // The piece between two cuts goes to the part that holds its middle.
  void deal(std::span<const int> cuts, int end) {
    const auto work_between = [this](int from, int to) {
      Offset work = 0;
      for (int g = from; g < to; ++g) work += granules_[g].work;
      return work;
    };
    const Offset total = work_between(cuts.front(), end);
    const LocalIndex wave_end = granules_[end - 1].end;
    const Offset parts =
        std::min<Offset>({total / least_steps_of_part, std::ssize(cuts), waves_.parts});
    if (parts <= 1 && follows_lone_wave_)
      waves_.borders.resize(waves_.borders.size() - waves_.parts);
    follows_lone_wave_ = parts <= 1;
    has_company_ = has_company_ || parts > 1;
    const std::size_t size = waves_.borders.size() + waves_.parts;
    Offset before = 0;
    Offset part = 0;
    for (std::size_t c = 0; c < cuts.size() && parts > 1; ++c) {
      const Offset work = work_between(cuts[c], c + 1 < cuts.size() ? cuts[c + 1] : end);
      for (; part < (before + work / 2) * parts / total; ++part) {
        waves_.borders.push_back(granules_[cuts[c]].first);
      }
      before += work;
    }
    waves_.borders.resize(size, wave_end);
  }

  const StagedRows& order_;
  std::vector<Granule> granules_;
  std::vector<int> latest_;  // for each block, the last granule that has rows of it
  Waves waves_;
  bool follows_lone_wave_ = false;
  bool has_company_ = false;
};

}  // namespace

Waves find_waves(const Pattern& triangle, const StagedRows& order) {
  if (thread_count() > 1 && triangle.nonzeros() >= 2 * least_steps_of_part) {
    WaveFinder finder(triangle, order);
    if (finder.run()) return finder.take();
  }
  Waves by_stage{1, order.stage_starts, std::vector<int>(order.stage_starts.size())};
  std::iota(by_stage.stage_starts.begin(), by_stage.stage_starts.end(), 0);
  return by_stage;
}

}  // namespace echelon
