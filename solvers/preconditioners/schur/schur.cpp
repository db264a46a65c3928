#include "solvers/preconditioners/schur/schur.hpp"

#include "solvers/backend/vectors.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/schur/block_solver.hpp"
#include "solvers/preconditioners/schur/complement.hpp"
#include "solvers/preconditioners/schur/pressure_level.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/transpose.hpp"
#include "solvers/structure/saddle_point.hpp"

namespace echelon {
namespace schur {
namespace {

// The constant pressure gets a term of its own where S has less than this share of the energy that
// its stand-in has.
constexpr double slow_level_share = 0.02;
// That term magnifies rounding, so the share must be this many times the precision.
constexpr double least_level_roundings = 64;
// A row's sum cancels at this share of its terms, which allows for a file of six digits.
constexpr double cancelled_row_share = 1e-5;

// How S^-1 is approximated. M^-1 is the second block's preconditioner, and V the diagonal of the
// first kind's M.
enum class Complement {
  diagonal,    // M^-1, for M = C + scale diag(B D^-1 G)
  supplied,    // M^-1, for a multiple of the user's matrix
  product,     // M^-1, for M = C + B D^-1 G
  sum,         // V^-1 + M^-1, for M = C + B W G, where W^-1 is like A's mass term
  commutator,  // V^-1 + M^-1 B W N W G M^-1, where N is what A has beside its elliptic part
};

Complement complement_for(FirstBlock first, const SchurOptions& options) {
  if (options.complement != nullptr) return Complement::supplied;
  if (first == FirstBlock::mass_like) return Complement::product;
  if (first == FirstBlock::both) return Complement::sum;
  const bool convective = first == FirstBlock::convective && !options.definite;
  return convective ? Complement::commutator : Complement::diagonal;
}

std::string_view in_words(FirstBlock first) {
  constexpr std::array names{"elliptic", "mass-like", "elliptic with a mass term", "convective"};
  return names[static_cast<std::size_t>(first)];
}

std::string_view in_words(Complement complement) {
  constexpr std::array names{"a diagonal", "the given matrix", "a sparse product",
                             "a sparse product and a diagonal", "a commutator and a diagonal"};
  return names[static_cast<std::size_t>(complement)];
}

// What the user asked for a block, or else what is to be tried in turn.
std::vector<PreconditionerOptions> choices_for(const PreconditionerOptions& outer, int field,
                                               bool elliptic) {
  PreconditionerOptions asked = outer.schur.block(field);
  MultigridOptions& multigrid = asked.multigrid;
  multigrid.mixed_precision = multigrid.mixed_precision && outer.multigrid.mixed_precision;
  asked.direct.mixed_precision = asked.direct.mixed_precision && outer.multigrid.mixed_precision;
  if (asked.kind != PreconditionerKind::automatic) return {asked};
  if (!elliptic) return {{PreconditionerKind::jacobi}};
  asked.kind = PreconditionerKind::amg;
  return {asked, {outer.schur.definite ? PreconditionerKind::sgs : PreconditionerKind::ilu0}};
}

// Of all ranks' terms, with the same bits on any number of them.
template <class Term>
double exact_sum_of(const Communicator& comm, LocalIndex count, Term term) {
  ExactSum sum{};
  for (LocalIndex i = 0; i < count; ++i) add_to(sum, term(i));
  comm.combine(Combine::sum, sum.words);
  return round_and_spoil(sum);
}

// Murphy, Golub and Wathen (2000), with the sum of Cahouet and Chabard (1988) and the commutator of
// Elman and others (2006). The letters are those of Blocks.
template <class T>
class Schur final : public Preconditioner<T> {
 public:
  Schur(const PreconditionerTask<T>& task, MakePreconditioner<T> make, FieldSplit split)
      : device_(task.device),
        columns_(task.columns),
        definite_(task.options.schur.definite),
        split_(std::move(split)),
        first_(make, 0),
        second_(make, 1) {
    if (const HostVectors<double>* modes = task.options.multigrid.near_nullspace) {
      check_near_nullspace_fits(task.matrix.rows(), modes->layout.global_size(), modes->columns);
      modes_ = split_.part_of(*modes, 0);
    }
    comm().agree([&] {
      r_ = std::make_unique<Vectors<T>>(device_, split_.stacked(), columns_);
      z_ = std::make_unique<Vectors<T>>(device_, split_.stacked(), columns_);
      work_ = std::make_unique<Vectors<T>>(device_, split_.stacked(), columns_);
    });
    unstack_ = product_with(split_.unstacking());
    set_up(task);
  }

  void apply(View<const T> r, View<T> z) override {
    stack_->apply(r, *r_);
    // The whole block factorisation halves the iterations if the first block is little but D.
    if (complement_ == Complement::product && !definite_) {
      first_.apply(part(r_, 0), part(z_, 0));
      b_->apply(part(z_, 0), part(work_, 1));
      run(1, Add<T>{part(work_, 1), part(r_, 1)});  // r_2 += B A^-1 r_1
    }
    solve_complement(part(r_, 1), part(z_, 1));  // p = S^-1 r_2
    if (!definite_) {
      g_->apply(part(z_, 1), part(work_, 0));
      run(0, Blend<T>{-1, part(work_, 0), 1, part(r_, 0)});  // r_1 -= G p
    }
    first_.apply(part(r_, 0), part(z_, 0));  // u = A^-1 r_1
    unstack_->apply(*z_, z);
  }

  bool update(const PreconditionerTask<T>& task) override {
    const HostVectors<double>* given = task.options.schur.fields;
    if (comm().any(split_of(comm(), task.matrix, given).fields() != split_.fields())) return false;
    set_up(task);
    return true;
  }
  bool has_history() const override { return first_.has_history() || second_.has_history(); }

  std::int64_t bytes_moved() const override {
    std::int64_t bytes = stack_->bytes_moved() + unstack_->bytes_moved() + first_.bytes_moved() +
                         second_.bytes_moved() + (definite_ ? 0 : g_->bytes_moved());
    if (complement_ == Complement::product) return bytes + first_.bytes_moved() + b_->bytes_moved();
    if (complement_ != Complement::commutator) return bytes;
    return bytes + second_.bytes_moved() + g_->bytes_moved() + b_->bytes_moved() +
           transport_->bytes_moved();
  }

 private:
  const Communicator& comm() const { return device_.comm(); }
  View<T> part(const std::unique_ptr<Vectors<T>>& stacked, int field) const {
    return stacked->view().below(split_.start(field));
  }
  void run(int field, const AnyRoutine<T>& routine) {
    device_.kernels<T>().run(routine,
                             {.rows = split_.layout(field).local_size(), .tasks = columns_});
  }

  // It may use the first field of z_ as scratch.
  void solve_complement(View<T> r, View<T> p) {
    if (level_) level_->measure(r);
    apply_stand_in(r, p);
    if (level_) level_->add_to(p);
  }

  void apply_stand_in(View<T> r, View<T> p) {
    second_.apply(r, p);
    if (complement_ == Complement::commutator) {
      g_->apply(p, part(z_, 0));
      transport_->apply(part(z_, 0), part(work_, 0));
      b_->apply(part(work_, 0), part(work_, 1));
      second_.apply(part(work_, 1), p);
    } else if (complement_ != Complement::sum) {
      return;
    }
    run(1, ScaleRows<T>{viscous_.data(), r, r});
    run(1, Add<T>{r, p});  // p += V^-1 r
  }

  void set_up(const PreconditionerTask<T>& task) {
    const SaddlePoint seen = examine_saddle_point(comm(), task.matrix, split_.fields());
    const FirstBlock kind = seen.first_block;
    complement_ = complement_for(kind, task.options.schur);
    Blocks blocks = blocks_of(comm(), task.matrix, split_);
    stack_ = product_with(stacking(blocks));
    g_ = product_with(blocks.g);

    auto choices = choices_for(task.options, 0, kind != FirstBlock::mass_like);
    if (modes_.columns > 0) choices.front().multigrid.near_nullspace = &modes_;
    first_.set_up(task, split_, blocks.a, choices);
    level_.reset();
    set_up_complement(task, blocks, seen.has_mass_term);

    task.log.note(fmt::format(
        "schur has {} rows under {}, which look {}, and {} under {}, with {} for their Schur "
        "complement{}",
        split_.layout(0).global_size(), first_.name(), in_words(kind),
        split_.layout(1).global_size(), second_.name(), in_words(complement_),
        level_ ? ", and a term for the constant pressure" : ""));
    if (task.levels != nullptr) {
      *task.levels = first_.levels().empty() ? second_.levels() : first_.levels();
    }
  }

  void set_up_complement(const PreconditionerTask<T>& task, const Blocks& blocks, bool has_mass) {
    const auto set_up_second = [&](const Matrix& matrix, bool elliptic) {
      second_.set_up(task, split_, matrix, choices_for(task.options, 1, elliptic));
    };
    if (complement_ == Complement::supplied) {
      const Matrix matrix = supplied(*task.options.schur.complement, blocks);
      const std::vector<std::uint8_t> one_field(matrix.local.rows(), 0);
      const FirstBlock kind = examine_saddle_point(comm(), matrix, one_field).first_block;
      set_up_level(blocks, matrix);
      return set_up_second(matrix, kind != FirstBlock::mass_like);
    }
    if (complement_ == Complement::diagonal) {
      const Matrix matrix = scaled_diagonal(blocks);
      set_up_level(blocks, matrix);
      return set_up_second(matrix, is_mostly_second_block(comm(), blocks));
    }
    if (complement_ != Complement::sum) b_ = product_with(blocks.b);
    if (complement_ == Complement::product) {
      return set_up_second(product_complement(comm(), blocks, blocks.inverse_diagonal), true);
    }
    const Matrix viscous_part = scaled_diagonal(blocks);
    set_up_level(blocks, viscous_part);
    const HostArray<double> viscous = diagonal_of(viscous_part);
    comm().agree([&] {
      std::vector<T> inverse(viscous.size());
      std::ranges::transform(viscous, inverse.begin(),
                             [](double v) { return static_cast<T>(1 / v); });
      viscous_ = Buffer<T>(device_, inverse);
    });
    const std::vector<double> weights =
        has_mass ? inverse_mass_term(comm(), blocks) : blocks.inverse_diagonal;
    set_up_second(product_complement(comm(), blocks, weights), true);
    if (complement_ == Complement::sum) return;
    transport_ = product_with(weighted_transport(comm(), blocks, weights, has_mass));
  }

  // A pressure that floats, or whose mean a multiplier fixes, gets no such term.
  void set_up_level(const Blocks& blocks, const Matrix& stand_in) {
    if (comm().any(std::ranges::any_of(blocks.multipliers, [](double m) { return m != 0; })))
      return;
    HostVectors<double> z(split_.layout(1));
    std::ranges::transform(blocks.coupling, z.values.begin(),
                           [](double d) { return d > 0 ? 1 : 0; });
    const double energy = level_energy(blocks, z);
    const HostArray<double> diagonal = diagonal_of(stand_in);
    const double trace = exact_sum_of(comm(), z.layout.local_size(),
                                      [&](LocalIndex i) { return z.values[i] * diagonal[i]; });
    if (energy > least_level_roundings * std::numeric_limits<T>::epsilon() * trace &&
        energy < slow_level_share * dot(z, multiply(comm(), stand_in, z))) {
      comm().agree(
          [&] { level_ = std::make_unique<PressureLevel<T>>(device_, z, energy, columns_); });
    }
  }

  // z' S z, without the parts that are only rounding.
  double level_energy(const Blocks& blocks, const HostVectors<double>& z) {
    const HostVectors<double> held = multiply(comm(), blocks.c, z);
    const double own = dot(z, held);
    const double unsigned_own = exact_sum_of(comm(), z.layout.local_size(), [&](LocalIndex i) {
      return z.values[i] * std::fabs(held.values[i]);
    });
    // Whole rows of G may be rounding, so G z is held against its largest entry.
    const HostVectors<double> force = multiply(comm(), blocks.g, z);
    double peaks[] = {0, 0};
    for (LocalIndex i = 0; i < blocks.g.local.rows(); ++i) {
      const double weight = std::sqrt(blocks.inverse_diagonal[i]);
      peaks[0] = std::max(peaks[0], weight * std::fabs(force.values[i]));
      for (const double value : blocks.g.local.values_of(i)) {
        peaks[1] = std::max(peaks[1], weight * std::fabs(value));
      }
    }
    comm().combine(Combine::max, peaks);
    const bool pushes = peaks[0] > cancelled_row_share * peaks[1];
    return (2 * own > unsigned_own ? own : 0) + (pushes ? energy_through_first(blocks, z) : 0);
  }

  // Takes the system's rows into the stacked order, with the signs that the blocks have given them.
  Matrix stacking(const Blocks& blocks) const {
    Matrix matrix = transposed(comm(), split_.unstacking(), false);
    if (definite_) return matrix;
    const auto second = std::ranges::copy(blocks.signs[0], matrix.local.values.begin()).out;
    std::ranges::copy(blocks.signs[1], second);
    return matrix;
  }

  // A random vector of the second field, in which every row weighs alike.
  HostVectors<double> probe(const Blocks& blocks) const {
    HostVectors<double> x(split_.layout(1));
    x.layout.for_each([&](LocalIndex i, GlobalIndex row) {
      const double sign = random_fraction(0, row) < 0.5 ? -1 : 1;
      if (blocks.coupling[i] > 0) x.values[i] = sign / std::sqrt(blocks.coupling[i]);
    });
    return x;
  }

  double dot(const HostVectors<double>& x, const HostVectors<double>& y) const {
    return exact_sum_of(comm(), x.layout.local_size(),
                        [&](LocalIndex i) { return x.values[i] * y.values[i]; });
  }

  // x' B A^-1 G x, with the first block's preconditioner for A^-1.
  double energy_through_first(const Blocks& blocks, const HostVectors<double>& x) {
    HostVectors<double> u = multiply(comm(), blocks.g, x);
    HostVectors<T> stacked(split_.stacked(), columns_);
    std::ranges::transform(u.values, stacked.values.begin(), convert<T, double>);
    r_->upload(stacked);
    first_.apply(part(r_, 0), part(z_, 0));
    z_->download(stacked);
    std::copy_n(stacked.values.begin(), u.values.size(), u.values.begin());
    return dot(x, multiply(comm(), blocks.b, u));
  }

  // The right scale depends on the elements, so it is measured.
  Matrix scaled_diagonal(const Blocks& blocks) {
    const auto rows = std::ranges::count_if(blocks.coupling, [](double d) { return d > 0; });
    const double scale =
        energy_through_first(blocks, probe(blocks)) / static_cast<double>(comm().sum(rows));
    return diagonal_complement(comm(), blocks, std::isnormal(scale) && scale > 0 ? scale : 1);
  }

  // The user's matrix, with the sign and the scale of S.
  Matrix supplied(const Matrix& given, const Blocks& blocks) {
    Matrix matrix = std::move(split_.blocks(redistribute(comm(), given, split_.whole()), 1)[1]);
    Csr<double>& local = matrix.local;
    const HostArray<double> diagonal = diagonal_of(matrix);
    for (LocalIndex i = 0; i < local.rows(); ++i) {
      for (Offset k = local.pointers[i]; diagonal[i] < 0 && k < local.pointers[i + 1]; ++k) {
        local.values[k] = -local.values[k];
      }
    }
    const HostVectors<double> x = probe(blocks);
    const double scale = (energy_through_first(blocks, x) + dot(x, multiply(comm(), blocks.c, x))) /
                         dot(x, multiply(comm(), matrix, x));
    if (std::isnormal(scale) && scale > 0) {
      for (double& value : local.values) value *= scale;
    }
    return matrix;
  }

  std::unique_ptr<Operator<T>> product_with(const Matrix& matrix) const {
    std::unique_ptr<Operator<T>> product;
    in_precision<T>(comm(), matrix, [&](const HostMatrix<T>& rounded) {
      product = make_product(device_, rounded, columns_);
    });
    return product;
  }

  Device& device_;
  int columns_;
  bool definite_;
  FieldSplit split_;
  HostVectors<double> modes_;  // the first field's near-null space, if one is given
  Complement complement_ = Complement::diagonal;
  BlockSolver<T> first_;
  BlockSolver<T> second_;
  std::unique_ptr<Operator<T>> stack_;
  std::unique_ptr<Operator<T>> unstack_;
  std::unique_ptr<Operator<T>> g_;
  // Only some complements have these.
  std::unique_ptr<Operator<T>> b_;
  std::unique_ptr<Operator<T>> transport_;  // W N W
  Buffer<T> viscous_;                       // V^-1
  std::unique_ptr<PressureLevel<T>> level_;
  // These are stacked.
  std::unique_ptr<Vectors<T>> r_;
  std::unique_ptr<Vectors<T>> z_;
  std::unique_ptr<Vectors<T>> work_;
};

}  // namespace
}  // namespace schur

void check_schur_fits(bool complex) {
  if (!complex) return;
  throw bad_input(
      "schur is for real systems, and this one is complex\n  leave `solver.preconditioner` out");
}

void check_fields_fit(GlobalIndex rows, GlobalIndex its_rows, int its_columns) {
  if (its_rows == rows && its_columns == 1) return;
  throw bad_input("`fields` is {} x {}\n  give one vector of {} rows, with 0 or 1 in each",
                  its_rows, its_columns, rows);
}

template <class T>
std::unique_ptr<Preconditioner<T>> make_schur(const PreconditionerTask<T>& task,
                                              [[maybe_unused]] MakePreconditioner<T> make) {
  check_schur_fits(is_complex<T>);
  if constexpr (is_complex<T>) {
    return nullptr;
  } else {
    return std::make_unique<schur::Schur<T>>(
        task, make, schur::split_of(task.device.comm(), task.matrix, task.options.schur.fields));
  }
}

#define INSTANTIATE(T)                                                                 \
  template std::unique_ptr<Preconditioner<T>> make_schur(const PreconditionerTask<T>&, \
                                                         MakePreconditioner<T>);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
