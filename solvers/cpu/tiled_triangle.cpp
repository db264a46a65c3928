#include "solvers/cpu/tiled_triangle.hpp"

#include <algorithm>

#include "solvers/cpu/diagonals.hpp"
#include "solvers/cpu/node.hpp"
#include "solvers/cpu/tile_planner.hpp"

namespace echelon {
namespace {

// Fewer slices are not worth breaking a tile of irregular rows for.
constexpr int fewest_slices = 4;
// A tile prefetches the next one's vectors, which should not be too far ahead.
constexpr int most_tile_slices = 64;
// The vectors of an irregular tile stay in the first cache.
constexpr std::size_t most_rows_of_one_column = 512;
constexpr std::size_t most_rows_of_several = 160;
constexpr LocalIndex most_rows_in_nodes = 256;
// So many rows decide whether a tile of nodes starts.
constexpr Offset node_trial_rows = 24;

template <class T, class Stored>
class Tiler {
 public:
  Tiler(const Csr<T>& triangle, const StagedRows& order, int columns)
      : a_(triangle),
        order_(order),
        lower_(order.side == Triangle::lower),
        has_ghosts_(!order.ghost_slots.empty()),
        planner_(triangle, order.side,
                 columns == 1 ? most_rows_of_one_column : most_rows_of_several),
        solved_in_block_(triangle.rows() / largest_sum_block + 1, 0) {
    to_.side = order.side;
    to_.rows = triangle.rows();
  }

  TiledTriangle<T, Stored> tile(const Waves& waves, int part) {
    Offset own_rows = 0;
    for (int wave = 0; wave < waves.count(); ++wave) {
      own_rows += std::ssize(waves.rows_of(order_, wave, part));
    }
    // Upper bounds, or nearly, so that nothing is moved. Pages that are never written cost nothing.
    const Offset nonzeros =
        std::min(a_.nonzeros(), 2 * own_rows * (a_.nonzeros() / (a_.rows() + 1) + 1));
    to_.values.reserve(nonzeros * 4 / 3 + own_rows + 2 * slice_height);
    to_.narrow.reserve(nonzeros);
    to_.links.reserve(nonzeros);
    to_.reciprocals.reserve(2 * own_rows);
    add_margin();
    for (int wave = 0; wave < waves.count(); ++wave) {
      for (Rows rows = waves.rows_of(order_, wave, part); !rows.empty();) {
        std::size_t loose = 0;
        while (loose < rows.size() && !starts_slices(rows.subspan(loose))) loose += slice_height;
        loose = std::min(loose, rows.size());
        for (Rows left = rows.first(loose); !left.empty();) {
          starts_nodes(left) ? add_node_tile(left) : add_irregular_tile(left);
        }
        rows = rows.subspan(loose);
        while (find_slice(rows)) add_slice_tile(rows);
      }
      to_.wave_starts.push_back(to_.tiles.size());
    }
    open_tile(0, 0);
    add_margin();
    return std::move(to_);
  }

 private:
  using Rows = std::span<const LocalIndex>;

  static Stored stored(T value) {
    if constexpr (std::is_same_v<T, Stored>) {
      return -value;
    } else {
      return static_cast<Stored>(-value);
    }
  }

  // A node loads whole vectors that reach beyond its values.
  void add_margin() { std::fill_n(extend(to_.values, slice_height), slice_height, Stored{}); }

  LocalIndex lowest_of_slice(Rows rows) const { return rows[lower_ ? 0 : slice_height - 1]; }

  bool find_slice(Rows rows) {
    if (rows.size() < slice_height) return false;
    for (int r = 1; r < slice_height; ++r) {
      if (rows[r] != rows[0] + (lower_ ? r : -r)) return false;
    }
    const LocalIndex first = lowest_of_slice(rows);
    return found_.find(a_, first, a_.own_columns) &&
           (is_complex<T> || !is_smaller_in_nodes(a_, first, found_));
  }

  bool starts_slices(Rows rows) {
    for (std::size_t s = 0; s < fewest_slices; ++s) {
      if (!find_slice(rows.subspan(s * slice_height))) return false;
    }
    return true;
  }

  LocalIndex reach_of(LocalIndex row) const {
    if (a_.length(row) == 1) return 0;
    const LocalIndex column = a_.columns[planner_.position(row, 0)];
    return a_.is_ghost(column) ? 0 : column - row - (column - row) / 32;
  }

  void open_tile(LocalIndex lowest_row, LocalIndex reach) {
    const auto size = [](const auto& stream) { return static_cast<LocalIndex>(stream.size()); };
    to_.tiles.push_back({lowest_row, reach, size(to_.slices), size(to_.nodes), size(to_.runs),
                         size(to_.finished), std::ssize(to_.reciprocals), std::ssize(to_.links),
                         std::ssize(to_.values), std::ssize(to_.narrow), std::ssize(to_.wide),
                         std::ssize(to_.masks)});
  }

  void add_diagonal_entry(LocalIndex row, T& to) {
    to = reciprocal(a_.values[diagonal_position(a_, order_.side, row)]);
    const LocalIndex first = row / largest_sum_block * largest_sum_block;
    const LocalIndex count = std::min(largest_sum_block, a_.rows() - first);
    if (++solved_in_block_[row / largest_sum_block] == count)
      to_.finished.push_back({first, count});
  }

  // Starts with the slice that was just found.
  void add_slice_tile(Rows& rows) {
    while (to_.values.size() % slice_height != 0) to_.values.push_back(Stored{});  // for alignment
    open_tile(lowest_of_slice(rows), reach_of(rows[0]));
    for (int count = 1;; ++count) {
      const LocalIndex first = lowest_of_slice(rows);
      const LocalIndex next_row = rows[0] + (lower_ ? slice_height : -slice_height);
      add_slice(first);
      to_.tiles.back().lowest_row = std::min(to_.tiles.back().lowest_row, first);
      rows = rows.subspan(slice_height);
      if (count == most_tile_slices || rows.empty() || rows[0] != next_row || !find_slice(rows)) {
        return;
      }
    }
  }

  void add_slice(LocalIndex first) {
    const int width = found_.width - 1;
    const auto in_solve_order = [&](int d) { return lower_ ? d : width - d; };
    std::array<LocalIndex, longest_chained_row> offsets;
    int outer = 0;
    found_.copy_values(a_, first, by_diagonal_.data());
    Stored* values = extend(to_.values, width * slice_height);
    std::uint8_t* masks = extend(to_.masks, found_.masked ? width : 0);
    for (int d = 0; d < width; ++d) {
      offsets[d] = found_.offsets[in_solve_order(d)];
      if (std::abs(offsets[d]) >= slice_height) outer = d + 1;
      if (found_.masked) masks[d] = found_.masks[in_solve_order(d)];
      const T* diagonal = &by_diagonal_[in_solve_order(d) * slice_height];
      for (int r = 0; r < slice_height; ++r) values[d * slice_height + r] = stored(diagonal[r]);
    }
    T* reciprocals = extend(to_.reciprocals, slice_height);
    for (int r = 0; r < slice_height; ++r) add_diagonal_entry(first + r, reciprocals[r]);

    const auto wide = std::span(offsets).first(width);
    const bool repeats = std::ssize(to_.slices) > to_.tiles.back().slice &&
                         to_.slices.back().outer + to_.slices.back().inner == width &&
                         std::ranges::equal(wide, std::span(to_.wide).last(width));
    if (!repeats) std::ranges::copy(wide, extend(to_.wide, width));
    to_.slices.push_back({static_cast<std::uint8_t>(outer),
                          static_cast<std::uint8_t>(width - outer), found_.masked, repeats});
  }

  int step() const { return lower_ ? 1 : -1; }

  bool find_node(Rows rows) {
    // The solve loads a whole slice's worth of b.
    const LocalIndex last = rows[0] + step() * (slice_height - 1);
    if (last < 0 || last >= a_.rows()) return false;
    const auto is_near = [&](LocalIndex row) {
      return std::abs(a_.columns[planner_.position(row, 0)] - row) <= narrow_reach &&
             !(has_ghosts_ && a_.reads_ghosts(row));
    };
    rows = rows.first(std::min<std::size_t>(rows.size(), slice_height));
    rows = Rows(rows.begin(), std::ranges::find_if_not(rows, is_near));
    if (rows.empty()) return false;
    node_.find(a_, rows, step(),
               lower_ ? Node::Range{0, rows[0]} : Node::Range{rows[0] + 1, a_.rows()});
    return true;
  }

  bool starts_nodes(Rows rows) {
    if (is_complex<T> || std::ssize(rows) < node_trial_rows) return false;
    Offset entries = 0;
    Offset columns = 0;
    for (Offset taken = 0; taken < node_trial_rows; taken += node_.height()) {
      if (rows[taken] != rows[0] + step() * taken || !find_node(rows.subspan(taken))) {
        return false;
      }
      entries += node_.entries();
      columns += node_.width();
    }
    // Short rows are faster by levels.
    return entries >= 2 * columns && entries >= 6 * node_trial_rows;
  }

  void add_node_tile(Rows& rows) {
    const LocalIndex first = rows[0];
    open_tile(first, reach_of(first));
    LocalIndex next = first;
    for (int lone = 0; lone < most_lone_rows && std::abs(next - first) < most_rows_in_nodes &&
                       !rows.empty() && rows[0] == next && find_node(rows);) {
      add_node(next);
      lone = node_.entries() > node_.width() ? 0 : lone + node_.height();
      next += step() * node_.height();
      rows = rows.subspan(node_.height());
    }
    to_.tiles.back().lowest_row = lower_ ? first : next + 1;
  }

  void add_node(LocalIndex first) {
    const int width = node_.width();
    const int height = node_.height();
    const auto in_solve_order = [&](int d) { return lower_ ? d : width - 1 - d; };
    std::uint16_t* narrow = extend(to_.narrow, width);
    std::uint8_t* masks = extend(to_.masks, node_.masked() ? width : 0);
    for (int d = 0; d < width; ++d) {
      narrow[d] =
          static_cast<std::uint16_t>(node_.columns()[in_solve_order(d)] - first + to_.bias());
      if (node_.masked()) masks[d] = node_.masks()[in_solve_order(d)];
    }
    Stored* values = extend(to_.values, width * height);
    if (node_.masked()) std::fill_n(values, width * height, Stored{});
    std::array<LocalIndex, slice_height> outer{};
    node_.for_each_entry(a_, [&](int d, int place, Offset position) {
      values[in_solve_order(d) * height + place] = stored(a_.values[position]);
      ++outer[lower_ ? place : height - 1 - place];
    });

    std::uint32_t inner = 0;
    for (int turn = 0; turn < height; ++turn) {
      const LocalIndex row = first + step() * turn;
      for (LocalIndex k = outer[turn]; k < a_.length(row) - 1; ++k) {
        const Offset position = planner_.position(row, k);
        inner |= 1U << (turn * (turn - 1) / 2 + std::abs(a_.columns[position] - first));
        to_.values.push_back(stored(a_.values[position]));
      }
      add_diagonal_entry(row, to_.reciprocals.emplace_back());
    }
    to_.nodes.push_back({inner, static_cast<std::uint16_t>(width),
                         static_cast<std::uint8_t>(height), node_.masked()});
  }

  void add_irregular_tile(Rows& rows) {
    planner_.take(rows);
    open_tile(planner_.lowest_row(), reach_of(planner_.heads()[planner_.heads().size() / 2].row));
    to_.reciprocals.push_back(convert<T>(1.0));
    for (const TilePlanner::Head& head : planner_.heads()) add_head(head);

    Stored* values = extend(to_.values, planner_.links().size());
    TiledPattern::Link* links = extend(to_.links, planner_.links().size());
    for (const TilePlanner::Link& link : planner_.links()) {
      *values++ = stored(a_.values[link.position]);
      const Offset reciprocal = std::ssize(to_.reciprocals) - to_.tiles.back().reciprocal;
      *links++ = {place_of(link.row), near_column(link.row, link.position),
                  static_cast<std::uint16_t>(link.last ? reciprocal : 0)};
      if (link.last) add_diagonal_entry(link.row, to_.reciprocals.emplace_back());
    }
  }

  std::uint16_t place_of(LocalIndex row) const {
    return static_cast<std::uint16_t>(row - planner_.lowest_row());
  }
  std::uint16_t near_column(LocalIndex row, Offset position) const {
    return static_cast<std::uint16_t>(a_.columns[position] - row + to_.bias());
  }

  void add_head(const TilePlanner::Head& head) {
    const auto [row, length, near, whole, shape] = head;
    if (std::ssize(to_.runs) == to_.tiles.back().run || to_.runs.back().length != length ||
        to_.runs.back().near != near || to_.runs.back().whole != whole) {
      to_.runs.push_back({length, 0, near, whole});
    }
    ++to_.runs.back().rows;

    Stored* values = extend(to_.values, length);
    std::uint16_t* narrow = extend(to_.narrow, near ? length + 1 : 1);
    *narrow++ = place_of(row);
    for (LocalIndex k = 0; k < length; ++k) {
      const Offset position = planner_.position(row, k);
      values[k] = stored(a_.values[position]);
      if (near) {
        narrow[k] = near_column(row, position);
      } else {
        to_.wide.push_back(order_.arrival_column(a_.columns[position]));
      }
    }
    if (whole) add_diagonal_entry(row, to_.reciprocals.emplace_back());
  }

  const Csr<T>& a_;
  const StagedRows& order_;
  bool lower_;
  bool has_ghosts_;
  TilePlanner planner_;
  std::vector<LocalIndex> solved_in_block_;
  TiledTriangle<T, Stored> to_;
  Node node_;
  // The current slice.
  Diagonals found_;
  std::array<T, longest_chained_row * slice_height> by_diagonal_;
};

}  // namespace

LocalIndex TiledPattern::bias() const { return side == Triangle::lower ? narrow_reach : 0; }

template <class T, class Stored>
TiledTriangle<T, Stored> tile_triangle(const Csr<T>& triangle, const StagedRows& order,
                                       const Waves& waves, int part, int columns) {
  return Tiler<T, Stored>(triangle, order, columns).tile(waves, part);
}

#define INSTANTIATE(T)                                                                            \
  template TiledTriangle<T, T> tile_triangle(const Csr<T>&, const StagedRows&, const Waves&, int, \
                                             int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE
template TiledTriangle<double, float> tile_triangle(const Csr<double>&, const StagedRows&,
                                                    const Waves&, int, int);

}  // namespace echelon
