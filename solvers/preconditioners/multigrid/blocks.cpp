#include "solvers/preconditioners/multigrid/blocks.hpp"

#include <cstring>
#include <numeric>

#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

GlobalIndex first_own(const Layout& layout) {
  return layout.local_size() == 0 ? 0 : layout.to_global(0);
}

// The indices from `begin` up to `end`, as the rank numbers them.
NumberedColumns number_range(const Layout& layout, GlobalIndex begin, GlobalIndex end) {
  HostArray<GlobalIndex> indices(end - begin);
  std::iota(indices.begin(), indices.end(), begin);
  return number_columns(layout, indices);
}

// Of own columns and then ghosts.
std::vector<GlobalIndex> global_columns(const Layout& layout, std::span<const GlobalIndex> ghosts) {
  std::vector<GlobalIndex> columns(layout.local_size());
  std::iota(columns.begin(), columns.end(), first_own(layout));
  columns.insert(columns.end(), ghosts.begin(), ghosts.end());
  return columns;
}

}  // namespace

BlockRowsWithGhosts::BlockRowsWithGhosts(const Communicator& comm, const BlockMatrix& matrix,
                                         std::span<const GlobalIndex> wanted)
    : matrix_(matrix), graph_(comm, matrix.graph, wanted) {
  const Layout& layout = matrix.graph.row_layout;
  const HaloPlan plan = plan_halo(comm, layout, wanted);
  const Offset size = matrix.block_size();
  Offset total = 0;
  for (const LocalIndex row : plan.exported) total += matrix.graph.local.length(row) * size;
  HostArray<double> packed(total);
  std::vector<Segment> sends;
  Offset next = 0;
  for (const Segment& part : plan.sends) {
    const Offset first = next;
    for (const LocalIndex exported : std::span(plan.exported).subspan(part.begin, part.count)) {
      const BlockRow row = row_of(matrix, exported);
      std::copy_n(row.blocks, row.length * size, packed.data() + next);
      next += row.length * size;
    }
    sends.push_back({part.peer, first, next - first});
  }
  std::vector<Segment> receives(graph_.arrivals().begin(), graph_.arrivals().end());
  std::map<int, Offset> cursors;
  for (Segment& part : receives) {
    part = {part.peer, part.begin * size, part.count * size};
    cursors[part.peer] = part.begin;
  }
  carry(comm, sends, packed, receives, fetched_);
  starts_.reserve(wanted.size());
  LocalIndex i = layout.local_size();
  for (const GlobalIndex row : wanted) {
    Offset& cursor = cursors[layout.owner(row)];
    starts_.push_back(cursor);
    cursor += Offset{graph_[i++].length} * matrix.block_size();
  }
}

BlockWriter::BlockWriter(Layout rows, Layout columns, std::span<const GlobalIndex> ghosts,
                         int height, int width)
    : matrix_{{std::move(rows), std::move(columns), {}, {}}, height, width, {}},
      globals_(global_columns(matrix_.graph.column_layout, ghosts)) {
  NumberedColumns numbered = number_columns(matrix_.graph.column_layout, globals_);
  columns_.assign(numbered.local.begin(), numbered.local.end());
  matrix_.graph.ghosts = std::move(numbered.ghosts);
}

BlockWriter::Part::Part(const BlockWriter& writer, Offset expected_blocks) : writer_(&writer) {
  graph_.own_columns = writer.matrix_.graph.column_layout.local_size();
  graph_.columns.reserve(expected_blocks);
  blocks_.reserve(expected_blocks * writer.matrix_.block_size());
}

void BlockWriter::Part::add_row(BlockSum& sum) {
  const std::span<LocalIndex> met = sum.met();
  std::ranges::sort(met, {}, [&globals = writer_->globals_](LocalIndex j) { return globals[j]; });
  const int size = writer_->matrix_.block_size();
  LocalIndex* columns = extend(graph_.columns, met.size());
  double* blocks = extend(blocks_, met.size() * size);
  for (const LocalIndex j : met) {
    *columns++ = writer_->columns_[j];
    blocks = std::copy_n(sum.block_of(j), size, blocks);
  }
  graph_.pointers.push_back(std::ssize(graph_.columns));
  sum.clear();
}

BlockMatrix BlockWriter::write(const Split<LocalIndex>& split, Offset expected_blocks,
                               const std::function<void(LocalIndex, LocalIndex, Part&)>& fill) {
  std::vector<Csr<double>> graphs(split.parts());
  std::vector<HostArray<double>> blocks(split.parts());
  run_parts(split.parts(), [&](int number) {
    // Room that is never written costs nothing.
    Part part(*this, std::min(expected_blocks, 2 * expected_blocks / split.parts()));
    fill(split.first(number), split.end(number), part);
    part.graph_.values.assign(part.graph_.columns.size(), 1.0);
    graphs[number] = std::move(part.graph_);
    blocks[number] = std::move(part.blocks_);
  });
  Matrix& graph = matrix_.graph;
  graph.local = stacked(std::move(graphs));
  drop_unused_ghosts(graph.local, graph.ghosts);
  if (split.parts() == 1) {
    matrix_.blocks = std::move(blocks.front());
    return std::move(matrix_);
  }
  matrix_.blocks.resize(graph.local.nonzeros() * matrix_.block_size());
  run_parts(split.parts(), [&](int number) {
    std::ranges::copy(
        std::exchange(blocks[number], {}),
        matrix_.blocks.begin() + graph.local.pointers[split.first(number)] * matrix_.block_size());
  });
  return std::move(matrix_);
}

Layout node_layout(const Communicator& comm, const Layout& rows, int unknowns) {
  return nearest_layout(comm, rows.global_size() / unknowns,
                        comm.sum_before(rows.local_size()) / unknowns);
}

std::vector<double> on_nodes(const Communicator& comm, const Layout& rows, const double* values,
                             const Layout& nodes) {
  const GlobalIndex unknowns = rows.global_size() / nodes.global_size();
  std::vector<GlobalIndex> wanted(nodes.local_size() * unknowns);
  std::iota(wanted.begin(), wanted.end(), first_own(nodes) * unknowns);
  return entries_at(comm, rows, values, wanted);
}

std::vector<GlobalIndex> nodes_of_rows(const Layout& rows, int unknowns) {
  std::vector<GlobalIndex> nodes(rows.local_size());
  rows.for_each([&](LocalIndex i, GlobalIndex row) { nodes[i] = row / unknowns; });
  return nodes;
}

BlockMatrix in_blocks(const Communicator& comm, const Matrix& matrix, const Layout& row_nodes,
                      const Layout& column_nodes) {
  const auto height = static_cast<int>(matrix.rows() / row_nodes.global_size());
  const auto width = static_cast<int>(matrix.columns() / column_nodes.global_size());
  const GlobalIndex first = first_own(row_nodes);
  const NumberedColumns needed =
      number_range(matrix.row_layout, first * height, (first + row_nodes.local_size()) * height);
  const RowsWithGhosts rows(comm, matrix, needed.ghosts);
  BlockMatrix result;
  comm.agree([&] {
    std::vector<GlobalIndex> columns = global_columns(matrix.column_layout, rows.ghosts());
    std::vector<std::uint8_t> components(columns.size());
    for (std::size_t j = 0; j < columns.size(); ++j) {
      components[j] = static_cast<std::uint8_t>(columns[j] % width);
      columns[j] /= width;
    }
    const NumberedColumns nodes = number_columns(column_nodes, columns);
    const auto fill = [&](LocalIndex from, LocalIndex end, BlockWriter::Part& writer) {
      BlockSum sum(nodes.count(), height * width);
      for (LocalIndex node = from; node < end; ++node) {
        for (int c = 0; c < height; ++c) {
          const SparseRow row = rows[needed.local[Offset{node} * height + c]];
          sum.make_room(row.length);
          LocalIndex last = -1;
          double* entries = nullptr;
          for (LocalIndex k = 0; k < row.length; ++k) {
            const LocalIndex j = row.columns[k];
            if (nodes.local[j] != last || entries == nullptr) {
              last = nodes.local[j];
              entries = sum.at(last) + Offset{c} * width;
            }
            entries[components[j]] = row.values[k];
          }
        }
        writer.add_row(sum);
      }
    };
    const LocalIndex count = row_nodes.local_size();
    const Offset entries_a_node = matrix.local.nonzeros() / (count + 1) + 1;
    result = BlockWriter(row_nodes, column_nodes, nodes.ghosts, height, width)
                 .write({count, least_steps_of_part / entries_a_node + 1},
                        2 * matrix.local.nonzeros() / (Offset{height} * width), fill);
  });
  return result;
}

Matrix in_entries(const Communicator& comm, const BlockMatrix& matrix, const Layout& rows,
                  const Layout& columns) {
  const int height = matrix.height;
  const int width = matrix.width;
  const GlobalIndex first = first_own(rows);
  const NumberedColumns needed = number_range(matrix.graph.row_layout, first / height,
                                              (first + rows.local_size() + height - 1) / height);
  const BlockRowsWithGhosts nodes(comm, matrix, needed.ghosts);
  Matrix result{rows, columns, {}, {}};
  comm.agree([&] {
    std::vector<GlobalIndex> all;
    for (const GlobalIndex node : global_columns(matrix.graph.column_layout, nodes.ghosts())) {
      for (int c = 0; c < width; ++c) all.push_back(node * width + c);
    }
    NumberedColumns numbered = number_columns(columns, all);
    const auto blocks_of = [&](GlobalIndex row) {
      return nodes[needed.local[row / height - first / height]];
    };
    Csr<double>& local = result.local;
    local.own_columns = numbered.own;
    local.pointers.resize(rows.local_size() + 1);
    rows.for_each([&](LocalIndex i, GlobalIndex row) {
      local.pointers[i + 1] = local.pointers[i] + Offset{blocks_of(row).length} * width;
    });
    local.columns.resize(local.nonzeros());
    local.values.resize(local.nonzeros());
    with_block_shape(height, width, [&](auto h, auto w) {
      for_each_row(local, [&](LocalIndex i) {
        const GlobalIndex row = first + i;
        LocalIndex* indices = local.columns.data() + local.pointers[i];
        double* values = local.values.data() + local.pointers[i];
        const BlockRow from = blocks_of(row);
        for (Offset k = 0; k < from.length; ++k, indices += w, values += w) {
          std::memcpy(indices, &numbered.local[Offset{from.columns[k]} * w], w * sizeof *indices);
          std::memcpy(values, from.blocks + (k * h + row % h) * w, w * sizeof *values);
        }
      });
    });
    result.ghosts = std::move(numbered.ghosts);
    drop_unused_ghosts(local, result.ghosts);
  });
  return result;
}

}  // namespace echelon::multigrid
