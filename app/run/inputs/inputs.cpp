#include "app/run/inputs/inputs.hpp"

#include "base/phrases.hpp"
#include "io/lone_triangle.hpp"
#include "io/matrix_file.hpp"
#include "solvers/generators/elasticity.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {
namespace {

template <class W>
W entry_of(const Table& table, GlobalIndex row, GlobalIndex column) {
  if constexpr (is_complex<W>) {
    return table.at(row, column);
  } else {
    return table.at(row, column).re;
  }
}

template <class W>
HostMatrix<W> matrix_of(const Communicator& comm, const Table& table) {
  const Layout layout = Layout::even(comm, table.rows);
  MatrixBuilder<W> builder(layout, column_layout_for(comm, layout, table.columns), 0);
  layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    std::vector<GlobalIndex> columns;
    std::vector<W> values;
    for (GlobalIndex column = 0; column < table.columns; ++column) {
      if (table.at(row, column) == Complex64{}) continue;
      columns.push_back(column);
      values.push_back(entry_of<W>(table, row, column));
    }
    builder.add_row(columns, values);
  });
  return builder.finish();
}

// Entry (i, c) is entry(i, c), for the global row i.
template <class W, class Entry>
HostVectors<W> tabulate(const Communicator& comm, const Layout& layout, int columns, Entry entry) {
  HostVectors<W> vectors;
  comm.agree([&] { vectors = HostVectors<W>(layout, columns); });
  for (int c = 0; c < columns; ++c) {
    const std::span<W> column = vectors.column(c);
    layout.for_each([&](LocalIndex i, GlobalIndex row) { column[i] = convert<W>(entry(row, c)); });
  }
  return vectors;
}

template <class W>
HostVectors<W> vectors_of(const Communicator& comm, const Table& table) {
  return tabulate<W>(comm, Layout::even(comm, table.rows), static_cast<int>(table.columns),
                     [&table](GlobalIndex row, int c) { return entry_of<W>(table, row, c); });
}

template <class T>
AnyVectors widened(const Communicator& comm, const HostVectors<T>& vectors) {
  return convert_vectors<Wide<T>>(comm, vectors);
}

bool holds_complex(const SharedMatrix& matrix) {
  return std::holds_alternative<MatrixPointer<Complex64>>(matrix);
}

bool holds_complex(const std::optional<AnyVectors>& vectors) {
  return vectors && std::holds_alternative<HostVectors<Complex64>>(*vectors);
}

void make_complex(const Communicator& comm, Inputs& inputs) {
  if (const auto* real = std::get_if<MatrixPointer<double>>(&inputs.matrix)) {
    inputs.matrix = shared(convert_matrix<Complex64>(comm, **real));
  }
  for (std::optional<AnyVectors>* vectors : {&inputs.input, &inputs.guess, &inputs.null_vectors}) {
    if (!*vectors || holds_complex(*vectors)) continue;
    *vectors = convert_vectors<Complex64>(comm, std::get<HostVectors<double>>(**vectors));
  }
}

double named_entry(NamedVector name, GlobalIndex row) {
  if (name == NamedVector::zeros) return 0;
  return name == NamedVector::ones ? 1 : 1 + static_cast<double>(row % 7) / 8;
}

std::string name_of(const FileObject& object) {
  return object.path.empty() ? object.file.string()
                             : fmt::format("{} ({})", object.file.string(), object.path);
}

// Reads, and says in the run's header how the file was taken.
template <class Read>
auto read_and_tell(Read read, const Communicator& comm, const FileObject& file, Log& log) {
  std::string how;
  auto content = read(comm, file, log, &how);
  print(log, "file", fmt::format("{}: {}", file.file.string(), how));
  return content;
}

// The case's, or else a generator's modes if amg may want them.
void load_attached_vectors(const Communicator& comm, const Step& step, Inputs& inputs, Log& log) {
  const auto attach = [&](std::string_view key, std::optional<AnyVectors> vectors) {
    if (!vectors) return;
    if (holds_complex(vectors)) throw complex_attachment(key);
    inputs.attached.vectors[key] = std::make_shared<const HostVectors<double>>(
        std::get<HostVectors<double>>(std::move(*vectors)));
  };
  for (const auto& [key, source] : step.attached.vectors) {
    attach(key, load_source(comm, source, nullptr, log));
  }
  const PreconditionerOptions& options = step.solver.preconditioner;
  const auto* model = std::get_if<GeneratedMatrix>(&step.matrix);
  if (step.attached.vectors.empty() && step.operation == Operation::solve && model != nullptr &&
      model->kind == elasticity_kind && options.multigrid.block_size == elasticity_block_size &&
      (options.kind == PreconditionerKind::amg || options.kind == PreconditionerKind::automatic)) {
    attach(attachment::near_nullspace, rigid_body_modes(comm, model->size));
  }
}

}  // namespace

std::optional<AnyVectors> load_source(const Communicator& comm, const VectorSource& source,
                                      const AnyResult* previous, Log& log) {
  if (is_previous(source)) {
    if (previous == nullptr) throw std::logic_error("the previous step's result was not kept");
    return std::visit([&](const auto& result) { return widened(comm, result); }, *previous);
  }
  if (const auto* file = std::get_if<FileObject>(&source))
    return read_and_tell(read_vectors, comm, *file, log);
  const auto* table = std::get_if<Table>(&source);
  if (table == nullptr) return std::nullopt;
  if (table->complex) return vectors_of<Complex64>(comm, *table);
  return vectors_of<double>(comm, *table);
}

Inputs load_vectors(const Communicator& comm, const Step& step, const AnyResult* previous,
                    Log& log) {
  Inputs inputs{.input = load_source(comm, step.input, previous, log)};
  if (step.initial_guess) inputs.guess = load_source(comm, *step.initial_guess, previous, log);
  if (step.null_vectors) inputs.null_vectors = load_source(comm, *step.null_vectors, previous, log);
  load_attached_vectors(comm, step, inputs, log);
  return inputs;
}

SharedMatrix load_matrix(const Communicator& comm, const MatrixSource& source, Log& log) {
  if (const auto* file = std::get_if<FileObject>(&source)) {
    return std::visit([](auto matrix) -> SharedMatrix { return shared(std::move(matrix)); },
                      read_and_tell(read_matrix, comm, *file, log));
  }
  if (const auto* model = std::get_if<GeneratedMatrix>(&source)) {
    return shared(generate(comm, model->kind, model->size));
  }
  const auto& table = std::get<Table>(source);
  if (table.complex) return shared(matrix_of<Complex64>(comm, table));
  return shared(matrix_of<double>(comm, table));
}

void note_lone_triangle(const Step& step, std::optional<Triangle> side, Log& log) {
  const auto* file = std::get_if<FileObject>(&step.matrix);
  if (!side || file == nullptr || file->symmetry || step.operation == Operation::trisolve) return;
  log.note(fmt::format(
      "{} is {} triangular, and is used as it stands; if it is half of a symmetric matrix, add "
      "`symmetry: symmetric` to `matrix`, and if not, `symmetry: general` silences this",
      name_of(*file), side == Triangle::lower ? "lower" : "upper"));
}

std::optional<Triangle> lone_triangle(const Communicator& comm, const SharedMatrix& matrix) {
  return std::visit([&](const auto& a) { return lone_triangle(comm, *a); }, matrix);
}

MatrixShape shape_of(const Communicator& comm, const SharedMatrix& matrix) {
  const auto shape = [&](const auto& a) {
    return MatrixShape{a->rows(), a->columns(), comm.sum(a->local.nonzeros())};
  };
  return std::visit(shape, matrix);
}

void match_fields(const Communicator& comm, Inputs& inputs, bool complex) {
  const auto other = inputs.attached.matrices.find(attachment::matrix);
  if (other != inputs.attached.matrices.end() && holds_complex(other->second)) complex = true;
  if (complex || holds_complex(inputs.matrix) || holds_complex(inputs.input) ||
      holds_complex(inputs.guess) || holds_complex(inputs.null_vectors)) {
    make_complex(comm, inputs);
  }
}

int column_count(const Step& step, const Inputs& inputs) {
  if (inputs.input)
    return std::visit([](const auto& vectors) { return vectors.columns; }, *inputs.input);
  const auto* random = std::get_if<RandomVectors>(&step.input);
  return random != nullptr ? random->columns : 1;
}

template <class W>
HostVectors<W> make_vectors(const Communicator& comm, const VectorSource& source,
                            const HostMatrix<W>* applied, const Layout& layout, int columns) {
  if (const auto* random = std::get_if<RandomVectors>(&source)) {
    return tabulate<W>(comm, layout, random->columns, [random](GlobalIndex row, int c) {
      return 2 * random_fraction(random_bits(random->seed, c), row) - 1;
    });
  }
  const NamedVector name = std::get<NamedVector>(source);
  const auto entry = [name](GlobalIndex row, int /*column*/) { return named_entry(name, row); };
  if (name != NamedVector::manufactured) return tabulate<W>(comm, layout, columns, entry);
  return multiply(comm, *applied, tabulate<W>(comm, applied->column_layout, columns, entry));
}

std::string name_of(const MatrixSource& source) {
  if (const auto* file = std::get_if<FileObject>(&source)) return name_of(*file);
  if (const auto* model = std::get_if<GeneratedMatrix>(&source)) {
    return fmt::format("{} of size {}", model->kind, model->size);
  }
  return "the case's matrix";
}

std::string name_of(const VectorSource& source, std::string_view key) {
  if (is_previous(source)) return fmt::format("`{}: previous`", key);
  const auto* file = std::get_if<FileObject>(&source);
  return file != nullptr ? fmt::format("{}: `{}`", name_of(*file), key) : fmt::format("`{}`", key);
}

#define INSTANTIATE(W)                                                           \
  template HostVectors<W> make_vectors(const Communicator&, const VectorSource&, \
                                       const HostMatrix<W>*, const Layout&, int);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
