#include <nlohmann/json.hpp>

#include "app/file_commands.hpp"
#include "app/info/facts.hpp"
#include "app/info/spy.hpp"
#include "app/run/inputs/inputs.hpp"
#include "base/phrases.hpp"
#include "io/files/whole_file.hpp"

namespace echelon {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

// File names need not be UTF-8.
std::string dumped(const Json& json) {
  return json.dump(1, ' ', true, Json::error_handler_t::replace);
}

std::string valid_utf8(const std::string& text) {
  return Json::parse(dumped(text)).get<std::string>();
}

struct Wording {
  std::string_view word;  // for JSON
  std::string_view text;
};

// The strongest that holds.
Wording symmetry_of(const MatrixFacts& facts) {
  const SymmetryFacts& is = facts.symmetry;
  if (facts.complex && is.hermitian) return {"hermitian", "Hermitian"};
  if (is.symmetric) return {"symmetric", facts.complex ? "symmetric, not Hermitian" : "symmetric"};
  if (is.skew_symmetric) return {"skew_symmetric", "skew-symmetric"};
  if (is.skew_hermitian) return {"skew_hermitian", "skew-Hermitian"};
  if (is.hermitian_to_rounding) {
    return facts.complex ? Wording{"nearly_hermitian", "Hermitian up to rounding"}
                         : Wording{"nearly_symmetric", "symmetric up to rounding"};
  }
  if (is.pattern) return {"pattern", "the pattern is symmetric, the values are not"};
  return {"none", "not symmetric"};
}

Wording triangularity_of(const MatrixFacts& facts) {
  const auto [lower, upper] = facts.bandwidth;
  if (facts.rows != facts.columns || (lower > 0 && upper > 0)) return {"none", "not triangular"};
  if (lower == upper) return {"diagonal", "diagonal"};
  return lower > 0 ? Wording{"lower", "lower triangular"} : Wording{"upper", "upper triangular"};
}

double ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

Json triangles_json(const OfTriangles& pair) {
  return {{"lower", pair.lower}, {"upper", pair.upper}};
}

Json facts_json(const MatrixFacts& facts, const Log& reading) {
  const RowLengths& lengths = facts.row_lengths;
  const DiagonalFacts& diagonal = facts.diagonal;
  return {{"format_version", format_version},
          {"rows", facts.rows},
          {"columns", facts.columns},
          {"field", facts.complex ? "complex" : "real"},
          {"nonzeros", facts.nonzeros},
          {"stored_zeros", facts.stored_zeros},
          {"row_lengths",
           {{"min", lengths.shortest},
            {"mean", ratio(facts.nonzeros, facts.rows)},
            {"max", lengths.longest},
            {"empty", lengths.empty}}},
          {"symmetry", symmetry_of(facts).word},
          {"symmetric", facts.symmetry.symmetric},
          {"hermitian", facts.symmetry.hermitian},
          {"pattern_symmetric", facts.symmetry.pattern},
          {"triangular", triangularity_of(facts).word},
          {"diagonal",
           {{"positive", diagonal.positive},
            {"negative", diagonal.negative},
            {"not_real", diagonal.not_real},
            {"zero", diagonal.zero},
            {"missing", diagonal.missing},
            {"dominant_rows", diagonal.dominant},
            {"strictly_dominant_rows", diagonal.strictly_dominant}}},
          {"bandwidth", triangles_json(facts.bandwidth)},
          {"levels", facts.levels ? triangles_json(*facts.levels) : Json()},
          {"notices", reading.notices()}};
}

std::string diagonal_text(const DiagonalFacts& diagonal) {
  std::string text;
  for (const auto& [count, kind] :
       {std::pair(diagonal.positive, "positive"), std::pair(diagonal.negative, "negative"),
        std::pair(diagonal.not_real, "not real"), std::pair(diagonal.zero, "zero"),
        std::pair(diagonal.missing, "missing")}) {
    if (count > 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", grouped(count), kind);
  }
  return text;
}

void print_facts(Log& log, const std::string& name, const MatrixFacts& facts) {
  print(log, "matrix",
        fmt::format("{}: {} x {}, {}", name, grouped(facts.rows), grouped(facts.columns),
                    facts.complex ? "complex" : "real"));
  print(log, "nonzeros",
        fmt::format("{}, with {}", grouped(facts.nonzeros),
                    counted(facts.stored_zeros, "stored zero")));
  const RowLengths& lengths = facts.row_lengths;
  print(log, "rows",
        fmt::format("{} to {} entries, {:.1f} on average, {} empty", grouped(lengths.shortest),
                    grouped(lengths.longest), ratio(facts.nonzeros, facts.rows),
                    grouped(lengths.empty)));
  print(log, "symmetry", symmetry_of(facts).text);
  print(log, "shape", triangularity_of(facts).text);
  print(log, "diagonal", diagonal_text(facts.diagonal));
  print(log, "dominance",
        fmt::format("the diagonal dominates {} of {}, and {} strictly",
                    grouped(facts.diagonal.dominant), counted(facts.rows, "row"),
                    grouped(facts.diagonal.strictly_dominant)));
  print(log, "bandwidth",
        fmt::format("{} below the diagonal, {} above", grouped(facts.bandwidth.lower),
                    grouped(facts.bandwidth.upper)));
  if (!facts.levels) return;
  const auto levels_text = [&](std::int64_t levels, std::string_view side) {
    return fmt::format("{} in the {} triangle ({:.1f} rows each)", grouped(levels), side,
                       ratio(facts.rows, levels));
  };
  print(log, "levels",
        fmt::format("{}, {}", levels_text(facts.levels->lower, "lower"),
                    levels_text(facts.levels->upper, "upper")));
}

void check_picture(const InfoArguments& arguments) {
  check_not_input(arguments.spy, arguments.input.file);
  if (arguments.spy.extension() != ".svg") {
    throw bad_input("{}: the picture is SVG\n  give it a name that ends in .svg",
                    arguments.spy.string());
  }
  check_writable(arguments.spy);
}

}  // namespace

void info_command(const Communicator& comm, const InfoArguments& arguments, Log& log) {
  const bool draws = !arguments.spy.empty();
  comm.agree([&] {
    if (draws && comm.is_root()) check_picture(arguments);
  });
  // With --json, nothing else may reach standard output.
  Log quiet(comm.is_root() ? Log::Level::warnings : Log::Level::silent);
  const FileObject& source = arguments.input;
  const AnyMatrix matrix = read_matrix(comm, source, arguments.json ? quiet : log);
  const MatrixFacts facts = std::visit([&](const auto& a) { return facts_of(comm, a); }, matrix);
  if (draws) {
    const Density density = density_of(comm, matrix);
    const MatrixSource titled = FileObject{source.file.filename(), source.path};
    comm.agree([&] {
      if (!comm.is_root()) return;
      write_whole_file(arguments.spy, spy_svg(density, valid_utf8(name_of(titled))));
    });
  }
  if (arguments.json) {
    log.line(dumped(facts_json(facts, quiet)));
    return;
  }
  print_facts(log, name_of(MatrixSource(source)), facts);
  if (draws) print(log, "picture", arguments.spy.string());
}

}  // namespace echelon
