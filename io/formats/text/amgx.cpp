#include "io/formats/text/amgx.hpp"

#include "base/error.hpp"
#include "io/formats/common/fields.hpp"

namespace echelon {

void AmgxOptions::read(std::string_view comment) {
  constexpr GlobalIndex largest_sum_block = 1024;
  const std::string line = lower_case(comment);
  Fields words(line);
  if (const std::string_view mark = words.word(); mark != "%%amgx" && mark != "%%nvamg") return;
  present = true;
  int sizes = 0;
  for (std::string_view word = words.word(); !word.empty(); word = words.word()) {
    diagonal = diagonal || word == "diagonal";
    rhs = rhs || word == "rhs";
    solution = solution || word == "solution";
    from_zero = from_zero || word == "base0";
    if (!is_digit(word.front())) continue;
    block_columns = Fields(word).integer("a block size");
    if (sizes++ == 0) block_rows = block_columns;
    if (sizes > 2 || block_columns < 1 || block_columns > largest_sum_block) {
      throw bad_input(
          "AmgX's options have the number {}\n  give one or two block sizes, from 1 to {}",
          block_columns, largest_sum_block);
    }
  }
}

AmgxTail split_amgx_tail(const std::vector<double>& numbers, const AmgxOptions& options,
                         GlobalIndex rows, GlobalIndex columns, int parts) {
  if (options.diagonal && (rows != columns || options.block_rows != options.block_columns ||
                           rows % options.block_rows != 0)) {
    throw bad_input(
        "blocks of {} x {} do not make the diagonal of a {} x {} matrix\n"
        "  correct AmgX's options, or the size line",
        options.block_rows, options.block_columns, rows, columns);
  }
  const Offset in_diagonal = options.diagonal ? rows * options.block_columns : 0;
  const Offset in_rhs = options.rhs ? rows : 0;
  const Offset in_solution = options.solution ? columns : 0;
  const Offset due = parts * (in_diagonal + in_rhs + in_solution);
  // AmgX itself writes each vector's length before it, and other programs do not.
  const int lengths = (options.rhs ? 1 : 0) + (options.solution ? 1 : 0);
  const bool with_lengths = std::ssize(numbers) == due + lengths;
  const auto wrong_count = [&] {
    return bad_input(
        "AmgX's options promise {} numbers after the entries, but {} follow\n"
        "  is it cut short, or its size line wrong?",
        due, numbers.size());
  };
  if (!with_lengths && std::ssize(numbers) != due) throw wrong_count();
  auto next = numbers.begin();
  const auto take = [&](Offset count, bool after_length) {
    if (count > 0 && after_length && *next++ != static_cast<double>(count)) throw wrong_count();
    next += parts * count;
    return std::vector<double>(next - parts * count, next);
  };
  return {take(in_diagonal, false), take(in_rhs, with_lengths), take(in_solution, with_lengths)};
}

}  // namespace echelon
