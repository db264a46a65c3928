#include <nlohmann/json.hpp>
#include <set>

#include "io/formats/common/fields.hpp"
#include "io/formats/common/stored_arrays.hpp"
#include "io/formats/hdf5/binsparse.hpp"

namespace echelon {
namespace {

using Json = nlohmann::json;
using Kind = StoredArrays::Kind;

[[noreturn]] void malformed(std::string_view key, std::string_view expected) {
  throw bad_input("`{}` is missing or is not {}\n  correct it, or write the file again", key,
                  expected);
}

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string text_of(const Json& object, const char* key) {
  if (!member(object, key).is_string()) malformed(key, "a string");
  return member(object, key).get<std::string>();
}

std::int64_t count_of(const Json& number, const char* key) {
  if (!number.is_number_integer() || number.get<std::int64_t>() < 0) {
    malformed(key, "made of whole numbers from 0 up");
  }
  return number.get<std::int64_t>();
}

void check_versions(const Json& top, const Json& descriptor) {
  const std::string version = text_of(descriptor, "version");
  if (version != "0.1" && !version.starts_with("0.1.")) {
    throw bad_input("the version is {}, and this Echelon reads 0.1\n  use a newer Echelon",
                    excerpt(version));
  }
  const Json& ours = member(member(top, "echelon"), "format_version");
  if (!ours.is_null() && count_of(ours, "format_version") > matrix_format_version) {
    throw bad_input("format_version is {}, and this Echelon reads up to {}\n  use a newer Echelon",
                    ours.get<std::int64_t>(), matrix_format_version);
  }
}

// The plain parser would keep the last of repeated keys.
Json parse_json(const std::string& text) {
  static constexpr int deepest_nesting = 64;
  constexpr std::size_t longest = std::size_t{1} << 22U;
  if (text.size() > longest)
    throw bad_input("it is over {} bytes long\n  keep other data apart", longest);
  std::vector<std::set<std::string>> keys;
  const auto watch = [&keys](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > deepest_nesting) {
      throw bad_input("it nests over {} deep\n  keep other data apart", deepest_nesting);
    }
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key &&
        !keys.back().insert(parsed.get<std::string>()).second) {
      throw bad_input("the key {} is repeated\n  remove the wrong one",
                      excerpt(parsed.get<std::string>()));
    }
    return true;
  };
  return Json::parse(text, watch, false);
}

StoredArrays arrays_of(const std::string& format) {
  const auto is = [&format](auto... names) { return ((format == names) || ...); };
  StoredArrays arrays{.values = "values", .vector = is("CVEC")};
  if (is("DVEC", "DMAT", "DMATR", "DMATC")) {
    arrays.kind = is("DMATC") ? Kind::dense_columns : Kind::dense_rows;
    return arrays;
  }
  if (!is("CSR", "CSC", "DCSR", "DCSC", "COO", "COOR", "COOC", "CVEC")) {
    throw bad_input("the format {} is not supported\n  save it as CSR", excerpt(format));
  }
  if (is("CSC", "DCSC", "COOC")) arrays.kind = Kind::sparse_columns;
  if (is("CSR", "CSC", "DCSR", "DCSC")) arrays.pointers = "pointers_to_1";
  if (!is("CSR", "CSC")) arrays.lines = "indices_0";
  if (!arrays.vector) arrays.indices = "indices_1";
  return arrays;
}

void read_structure(const Json& descriptor, StoredArrays& arrays) {
  if (!descriptor.contains("structure")) return;
  const std::string structure = text_of(descriptor, "structure");
  if (structure == "general") return;
  for (const auto& [name, symmetry] :
       {std::pair<std::string, Symmetry>{"symmetric", Symmetry::symmetric},
        {"hermitian", Symmetry::hermitian},
        {"skew_symmetric", Symmetry::skew}}) {
    if (structure == name + "_lower" || structure == name + "_upper") arrays.symmetry = symmetry;
  }
  arrays.upper = structure.ends_with("_upper");
  if (arrays.symmetry != Symmetry::general && !arrays.dense() && arrays.rows == arrays.columns)
    return;
  throw bad_input(
      "the structure {} is unknown, or the matrix is not sparse and square\n"
      "  save both triangles, with no `structure`",
      excerpt(structure));
}

void read_value_type(const Json& descriptor, StoredArrays& arrays) {
  const std::string written = text_of(member(descriptor, "data_types"), "values");
  std::string type = written;
  const auto unwrap = [&type](std::string_view opening) {
    if (!type.starts_with(opening) || !type.ends_with(']')) return false;
    type = type.substr(opening.size(), type.size() - opening.size() - 1);
    return true;
  };
  arrays.iso = unwrap("iso[");
  arrays.interleaved = unwrap("complex[");
  const bool known = type.starts_with("float") || type.starts_with("int") ||
                     type.starts_with("uint") || type == "bint8";
  if (!known || (arrays.iso && arrays.dense())) {
    throw bad_input("values of the type {} are not supported\n  save them as float64",
                    excerpt(written));
  }
}

}  // namespace

StoredArrays parse_binsparse_descriptor(const std::string& text) {
  const Json top = parse_json(text);
  if (top.is_discarded()) throw bad_input("it is not valid JSON\n  write the file again");
  const Json& descriptor = member(top, "binsparse");
  if (!descriptor.is_object()) malformed("binsparse", "an object");
  check_versions(top, descriptor);
  if (descriptor.contains("custom")) {
    throw bad_input("`custom` formats are not supported\n  save the matrix as CSR");
  }

  const std::string format = text_of(descriptor, "format");
  StoredArrays arrays = arrays_of(format);
  const Json& fill = member(descriptor, "fill");
  if (!fill.is_null() && !fill.is_boolean()) malformed("fill", "true or false");
  arrays.filled = fill.is_boolean() && fill.get<bool>();
  read_value_type(descriptor, arrays);

  const Json& shape = member(descriptor, "shape");
  const bool vector = format == "DVEC" || arrays.vector;
  if (!shape.is_array() || shape.size() != (vector ? 1U : 2U)) {
    malformed("shape", vector ? "[length]" : "[rows, columns]");
  }
  arrays.rows = count_of(shape[0], "shape");
  arrays.columns = vector ? 1 : count_of(shape[1], "shape");
  if (const Json& stored = member(descriptor, "number_of_stored_values"); !stored.is_null()) {
    arrays.promised_entries = count_of(stored, "number_of_stored_values");
  }
  read_structure(descriptor, arrays);
  return arrays;
}

}  // namespace echelon
