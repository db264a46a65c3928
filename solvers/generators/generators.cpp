#include "solvers/generators/generators.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "solvers/generators/elasticity.hpp"
#include "solvers/generators/irregular.hpp"
#include "solvers/generators/row_by_row.hpp"
#include "solvers/generators/stokes.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {
namespace {

// Keeps the number of nonzeros, and the numbering of edges, far inside 64 bits.
constexpr double most_rows = 1e15;
constexpr std::uint64_t coefficient_seed = 1;
constexpr std::size_t largest_stencil = 27;

using Point = std::array<GlobalIndex, 3>;

// The steps to a point's neighbours and to itself, in the order of their columns.
std::vector<Point> stencil(int dimensions, bool corners) {
  std::vector<Point> steps;
  for (GlobalIndex code = 0; code < GlobalIndex{largest_stencil}; ++code) {
    const Point step{code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1};
    const bool along_axis = std::abs(step[0]) + std::abs(step[1]) + std::abs(step[2]) <= 1;
    if ((corners || along_axis) && (dimensions == 3 || step[2] == 0)) steps.push_back(step);
  }
  return steps;
}

// A weight is how strongly a point is tied to the neighbour one step away.
struct UnitWeight {
  GlobalIndex size;

  double operator()(const Point& /*point*/, const Point& /*step*/) const { return 1; }
};

// A conductivity in [1, 10), divided by the square of the edge's length.
struct RandomWeight {
  GlobalIndex size;

  double operator()(const Point& point, const Point& step) const {
    // Both ends name an edge alike: by its lower end, on a grid that includes the boundary.
    const GlobalIndex side = size + 2;
    const GlobalIndex here = point[0] + 1 + side * (point[1] + 1 + side * (point[2] + 1));
    const GlobalIndex there = here + step[0] + side * (step[1] + side * step[2]);
    const GlobalIndex direction = std::abs(step[0] + 3 * step[1] + 9 * step[2]);
    const GlobalIndex edge = std::min(here, there) * GlobalIndex{largest_stencil} + direction;
    const GlobalIndex length_squared = step[0] * step[0] + step[1] * step[1] + step[2] * step[2];
    return (1 + 9 * random_fraction(coefficient_seed, edge)) / static_cast<double>(length_squared);
  }
};

// -div grad u + v . grad u on the unit cube, times h^2, where v circles the z axis and rises.
struct UpwindWeight {
  GlobalIndex size;

  double operator()(const Point& point, const Point& step) const {
    constexpr double speed = 100;
    const double h = 1 / static_cast<double>(size + 1);
    const double x = static_cast<double>(point[0] + 1) * h;
    const double y = static_cast<double>(point[1] + 1) * h;
    const std::array<double, 3> velocity{1 - 2 * y, 2 * x - 1, 0.5};
    double outflow = 0;
    for (int axis = 0; axis < 3; ++axis)
      outflow += velocity[axis] * static_cast<double>(step[axis]);
    return 1 + speed * h * std::max(-outflow, 0.0);
  }
};

struct AnisotropicWeight {
  GlobalIndex size;

  double operator()(const Point& /*point*/, const Point& step) const {
    return step[0] != 0 ? 1000 : 1;
  }
};

// Conductivities of 1 and 1e6 on a checkerboard of 4 x 4 x 4, with the harmonic mean between.
struct CheckeredWeight {
  GlobalIndex size;

  double operator()(const Point& point, const Point& step) const {
    const auto resistance = [&](GlobalIndex steps) {
      GlobalIndex colour = 0;
      for (int axis = 0; axis < 3; ++axis) {
        colour += std::clamp<GlobalIndex>(point[axis] + steps * step[axis], 0, size - 1) * 4 / size;
      }
      return colour % 2 == 0 ? 1 : 1e-6;
    };
    return 2 / (resistance(0) + resistance(1));
  }
};

// A neighbour on the boundary, where the solution is zero, adds only to the diagonal.
template <class Weight>
void add_row(MatrixBuilder<double>& builder, GlobalIndex row, GlobalIndex size,
             std::span<const Point> steps, const Weight& weight) {
  const Point point{row % size, row / size % size, row / size / size};
  const auto inside = [size](GlobalIndex at) { return at >= 0 && at < size; };
  std::array<GlobalIndex, largest_stencil> columns;
  std::array<double, largest_stencil> values;
  std::size_t length = 0;
  std::size_t diagonal = 0;
  double total = 0;
  for (const Point& step : steps) {
    const bool centre = (step[0] | step[1] | step[2]) == 0;
    const double tie = centre ? 0 : weight(point, step);
    total += tie;
    if (!inside(point[0] + step[0]) || !inside(point[1] + step[1]) || !inside(point[2] + step[2])) {
      continue;
    }
    if (centre) diagonal = length;
    columns[length] = row + step[0] + size * (step[1] + size * step[2]);
    values[length++] = -tie;
  }
  values[diagonal] = total;
  builder.add_row({columns.data(), length}, {values.data(), length});
}

void check_size(GlobalIndex size, int dimensions) {
  if (size < 1) throw bad_input("the size is {}\n  give 1 or more points along each side", size);
  if (std::pow(static_cast<double>(size), dimensions) > most_rows) {
    throw bad_input(
        "a size of {} gives over {:g} rows\n  give the points along each side, not the rows", size,
        most_rows);
  }
}

template <int dimensions, bool corners>
GeneratedSize grid_size(GlobalIndex size) {
  const GlobalIndex depth = dimensions == 3 ? size : 1;
  GeneratedSize whole{size * size * depth, 0};
  for (const Point& step : stencil(dimensions, corners)) {
    whole.nonzeros +=
        (size - std::abs(step[0])) * (size - std::abs(step[1])) * (depth - std::abs(step[2]));
  }
  return whole;
}

template <int dimensions, bool corners, class Weight>
HostMatrix<double> grid_matrix(const Communicator& comm, GlobalIndex size) {
  const std::vector<Point> steps = stencil(dimensions, corners);
  const auto add_rows = [&](MatrixBuilder<double>& builder, GlobalIndex first, GlobalIndex end) {
    for (GlobalIndex row = first; row < end; ++row)
      add_row(builder, row, size, steps, Weight{size});
  };
  return build_row_by_row(comm, grid_size<dimensions, corners>(size).rows, std::ssize(steps),
                          add_rows);
}

template <int dimensions, bool corners, class Weight>
constexpr GeneratorInfo grid_kind(std::string_view kind, std::string_view description) {
  return {kind, description, dimensions, grid_size<dimensions, corners>,
          grid_matrix<dimensions, corners, Weight>};
}

constexpr GeneratorInfo generator_kinds[] = {
    grid_kind<2, false, UnitWeight>("poisson2d", "5-point Laplacian on a square"),
    grid_kind<3, false, UnitWeight>("poisson3d", "7-point Laplacian on a cube"),
    grid_kind<3, false, RandomWeight>(
        "diffusion7", "7-point diffusion on a cube, with a distinct coefficient on every edge"),
    grid_kind<3, true, RandomWeight>(
        "diffusion27", "27-point diffusion on a cube, with a distinct coefficient on every edge"),
    grid_kind<3, false, UpwindWeight>("convection_diffusion",
                                      "7-point diffusion on a cube in a swirling flow, upwinded"),
    {"mesh", "diffusion on an unstructured 3-D mesh, in reverse Cuthill-McKee order", 3, mesh_size,
     mesh_matrix},
    {"blocks3", "27-point diffusion of 3 coupled unknowns a node", 3, node_blocks_size,
     node_blocks_matrix},
    {"powerlaw", "a directed graph whose degrees follow a power law, for products", 3,
     power_law_size, power_law_matrix},
    grid_kind<3, false, AnisotropicWeight>("anisotropic",
                                           "7-point diffusion, 1000 times stronger along x"),
    grid_kind<3, false, CheckeredWeight>("jumps",
                                         "7-point diffusion whose coefficient jumps by 1e6"),
    {elasticity_kind, "linear elasticity of a cube with one face clamped, 3 unknowns a node", 3,
     elasticity_size, elasticity_matrix},
    {"stokes", "Stokes flow in a cube on a staggered grid, 4 unknowns a cell", 3, stokes_size,
     stokes_matrix},
};

const GeneratorInfo& checked_generator(std::string_view kind, GlobalIndex size) {
  const auto* found = std::ranges::find(generator_kinds, kind, &GeneratorInfo::kind);
  if (found == std::end(generator_kinds)) {
    std::string message = fmt::format("there is no model problem `{}`; choose one of", kind);
    for (const GeneratorInfo& known : generator_kinds) {
      message += fmt::format("\n  {:<22}{}", known.kind, known.description);
    }
    throw Error(ExitCode::bad_input, message);
  }
  check_size(size, found->dimensions);
  return *found;
}

}  // namespace

std::span<const GeneratorInfo> generators() { return generator_kinds; }

GeneratedSize generated_size(std::string_view kind, GlobalIndex size) {
  return checked_generator(kind, size).measure(size);
}

HostMatrix<double> generate(const Communicator& comm, std::string_view kind, GlobalIndex size) {
  const GeneratorInfo* generator = nullptr;
  comm.agree([&] { generator = &checked_generator(kind, size); });
  return generator->make(comm, size);
}

}  // namespace echelon
