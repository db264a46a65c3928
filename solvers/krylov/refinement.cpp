#include "solvers/krylov/refinement.hpp"

#include <algorithm>

namespace echelon {
namespace {

// It also clears the sign of zeros, as adding to a base does, which other columns may cause.
template <class T>
void scale_columns(HostVectors<T>& vectors, std::span<const int> exponents, int sign) {
  for (int c = 0; c < vectors.columns; ++c) {
    const PowerOfTwo scale(sign * exponents[c]);
    for (T& entry : vectors.column(c)) entry = scale(entry) + T{};
  }
}

// The largest entry of each column, and then the largest weighted entry.
template <class T>
std::vector<double> largest_entries(const Communicator& comm, const HostVectors<T>& b,
                                    std::span<const Weight> weights) {
  std::vector<double> largest;
  for (int c = 0; c < b.columns; ++c) {
    double plain = 0;
    double weighted = 0;
    for (std::size_t i = 0; i < b.rows(); ++i) {
      const T entry = b.column(c)[i];
      const double size = std::max(std::fabs(real_part(entry)), std::fabs(imaginary_part(entry)));
      plain = std::max(plain, size);
      weighted = std::max(weighted, size * value_of(weights[i]));
    }
    largest.insert(largest.end(), {plain, weighted});
  }
  comm.combine(Combine::max, largest);
  return largest;
}

}  // namespace

template <class T>
Refinement<T>::Refinement(Workspace<T>& workspace, System<T>& system)
    : w_(workspace), system_(system), squares_(w_.device, 2 * w_.columns) {}

// Under a penalty, b is far larger than A x in the other rows. Both stay in range if the scale lies
// halfway between them.
template <class T>
void Refinement<T>::load(RightHandSides<T> b, std::vector<ColumnRecord>& columns) {
  const Communicator& comm = w_.device.comm();
  const std::vector<double> largest = largest_entries(comm, b.values, system_.host_weights());
  std::vector<int> exponents;
  std::vector<Progress> progress;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const int plain = largest[2 * c] > 0 ? std::ilogb(largest[2 * c]) : 0;
    const int weighted = largest[2 * c + 1] > 0 ? std::ilogb(largest[2 * c + 1]) : plain;
    const int shift =
        std::min((plain - weighted) / 2, std::numeric_limits<Real<T>>::max_exponent * 15 / 32);
    exponents.push_back(columns[c].exponent = plain - shift);
    columns[c].progress.gauge = {std::ldexp(1.0, -shift),
                                 std::ldexp(1.0, std::min(plain - shift - weighted, 1000)), 0};
    progress.push_back(columns[c].progress);
  }
  w_.lookout.upload(progress);
  HostVectors<T> scaled = b.values;
  scale_columns(scaled, exponents, -1);
  w_.b.upload(scaled);
  if constexpr (!std::is_same_v<T, Wide<T>>) {
    HostVectors<Wide<T>> wide =
        b.unrounded ? *b.unrounded : convert_vectors<Wide<T>>(comm, b.values);
    scale_columns(wide, exponents, -1);
    comm.agree([&] { unrounded_b_.emplace(w_.device, wide); });
  }

  w_.stepping.upload(Gate(w_.columns, 1));
  if (base_) w_.run(Clear<T>{*base_});
  if (rhs_) w_.run(Copy<T>{w_.b, *rhs_});
  const std::vector<Norms> sizes = norms(w_.b, system_.weights());
  const std::vector<Norms> null_parts = project_rhs();
  const std::vector<Norms> rests = system_.null_space() ? norms(rhs(), system_.weights()) : sizes;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    columns[c].b = sizes[c];
    columns[c].standing = {rests[c], null_parts[c], {}, sizes[c].plain};
  }
}

template <class T>
void Refinement<T>::set_guess(const HostVectors<T>* guess,
                              const std::vector<ColumnRecord>& columns) {
  if (base_) w_.run_for_all(Clear<T>{*base_});
  if (guess == nullptr) return w_.run_for_all(Clear<T>{w_.x});
  HostVectors<T> scaled(w_.x.layout(), w_.columns);
  for (int c = 0; c < w_.columns; ++c) {
    // The answer to b = 0 is 0, which no iteration from another guess would reach exactly.
    if (columns[c].finished) continue;
    std::ranges::transform(guess->column(c), scaled.column(c).begin(),
                           PowerOfTwo(-columns[c].exponent));
  }
  w_.x.upload(scaled);
}

template <class T>
std::vector<Norms> Refinement<T>::residuals(View<const T> x, const Gate& gate) {
  w_.stepping.upload(gate);
  w_.A.apply(x, w_.scratch);
  w_.run(Residual<T>{w_.weighing, rhs(), w_.scratch, w_.r, squares_.shares()});  // r = rhs - A x
  return combined_norms();
}

template <class T>
void Refinement<T>::residuals_of_zero(const Gate& gate) {
  w_.stepping.upload(gate);
  w_.run(Copy<T>{rhs(), w_.r});
}

template <class T>
std::vector<Peaks> Refinement<T>::fold(const Gate& gate) {
  const LocalIndex rows = w_.x.layout().local_size();
  const LocalIndex stretches = (rows + FindPeaks<T>::stretch - 1) / FindPeaks<T>::stretch;
  const View<T> base = made(base_);
  if (peaks_.size() == 0) {
    w_.device.comm().agree([&] {
      peaks_ = Buffer<Peaks>(w_.device, static_cast<std::size_t>(stretches) * w_.columns + 1);
    });
  }
  w_.stepping.upload(gate);
  if (NullProjection<T>* null = system_.null_space()) {
    // A preconditioner can make that part so large that its rounding needs a second pass.
    for (int pass = 0; pass < 2; ++pass) null->from_answer(w_.x, w_.stepping.data());
  }
  w_.run(Add<T>{w_.x, base});  // base += x
  w_.device.template kernels<T>().run(
      FindPeaks<T>{w_.x, base, system_.column_units(), rows, {peaks_.data(), stretches}},
      {stretches, 1, w_.columns, w_.stepping.data(), w_.columns});
  w_.run(Clear<T>{w_.x});

  const std::vector<Peaks> peaks = peaks_.download();
  std::vector<double> largest;
  for (int c = 0; c < w_.columns; ++c) {
    Peaks all{};
    for (const Peaks& part : std::span(peaks).subspan(Offset{c} * stretches, stretches)) {
      all = {std::max(all.d, part.d), std::max(all.x, part.x),
             std::max(all.scaled_d, part.scaled_d), std::max(all.scaled_x, part.scaled_x)};
    }
    largest.insert(largest.end(), {all.d, all.x, all.scaled_d, all.scaled_x});
  }
  w_.device.comm().combine(Combine::max, largest);
  std::vector<Peaks> of_columns;
  for (std::size_t k = 0; k < largest.size(); k += 4) {
    of_columns.push_back({largest[k], largest[k + 1], largest[k + 2], largest[k + 3]});
  }
  return of_columns;
}

template <class T>
void Refinement<T>::clear_base(const Gate& gate) {
  w_.stepping.upload(gate);
  w_.run(Clear<T>{made(base_)});
}

template <class T>
std::vector<Standing> Refinement<T>::restate(const Gate& gate,
                                             const std::vector<ColumnRecord>& columns) {
  constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
  const View<T> terms = w_.scratch;
  const View<T> residual = own_rhs();
  w_.stepping.upload(gate);
  system_.precise_residual(exact_b(), made(base_), residual, terms, w_.stepping.data());
  const std::vector<Norms> wholes = norms(residual, system_.weights());
  const std::vector<Norms> null_parts = project_rhs();
  const std::vector<Norms> sizes =
      system_.null_space() ? norms(residual, system_.weights()) : wholes;
  const std::vector<Norms> term_sizes = norms(terms, system_.weights());
  std::vector<Standing> standings(w_.columns);
  for (int c = 0; c < w_.columns; ++c) {
    const Norms floor{epsilon * term_sizes[c].plain, epsilon * term_sizes[c].weighted};
    standings[c] = {sizes[c], null_parts[c], floor, wholes[c].plain};
  }
  if (const auto weights = system_.plainer_weights()) {
    const std::vector<Norms> of_r = norms(residual, *weights);
    const std::vector<Norms> of_b = norms(w_.b, *weights);
    const std::vector<Norms> of_terms = norms(terms, *weights);
    for (int c = 0; c < w_.columns; ++c) {
      standings[c].rows_pass = of_r[c].weighted <= std::max(columns[c].tolerance * of_b[c].weighted,
                                                            epsilon * of_terms[c].weighted);
    }
  }
  return standings;
}

template <class T>
Gate Refinement<T>::round_for_output(const std::vector<ColumnRecord>& columns) {
  std::vector<std::int64_t> changed(w_.columns, 0);
  const auto may_lose = [](const ColumnRecord& column) {
    return column.exponent < 0 && column.progress.stop == Stop::converged;
  };
  if (std::ranges::none_of(columns, may_lose)) return Gate(w_.columns, 0);
  HostVectors<T> x = answer(std::vector<int>(w_.columns, 0));
  for (int c = 0; c < w_.columns; ++c) {
    if (!may_lose(columns[c])) continue;
    const PowerOfTwo down(columns[c].exponent);
    const PowerOfTwo up(-columns[c].exponent);
    for (T& entry : x.column(c)) {
      const T kept = up(down(entry));
      if (kept != entry) changed[c] = 1;
      entry = kept;
    }
  }
  w_.device.comm().combine(Combine::max, changed);
  if (std::ranges::count(changed, 1) > 0) {
    made(base_).upload(x);
    w_.run_for_all(Clear<T>{w_.x});
  }
  return {changed.begin(), changed.end()};
}

template <class T>
void Refinement<T>::keep(int column) {
  copy_column(w_.x, made(kept_), column);
}

template <class T>
void Refinement<T>::take_kept(int column, bool was_kept) {
  if (was_kept) return copy_column(made(kept_), w_.x, column);
  const std::size_t bytes = w_.x.layout().local_size() * sizeof(T);
  if (bytes > 0) w_.device.zero(w_.x.view()[column], bytes);
}

template <class T>
HostVectors<T> Refinement<T>::answer(std::span<const int> exponents) const {
  if (base_) {
    w_.run_for_all(Copy<T>{*base_, w_.scratch});
    w_.run_for_all(Add<T>{w_.x, w_.scratch});
  }
  HostVectors<T> x = (base_ ? w_.scratch : w_.x).download();
  scale_columns(x, exponents, 1);
  return x;
}

template <class T>
HostVectors<T> Refinement<T>::left_out(std::span<const int> exponents) {
  system_.precise_residual(exact_b(), made(base_), w_.r, w_.scratch, nullptr);
  w_.run_for_all(Clear<T>{w_.scratch});
  if (system_.traits().leaves_out) system_.null_space()->subtract_part(w_.r, w_.scratch);
  HostVectors<T> part = w_.scratch.download();
  scale_columns(part, exponents, 1);
  for (T& entry : part.values) entry = -entry;
  return part;
}

template <class T>
void Refinement<T>::list_state(StateList& state, bool with_base, bool with_kept) {
  state.add("x", w_.x);
  state.add("best", w_.best);
  if (with_base) state.add("base", made(base_));
  if (with_kept) state.add("kept", made(kept_));
}

template <class T>
Vectors<T>& Refinement<T>::made(std::optional<Vectors<T>>& vectors) {
  if (vectors) return *vectors;
  Vectors<T>* fresh = nullptr;
  w_.device.comm().agree([&] { fresh = &vectors.emplace(w_.make_vectors()); });
  return *fresh;
}

template <class T>
Vectors<T>& Refinement<T>::own_rhs() {
  if (!rhs_) w_.run_for_all(Copy<T>{w_.b, made(rhs_)});
  return made(rhs_);
}

template <class T>
View<const Wide<T>> Refinement<T>::exact_b() const {
  if constexpr (std::is_same_v<T, Wide<T>>) {
    return w_.b;
  } else {
    return unrounded_b_ ? unrounded_b_->view() : View<Wide<T>>();
  }
}

template <class T>
std::vector<Norms> Refinement<T>::norms(View<const T> v, const Weight* weights) {
  w_.run(SquareNorms<T>{{weights, w_.lookout.progress()}, v, squares_.shares()});
  return combined_norms();
}

template <class T>
std::vector<Norms> Refinement<T>::combined_norms() {
  squares_.combine();
  const std::vector<double> squares = squares_.download();
  std::vector<Norms> sizes;
  for (std::size_t k = 0; k < squares.size(); k += 2) {
    sizes.push_back({std::sqrt(squares[k]), std::sqrt(squares[k + 1])});
  }
  return sizes;
}

// For the columns that are stepping. Returns the norms of what it takes away, and spoils r.
template <class T>
std::vector<Norms> Refinement<T>::project_rhs() {
  NullProjection<T>* null = system_.null_space();
  if (system_.traits().range == RangeKnown::nothing) return std::vector<Norms>(w_.columns);
  const View<T> residual = own_rhs();
  w_.run(Copy<T>{residual, w_.r});
  for (int pass = 0; pass < 2; ++pass) null->from_residual(residual, w_.stepping.data());
  // r = the part that was taken away
  w_.run(Residual<T>{w_.weighing, w_.r, residual, w_.r, squares_.shares()});
  return combined_norms();
}

template <class T>
void Refinement<T>::copy_column(const Vectors<T>& from, Vectors<T>& to, int column) {
  const std::size_t bytes = from.layout().local_size() * sizeof(T);
  if (bytes > 0) w_.device.copy(to.view()[column], from.view()[column], bytes);
}

#define INSTANTIATE(T) template class Refinement<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
