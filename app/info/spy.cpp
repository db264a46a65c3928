#include "app/info/spy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "app/report/markup.hpp"
#include "base/phrases.hpp"

namespace echelon {
namespace {

constexpr GlobalIndex most_cells = 256;
constexpr double longer_side = 512;  // in pixels
constexpr double least_side = 96;
constexpr double margin = 24;
constexpr double heading = 64;
constexpr std::array shades{"#9dbbe0", "#7ba2d4", "#5a88c4", "#3d6cab", "#26518c", "#12356a"};

// By the logarithm of the count, so that a lone entry shows beside a full cell.
std::size_t shade_of(std::int64_t count, std::int64_t fullest) {
  if (count == fullest) return shades.size() - 1;
  const double part = std::log(static_cast<double>(count)) / std::log(static_cast<double>(fullest));
  return std::min(static_cast<std::size_t>(part * shades.size()), shades.size() - 1);
}

// One path a shade, in units of cells.
std::string cell_paths(const Density& density) {
  const std::int64_t fullest = std::ranges::max(density.counts);
  std::array<std::string, shades.size()> outlines;
  for (GlobalIndex cell = 0; cell < std::ssize(density.counts); ++cell) {
    if (density.counts[cell] == 0) continue;
    outlines[shade_of(density.counts[cell], fullest)] +=
        fmt::format("M{} {}h1v1h-1z", cell % density.columns.cells, cell / density.columns.cells);
  }
  std::string paths;
  for (std::size_t shade = 0; shade < shades.size(); ++shade) {
    if (outlines[shade].empty()) continue;
    paths += fmt::format("<path fill=\"{}\" d=\"{}\"/>\n", shades[shade], outlines[shade]);
  }
  return paths;
}

double pixels(const CellAxis& axis, const CellAxis& other) {
  const double part = static_cast<double>(axis.length) / static_cast<double>(other.length);
  return std::round(std::clamp(longer_side * part, least_side, longer_side));
}

std::string caption(const Density& density) {
  if (density.rows.per_cell == 1 && density.columns.per_cell == 1) return "A cell is one entry.";
  return fmt::format("A cell is {} x {} entries. Darker is fuller, up to {}.",
                     grouped(density.rows.per_cell), grouped(density.columns.per_cell),
                     counted(std::ranges::max(density.counts), "nonzero"));
}

template <class W>
Density count_cells(const HostMatrix<W>& matrix) {
  Density density{CellAxis(matrix.rows()), CellAxis(matrix.columns())};
  density.counts.resize(density.rows.cells * density.columns.cells);
  const Csr<W>& local = matrix.local;
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex i) {
    std::int64_t* cells = &density.counts[i / density.rows.per_cell * density.columns.cells];
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      if (local.values[k] == W{}) continue;
      ++cells[matrix.global_column(local.columns[k]) / density.columns.per_cell];
    }
  });
  return density;
}

}  // namespace

CellAxis::CellAxis(GlobalIndex indices)
    : length(indices),
      per_cell((length - 1) / most_cells + 1),
      cells((length - 1) / per_cell + 1) {}

Density density_of(const Communicator& comm, const AnyMatrix& matrix) {
  Density density = std::visit([](const auto& a) { return count_cells(a); }, matrix);
  comm.combine(Combine::sum, density.counts);
  return density;
}

std::string spy_svg(const Density& density, std::string_view title) {
  const double width = pixels(density.columns, density.rows);
  const double height = pixels(density.rows, density.columns);
  const std::int64_t nonzeros = std::reduce(density.counts.begin(), density.counts.end());
  return fmt::format(
      R"svg(<svg xmlns="http://www.w3.org/2000/svg" width="{page_width}" height="{page_height}" viewBox="0 0 {page_width} {page_height}" font-family="sans-serif" font-size="13">
<title>{title}</title>
<rect width="{page_width}" height="{page_height}" fill="white"/>
<text x="{margin}" y="28" font-size="16" font-weight="bold">{title}</text>
<text x="{margin}" y="50">{rows} x {columns}, {nonzeros}</text>
<g transform="translate({margin} {heading}) scale({across} {down})" shape-rendering="crispEdges">
{paths}</g>
<rect x="{margin}" y="{heading}" width="{width}" height="{height}" fill="none" stroke="#555555"/>
<text x="{margin}" y="{foot}">{caption}</text>
</svg>
)svg",
      fmt::arg("page_width", longer_side + 2 * margin),
      fmt::arg("page_height", heading + height + 2 * margin), fmt::arg("margin", margin),
      fmt::arg("heading", heading), fmt::arg("width", width), fmt::arg("height", height),
      fmt::arg("foot", heading + height + margin), fmt::arg("title", page::escaped(title)),
      fmt::arg("rows", grouped(density.rows.length)),
      fmt::arg("columns", grouped(density.columns.length)),
      fmt::arg("nonzeros", counted(nonzeros, "nonzero")),
      fmt::arg("across", width / static_cast<double>(density.columns.cells)),
      fmt::arg("down", height / static_cast<double>(density.rows.cells)),
      fmt::arg("paths", cell_paths(density)), fmt::arg("caption", caption(density)));
}

}  // namespace echelon
