#include "solvers/distributed/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/threads.hpp"
#include "comm/relay.hpp"

namespace echelon {
namespace {

using Stages = HostArray<std::int32_t>;

// A deeper pipeline fills sooner, but cuts a rank's rows into less regular pieces.
constexpr std::int64_t chunks_per_rank = 8;
constexpr std::int64_t fewest_exports_per_chunk = 256;

// The row that a solve on one rank would take at this turn.
LocalIndex row_at(const Pattern& triangle, Triangle side, LocalIndex turn) {
  return side == Triangle::lower ? turn : triangle.rows() - 1 - turn;
}

// All rows by ascending key, and in the solve's direction within a key.
HostArray<LocalIndex> rows_by(const Stages& keys, const Pattern& triangle, Triangle side) {
  HostArray<LocalIndex> rows(keys.size());
  const bool is_lower = side == Triangle::lower;
  if (is_lower ? std::ranges::is_sorted(keys) : std::ranges::is_sorted(keys, std::greater<>())) {
    for_each_index(triangle.rows(),
                   [&](LocalIndex turn) { rows[turn] = row_at(triangle, side, turn); });
    return rows;
  }
  std::vector<LocalIndex> next(*std::max_element(keys.begin(), keys.end()) + 2, 0);
  for (const std::int32_t key : keys) ++next[key + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (LocalIndex turn = 0; turn < triangle.rows(); ++turn) {
    const LocalIndex row = row_at(triangle, side, turn);
    rows[next[keys[row]]++] = row;
  }
  return rows;
}

// With one range a rank: cuts the rows that other ranks wait for into chunks, and gives each row
// the first chunk that needs it. The next rank can then start after one chunk, not after all.
Stages chunks_by_need(const Pattern& triangle, Triangle side, const HaloPlan& plan, int chunks) {
  if (plan.exported.empty()) return Stages(triangle.rows(), 0);
  Stages chunk(triangle.rows(), chunks);
  std::vector<LocalIndex> awaited = plan.exported;
  std::sort(awaited.begin(), awaited.end());
  awaited.erase(std::unique(awaited.begin(), awaited.end()), awaited.end());
  if (side == Triangle::upper) std::reverse(awaited.begin(), awaited.end());
  for (std::size_t k = 0; k < awaited.size(); ++k) {
    chunk[awaited[k]] = static_cast<std::int32_t>(k * chunks / awaited.size());
  }
  for (LocalIndex turn = triangle.rows() - 1; turn >= 0; --turn) {
    const LocalIndex row = row_at(triangle, side, turn);
    for (const LocalIndex needed : dependencies(triangle, side, row)) {
      if (!triangle.is_ghost(needed)) chunk[needed] = std::min(chunk[needed], chunk[row]);
    }
  }
  return chunk;
}

// That a row is solved in this stage, for a rank that has it as a ghost.
struct StageNews {
  LocalIndex position;  // in the segment between the two ranks
  std::int32_t stage;
};

// The ranks that read each own row.
class RowReaders {
 public:
  RowReaders(const HaloPlan& plan, LocalIndex rows) : is_read_(rows, false) {
    for (const Segment& part : plan.sends) {
      for (LocalIndex k = 0; k < part.count; ++k) {
        readers_.push_back({plan.exported[part.begin + k], part.peer, k});
        is_read_[readers_.back().row] = true;
      }
    }
    std::ranges::sort(readers_, {}, &Reader::row);
  }

  // Calls post(rank, news) for each.
  template <class Post>
  void tell(LocalIndex row, std::int32_t stage, Post post) const {
    if (!is_read_[row]) return;
    for (const Reader& reader : std::ranges::equal_range(readers_, row, {}, &Reader::row)) {
      post(reader.rank, StageNews{reader.position, stage});
    }
  }

 private:
  struct Reader {
    LocalIndex row;
    int rank;
    LocalIndex position;
  };

  std::vector<Reader> readers_;
  std::vector<bool> is_read_;
};

// Delays each row from its chunk to the first stage at which its inputs are there, in one sweep
// that follows the dependencies across ranks. Returns the stage that solves each ghost.
Stages settle_stages(const Communicator& comm, const Pattern& triangle, Triangle side,
                     const HaloPlan& plan, Stages& stage) {
  const RowReaders readers(plan, triangle.rows());
  Relay<StageNews> relay(comm);
  Stages ghost_stage(plan.ghost_count, -1);
  const auto stage_of_ghost = [&](LocalIndex ghost) {
    while (ghost_stage[ghost] < 0) {
      const Segment& from =
          *std::prev(std::ranges::upper_bound(plan.receives, ghost, {}, &Segment::begin));
      for (const StageNews& news : relay.receive(from.peer)) {
        ghost_stage[from.begin + news.position] = news.stage;
      }
    }
    return ghost_stage[ghost];
  };

  std::int32_t chunk = 0;
  for (const LocalIndex row : rows_by(stage, triangle, side)) {
    if (std::exchange(chunk, stage[row]) != stage[row]) relay.flush();
    std::int32_t earliest = stage[row];
    for (const LocalIndex needed : dependencies(triangle, side, row)) {
      earliest = std::max(earliest, triangle.is_ghost(needed)
                                        ? stage_of_ghost(needed - triangle.own_columns) + 1
                                        : stage[needed]);
    }
    stage[row] = earliest;
    readers.tell(row, earliest, [&](int rank, StageNews news) { relay.post(rank, news); });
  }
  relay.finish();
  return ghost_stage;
}

// With interleaved ranges: rehearses the solve. Ranks wait on each other in a ring there, so a
// message gets a whole stage to arrive, which also absorbs uneven stages. In each, a rank takes the
// earliest rows that are ready, up to a quarter of a range: the end of its next range, which waits
// for the start of its successor's, is then four stages and two messages away.
class Rehearsal {
 public:
  Rehearsal(const Layout& layout, const Pattern& triangle, Triangle side, const HaloPlan& plan)
      : layout_(layout),
        triangle_(triangle),
        side_(side),
        plan_(plan),
        readers_(plan, triangle.rows()),
        stage_(triangle.rows() + plan.ghost_count, unsolved) {}

  // The stages of the own rows and then of the ghosts. Collective.
  Stages run(const Communicator& comm, Offset fewest_rows) {
    for (now_ = 0; comm.any(turn_ < triangle_.rows() || !waiting_.empty() || !travelling_.empty());
         ++now_) {
      play_stage(fewest_rows);
      for (const auto& [from, letter] :
           comm.exchange(std::exchange(travelling_, std::exchange(news_, {})))) {
        const Offset first =
            std::ranges::lower_bound(plan_.receives, from, {}, &Segment::peer)->begin;
        for (const StageNews& news : letter) {
          stage_[triangle_.rows() + first + news.position] = news.stage;
        }
      }
    }
    return std::move(stage_);
  }

 private:
  static constexpr std::int32_t unsolved = -1;

  void play_stage(Offset fewest_rows) {
    if (turn_ == triangle_.rows() && waiting_.empty()) return;
    const LocalIndex earliest = waiting_.empty() ? row_at(triangle_, side_, turn_) : waiting_[0];
    const Layout::Range& range = *std::prev(
        std::ranges::upper_bound(layout_.ranges(), earliest, {}, &Layout::Range::local_begin));
    room_ = std::max((range.end - range.begin + 3) / 4, fewest_rows);
    const Offset most_waiting = 8 * room_;

    std::size_t kept = 0;
    for (const LocalIndex row : waiting_) {
      if (room_ == 0 || !take(row)) waiting_[kept++] = row;
    }
    waiting_.resize(kept);
    while (room_ > 0 && turn_ < triangle_.rows() && std::ssize(waiting_) < most_waiting) {
      const LocalIndex row = row_at(triangle_, side_, turn_++);
      if (!take(row)) waiting_.push_back(row);
    }
  }

  bool take(LocalIndex row) {
    std::int32_t lowest = 0;
    for (const LocalIndex needed : dependencies(triangle_, side_, row)) {
      lowest = std::min(lowest, stage_[needed]);
    }
    if (lowest == unsolved) return false;
    stage_[row] = now_;
    --room_;
    readers_.tell(row, now_, [this](int rank, StageNews news) { news_[rank].push_back(news); });
    return true;
  }

  const Layout& layout_;
  const Pattern& triangle_;
  Triangle side_;
  const HaloPlan& plan_;
  RowReaders readers_;
  Stages stage_;
  std::int32_t now_ = 0;
  LocalIndex turn_ = 0;  // rows before this one are solved or waiting
  std::vector<LocalIndex> waiting_;
  Offset room_ = 0;
  Mail<StageNews> news_;
  Mail<StageNews> travelling_;
};

// With coloured blocks, the layout's shares come in rounds within which no rank reads another, and
// each round is a stage. Returns each share's, or nothing if there are too many. Collective.
Stages stages_of_shares(const Communicator& comm, const Layout& layout, const Pattern& triangle,
                        std::span<const GlobalIndex> ghosts, Triangle side) {
  const auto count = std::ssize(layout.shares());
  const auto turn_of = [&](GlobalIndex row) {
    const auto share = static_cast<std::int64_t>(layout.share_of(row));
    return side == Triangle::lower ? share : count - 1 - share;
  };
  std::vector<std::int64_t> ghost_turns(ghosts.size());
  std::ranges::transform(ghosts, ghost_turns.begin(), turn_of);
  std::vector<std::int64_t> last_read(count, -1);  // of other ranks' shares
  for (const Layout::Range& range : layout.ranges()) {
    const auto columns = std::span(
        triangle.columns.data() + triangle.pointers[range.local_begin],
        triangle.columns.data() + triangle.pointers[range.local_begin + (range.end - range.begin)]);
    std::int64_t last = -1;
    for (const LocalIndex j : columns) {
      if (triangle.is_ghost(j)) last = std::max(last, ghost_turns[j - triangle.own_columns]);
    }
    last_read[turn_of(range.begin)] = last;
  }
  comm.combine(Combine::max, last_read);
  Stages stages(count);
  std::int32_t stage = 0;
  for (std::int64_t turn = 0, first = 0; turn < count; ++turn) {
    if (last_read[turn] >= first) {
      first = turn;
      ++stage;
    }
    stages[turn] = stage;
  }
  if (side == Triangle::upper) std::ranges::reverse(stages);
  // The bands of a wavefront, and colours that end within a block, chain from rank to rank.
  return 3 * (stage + 1) <= 2 * count ? stages : Stages();
}

// The same as assign_stages, from those.
Stages follow_shares(const Layout& layout, std::span<const GlobalIndex> ghosts,
                     const Stages& of_shares, Stages& stage) {
  stage.resize(layout.local_size());
  for (const Layout::Range& range : layout.ranges()) {
    std::fill_n(stage.begin() + range.local_begin, range.end - range.begin,
                of_shares[layout.share_of(range.begin)]);
  }
  Stages ghost_stage(ghosts.size());
  std::ranges::transform(ghosts, ghost_stage.begin(),
                         [&](GlobalIndex ghost) { return of_shares[layout.share_of(ghost)]; });
  return ghost_stage;
}

// Fills `stage` for the own rows, and returns the stage that solves each ghost. Collective.
Stages assign_stages(const Communicator& comm, const Layout& layout, const Pattern& triangle,
                     Triangle side, const HaloPlan& plan, std::int64_t stage_nonzeros,
                     Stages& stage) {
  if (!layout.contiguous()) {
    // Interleaved ranges need their short stages, or the ranks would only take turns.
    const Offset fewest_rows = stage_nonzeros / 16 * triangle.rows() / (triangle.nonzeros() + 1);
    stage = Rehearsal(layout, triangle, side, plan).run(comm, fewest_rows);
    Stages ghost_stage(stage.begin() + triangle.rows(), stage.end());
    stage.resize(triangle.rows());
    return ghost_stage;
  }
  const auto chunks = static_cast<int>(
      std::clamp(std::min(comm.max(triangle.nonzeros()) / stage_nonzeros,
                          comm.max(std::ssize(plan.exported)) / fewest_exports_per_chunk),
                 std::int64_t{1}, chunks_per_rank * comm.size()));
  stage = chunks_by_need(triangle, side, plan, chunks);
  const bool alone = plan.exported.empty() && plan.ghost_count == 0;
  return alone ? Stages() : settle_stages(comm, triangle, side, plan, stage);
}

// Reorders the entries of a halo by stage, keeping their order within each peer's message. Returns
// the old position of each, and adds the messages to `rounds`.
template <class StageOf>
std::vector<Offset> split_by_stage(std::span<const Segment> segments, StageOf stage_of,
                                   std::map<std::int32_t, Schedule::Round>& rounds,
                                   std::vector<Segment> Schedule::Round::*direction) {
  std::map<std::pair<std::int32_t, int>, std::vector<Offset>> messages;
  for (const Segment& part : segments) {
    for (Offset k = part.begin; k < part.begin + part.count; ++k) {
      messages[{stage_of(k), part.peer}].push_back(k);
    }
  }
  std::vector<Offset> positions;
  for (const auto& [key, entries] : messages) {
    (rounds[key.first].*direction)
        .push_back({key.second, std::ssize(positions), std::ssize(entries)});
    positions.insert(positions.end(), entries.begin(), entries.end());
  }
  return positions;
}

}  // namespace

Schedule plan_schedule(const Communicator& comm, const Layout& layout, const Pattern& triangle,
                       std::span<const GlobalIndex> ghosts, Triangle side,
                       std::int64_t stage_nonzeros) {
  const HaloPlan plan = plan_halo(comm, layout, ghosts);
  Stages stage;
  const Stages of_shares =
      layout.contiguous() ? Stages() : stages_of_shares(comm, layout, triangle, ghosts, side);
  const Stages ghost_stage =
      of_shares.empty() ? assign_stages(comm, layout, triangle, side, plan, stage_nonzeros, stage)
                        : follow_shares(layout, ghosts, of_shares, stage);

  Schedule schedule;
  std::map<std::int32_t, Schedule::Round> rounds;
  const auto export_stage = [&](Offset k) { return stage[plan.exported[k]]; };
  for (const Offset k : split_by_stage(plan.sends, export_stage, rounds, &Schedule::Round::sends)) {
    schedule.exported.push_back(plan.exported[k]);
  }
  const auto arrival_stage = [&](Offset g) { return ghost_stage[g]; };
  StagedRows& order = schedule.order;
  order.ghost_slots.resize(ghosts.size());
  LocalIndex slot = 0;
  for (const Offset g :
       split_by_stage(plan.receives, arrival_stage, rounds, &Schedule::Round::receives)) {
    order.ghost_slots[g] = slot++;
  }

  schedule.overlapped = !layout.contiguous() && of_shares.empty();
  if (schedule.overlapped) {
    for (const std::int32_t sent_in : ghost_stage) rounds.try_emplace(sent_in + 1);
  }

  // Stages with no message between them run as one.
  order.side = side;
  order.rows = rows_by(stage, triangle, side);
  for (auto& [number, round] : rounds) {
    const auto end = std::ranges::upper_bound(order.rows, number, {},
                                              [&](LocalIndex row) { return stage[row]; });
    order.stage_starts.push_back(static_cast<LocalIndex>(end - order.rows.begin()));
    schedule.rounds.push_back(std::move(round));
  }
  if (order.stage_starts.back() < triangle.rows()) {
    order.stage_starts.push_back(triangle.rows());
    schedule.rounds.emplace_back();
  }
  return schedule;
}

}  // namespace echelon
