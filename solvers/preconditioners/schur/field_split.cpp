#include "solvers/preconditioners/schur/field_split.hpp"

#include "comm/halo_plan.hpp"
#include "solvers/preconditioners/schur/schur.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/transpose.hpp"
#include "solvers/structure/nodes.hpp"
#include "solvers/structure/saddle_point.hpp"

namespace echelon::schur {
namespace {

// Shares of whole blocks of the largest size are valid at any length, so that they can be stacked.
GlobalIndex padded(GlobalIndex rows) {
  return (rows + largest_sum_block - 1) / largest_sum_block * largest_sum_block;
}

std::vector<Layout::Share> even_shares(int ranks, GlobalIndex rows) {
  const GlobalIndex blocks = padded(rows) / largest_sum_block;
  std::vector<Layout::Share> shares;
  for (int rank = 0; rank < ranks; ++rank) {
    const GlobalIndex begin = (blocks * rank + ranks - 1) / ranks * largest_sum_block;
    if (begin < rows) shares.push_back({begin, rank});
  }
  return shares;
}

// A column, as its number within its field and that field.
constexpr GlobalIndex code_of(GlobalIndex number, int field) { return 2 * number + field; }

// A row travels as a heading, with its number and its length, and then its entries.
struct Posted {
  GlobalIndex code;
  double value;
};

// Deals a row's entries out to the two blocks.
class BlockWriter {
 public:
  BlockWriter(const Layout& rows, const std::array<Layout, 2>& columns, Offset most_nonzeros)
      : builders_{{{rows, columns[0], most_nonzeros}, {rows, columns[1], most_nonzeros}}} {}

  template <class Entry>
  void add_row(LocalIndex length, Entry entry) {
    const auto room = static_cast<std::size_t>(length);
    if (columns_.size() < 2 * room) {
      columns_.resize(2 * room);
      values_.resize(2 * room);
    }
    std::size_t first = 0;
    std::size_t second = room;
    for (LocalIndex k = 0; k < length; ++k) {
      const Posted posted = entry(k);
      const std::size_t place = (posted.code & 1) == 0 ? first++ : second++;
      columns_[place] = posted.code >> 1;
      values_[place] = posted.value;
    }
    builders_[0].add_row({columns_.data(), first}, {values_.data(), first});
    builders_[1].add_row({columns_.data() + room, second - room},
                         {values_.data() + room, second - room});
  }
  std::array<Matrix, 2> finish() { return {builders_[0].finish(), builders_[1].finish()}; }

 private:
  std::array<MatrixBuilder<double>, 2> builders_;
  std::vector<GlobalIndex> columns_;
  std::vector<double> values_;
};

// Row i has a 1 in column target(i), or nothing if that is negative.
template <class Target>
Matrix selection(const Communicator& comm, const Layout& rows, const Layout& columns,
                 Target target) {
  Matrix selected;
  comm.agree([&] {
    MatrixBuilder<double> builder(rows, columns, rows.local_size());
    const double one = 1;
    for (LocalIndex i = 0; i < rows.local_size(); ++i) {
      const GlobalIndex column = target(i);
      const std::size_t length = column < 0 ? 0 : 1;
      builder.add_row({&column, length}, {&one, length});
    }
    selected = builder.finish();
  });
  return selected;
}

std::vector<std::uint8_t> given_fields(const Communicator& comm, const HostVectors<double>& given,
                                       const Layout& layout) {
  check_fields_fit(layout.global_size(), given.layout.global_size(), given.columns);
  const HostArray<double> values = redistribute(comm, given, layout).values;
  if (const auto row = first_row_where(
          comm, layout, [&](LocalIndex i) { return values[i] != 0 && values[i] != 1; })) {
    throw bad_input(
        "`fields` has an entry other than 0 and 1, in row {} (counting from 0)\n"
        "  give 0 for the first field, such as the velocity, and 1 for the second",
        *row);
  }
  return {values.begin(), values.end()};
}

// A pinned pressure has a diagonal entry, but would hide the nodes of the first field if it stayed
// there. Where one field follows the other, its place gives it away.
template <class T>
std::vector<std::uint8_t> with_pinned_row(const Communicator& comm, const HostMatrix<T>& matrix,
                                          std::vector<std::uint8_t> fields) {
  const Layout& layout = matrix.row_layout;
  const auto lowest = first_row_where(comm, layout, [&](LocalIndex i) { return fields[i] == 1; });
  if (!lowest) return fields;
  const auto count = comm.sum<GlobalIndex>(std::ranges::count(fields, 1));
  const auto next = first_row_where(
      comm, layout, [&](LocalIndex i) { return fields[i] == 0 && layout.to_global(i) > *lowest; });
  const auto beyond = first_row_where(comm, layout, [&](LocalIndex i) {
    return fields[i] == 1 && layout.to_global(i) > *lowest + count;
  });
  const GlobalIndex others = matrix.rows() - count - 1;
  if (beyond || others <= 0) return fields;

  const GlobalIndex row = next.value_or(*lowest - 1);
  std::vector<std::uint8_t> moved = fields;
  if (const LocalIndex i = layout.to_local(row); i >= 0) moved[i] = 1;
  const bool is_enclosed = next && (row < *lowest + count || row == matrix.rows() - 1);
  if (is_enclosed) return moved;
  // Between the two fields it may as well be a velocity.
  if (others % 2 != 0 && others % 3 != 0) return fields;
  const Matrix first = std::move(FieldSplit(comm, layout, moved).blocks(matrix, 0)[0]);
  const Nodes nodes = find_nodes(comm, first);
  return nodes.unknowns > 1 && !nodes.completion ? moved : fields;
}

}  // namespace

FieldSplit::FieldSplit(const Communicator& comm, Layout whole, std::vector<std::uint8_t> fields)
    : comm_(comm), whole_(std::move(whole)), fields_(std::move(fields)), numbers_(fields_.size()) {
  // The rows of the second field before each share, and at the end all of them.
  std::vector<std::int64_t> before(whole_.shares().size() + 1, 0);
  for (const auto& [begin, end, local] : whole_.ranges()) {
    before[whole_.share_of(begin) + 1] =
        std::ranges::count(std::span(fields_).subspan(local, end - begin), 1);
  }
  comm.combine(Combine::sum, before);
  for (std::size_t share = 1; share < before.size(); ++share) before[share] += before[share - 1];
  for (const auto& [begin, end, local] : whole_.ranges()) {
    const GlobalIndex second = before[whole_.share_of(begin)];
    std::array<GlobalIndex, 2> next{begin - second, second};
    for (GlobalIndex i = local; i < local + end - begin; ++i) numbers_[i] = next[fields_[i]]++;
  }

  const std::array<GlobalIndex, 2> rows{whole_.global_size() - before.back(), before.back()};
  std::vector<Layout::Share> stacked;
  for (const int field : {0, 1}) {
    const std::vector<Layout::Share> shares = even_shares(comm.size(), rows[field]);
    layouts_[field] = {rows[field], shares, comm.rank()};
    for (const auto& [begin, owner] : shares) {
      stacked.push_back({begin + field * padded(rows[0]), owner});
    }
  }
  stacked_ = {padded(rows[0]) + rows[1], stacked, comm.rank()};
}

template <class T>
std::array<Matrix, 2> FieldSplit::blocks(const HostMatrix<T>& matrix, int field) const {
  const Csr<T>& a = matrix.local;
  const Layout& rows = layouts_[field];
  std::vector<GlobalIndex> codes(numbers_.size());
  std::ranges::transform(numbers_, fields_, codes.begin(), code_of);
  codes = with_ghosts(comm_, plan_halo(comm_, whole_, matrix.ghosts), std::move(codes));
  const auto entry_of = [&](LocalIndex i) {
    return [&, first = a.pointers[i]](LocalIndex k) {
      return Posted{codes[a.columns[first + k]], a.values[first + k]};
    };
  };

  std::vector<LocalIndex> kept(rows.local_size(), -1);
  Offset nonzeros = 0;
  Mail<Posted> mail;
  comm_.agree([&] {
    for (LocalIndex i = 0; i < a.rows(); ++i) {
      if (fields_[i] != field) continue;
      if (const LocalIndex own = rows.to_local(numbers_[i]); own >= 0) {
        kept[own] = i;
        nonzeros += a.length(i);
        continue;
      }
      std::vector<Posted>& letter = mail[rows.owner(numbers_[i])];
      letter.push_back({numbers_[i], static_cast<double>(a.length(i))});
      for (LocalIndex k = 0; k < a.length(i); ++k) letter.push_back(entry_of(i)(k));
    }
  });
  mail = comm_.exchange(std::move(mail));

  std::array<Matrix, 2> blocks;
  comm_.agree([&] {
    std::vector<const Posted*> arrived(mail.empty() ? 0 : rows.local_size());
    for (const auto& [from, letter] : mail) {
      nonzeros += std::ssize(letter);
      for (std::size_t k = 0; k < letter.size();
           k += 1 + static_cast<std::size_t>(letter[k].value)) {
        arrived[rows.to_local(letter[k].code)] = &letter[k];
      }
    }
    // Room that is never written costs nothing.
    BlockWriter writer(rows, layouts_, nonzeros);
    for (LocalIndex i = 0; i < rows.local_size(); ++i) {
      if (kept[i] >= 0) {
        writer.add_row(a.length(kept[i]), entry_of(kept[i]));
      } else {
        writer.add_row(static_cast<LocalIndex>(arrived[i]->value),
                       [&](LocalIndex k) { return arrived[i][k + 1]; });
      }
    }
    blocks = writer.finish();
  });
  return blocks;
}

Matrix FieldSplit::unstacking() const {
  const GlobalIndex second_start = padded(layouts_[0].global_size());
  return selection(comm_, whole_, stacked_,
                   [&](LocalIndex i) { return numbers_[i] + fields_[i] * second_start; });
}

Matrix FieldSplit::embedding(int field) const {
  return selection(comm_, whole_, layouts_[field],
                   [&](LocalIndex i) { return fields_[i] == field ? numbers_[i] : -1; });
}

HostVectors<double> FieldSplit::part_of(const HostVectors<double>& vectors, int field) const {
  return multiply(comm_, transposed(comm_, embedding(field), false),
                  redistribute(comm_, vectors, whole_));
}

HostVectors<double> FieldSplit::embedded(const HostVectors<double>& part, int field) const {
  return multiply(comm_, embedding(field), redistribute(comm_, part, layouts_[field]));
}

Matrix FieldSplit::embedded(const Matrix& block, int field) const {
  // Each of the field's rows has one entry here, in the column of its origin.
  const Matrix taking = transposed(comm_, embedding(field), false);
  std::vector<GlobalIndex> origins;
  for (const LocalIndex j : taking.local.columns) origins.push_back(taking.global_column(j));
  origins = with_ghosts(comm_, plan_halo(comm_, layouts_[field], block.ghosts), std::move(origins));
  std::vector<Entry<double>> entries;
  comm_.agree([&] {
    const Csr<double>& local = block.local;
    for (LocalIndex i = 0; i < local.rows(); ++i) {
      for (Offset k = local.pointers[i]; k < local.pointers[i + 1]; ++k) {
        entries.push_back({origins[i], origins[local.columns[k]], local.values[k]});
      }
    }
  });
  Assembler<double> assembler(comm_, whole_.global_size(), whole_.global_size());
  assembler.add(std::move(entries));
  return assembler.finish();
}

GlobalIndex FieldSplit::origin_of(int field, GlobalIndex row) const {
  return first_row_where(comm_, whole_,
                         [&](LocalIndex i) { return fields_[i] == field && numbers_[i] == row; })
      .value_or(row);
}

template <class T>
FieldSplit split_of(const Communicator& comm, const HostMatrix<T>& matrix,
                    const HostVectors<double>* given) {
  FieldSplit split(comm, matrix.row_layout,
                   given ? given_fields(comm, *given, matrix.row_layout)
                         : with_pinned_row(comm, matrix, find_fields(comm, matrix)));
  const bool has_first = split.layout(0).global_size() > 0;
  if (has_first && split.layout(1).global_size() > 0) return split;
  if (given) {
    throw bad_input("`fields` is {} in every row\n  schur needs rows of both fields, 0 and 1",
                    has_first ? 0 : 1);
  }
  throw bad_input(
      "schur finds only one field: the diagonal is {}\n"
      "  give `fields`, or leave `solver.preconditioner` out",
      has_first ? "of one sign, with no zeros" : "all zeros");
}

#define INSTANTIATE(T)                                                                \
  template std::array<Matrix, 2> FieldSplit::blocks(const HostMatrix<T>&, int) const; \
  template FieldSplit split_of(const Communicator&, const HostMatrix<T>&,             \
                               const HostVectors<double>*);
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

}  // namespace echelon::schur
