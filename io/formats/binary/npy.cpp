#include <limits>

#include "io/formats/binary/numpy.hpp"
#include "io/formats/bytes/byte_order.hpp"
#include "io/formats/common/fields.hpp"

namespace echelon {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 1U << 16U;

std::string read_exactly(ByteSource& bytes, std::size_t count, std::string_view what) {
  std::string found = bytes.read_up_to(count);
  if (found.size() == count) return found;
  throw bad_input("{} bytes of {} promised, {} found\n  it is cut short: copy or write it again",
                  count, what, found.size());
}

[[noreturn]] void malformed_header(std::string_view key) {
  throw bad_input("the header's `{}` is missing, repeated or malformed\n  save it with numpy.save",
                  key);
}

// The header is a Python dict. This gives what follows a key, up to the dict's end.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const std::size_t at = header.find(label);
  if (at == header.npos || header.rfind(label) != at) malformed_header(key);
  return header.substr(at + label.size());
}

Indices parse_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == text.npos) malformed_header("shape");
  std::string list(text.substr(1, text.find(')') - 1));
  std::ranges::replace_if(
      list, [](char c) { return c == ',' || c == 'L'; }, ' ');  // Python 2 wrote 3L
  Indices shape;
  for (Fields fields(list); !fields.at_end();) shape.push_back(fields.integer("a length"));
  if (std::ranges::any_of(shape, [](std::int64_t length) { return length < 0; }))
    malformed_header("shape");
  return shape;
}

// Leaves item_bytes at 0 for records, objects and the other types that hold no plain numbers.
void parse_type(std::string_view text, NpyArray& array) {
  array.kind = '?';
  if (text.size() < 4 || text[0] != '\'') return;
  unsigned short size = 0;
  std::from_chars(text.data() + 3, text.data() + text.size(), size);
  const std::string type = fmt::format(" {}{} ", text[2], size);
  const std::string_view numbers = " b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 ";
  if (numbers.find(type) == numbers.npos && text[2] != 'S' && text[2] != 'U') return;
  array.kind = text[2];
  array.item_bytes = array.kind == 'U' ? 4 * size : size;
  if (text[1] == '>') array.order = std::endian::big;
}

std::string read_header(ByteSource& bytes) {
  const std::string start = read_exactly(bytes, magic.size() + 2, "signature");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (!start.starts_with(magic) || version < 1 || version > 3) {
    throw bad_input("it is not a .npy array of version 1, 2 or 3\n  save it with numpy.save");
  }
  std::string length = read_exactly(bytes, version == 1 ? 2 : 4, "header");
  length.resize(4);
  const std::size_t size = load_number<std::uint32_t>(length.data(), std::endian::little);
  if (size > longest_header) {
    throw bad_input("its header has {} bytes, over the limit of {}\n  save a plain array", size,
                    longest_header);
  }
  std::string header = read_exactly(bytes, size, "header");
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  return header;
}

double from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10U) & 31;
  const int fraction = bits & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits >> 15U) != 0 ? -size : size;
}

template <class Stored>
std::vector<double> widened(const NpyArray& array) {
  std::vector<double> numbers(array.data.size() / sizeof(Stored));
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    numbers[k] =
        static_cast<double>(load_number<Stored>(&array.data[k * sizeof(Stored)], array.order));
  }
  return numbers;
}

template <class Signed>
std::vector<double> widened_integers(const NpyArray& array) {
  return array.kind == 'i' ? widened<Signed>(array) : widened<std::make_unsigned_t<Signed>>(array);
}

}  // namespace

std::vector<double> NpyArray::values() const {
  if (!is_numeric()) {
    throw bad_input(
        "it holds objects, records, text or long doubles\n  save it as float64 or complex128");
  }
  const std::size_t size = kind == 'c' ? item_bytes / 2 : item_bytes;
  const bool floating = kind == 'f' || kind == 'c';
  if (size == 8) return floating ? widened<double>(*this) : widened_integers<std::int64_t>(*this);
  if (size == 4) return floating ? widened<float>(*this) : widened_integers<std::int32_t>(*this);
  if (size == 1) return widened_integers<std::int8_t>(*this);
  std::vector<double> numbers = widened_integers<std::int16_t>(*this);
  if (!floating) return numbers;
  for (double& number : numbers) number = from_half(static_cast<std::uint16_t>(number));
  return numbers;
}

Indices NpyArray::integers() const {
  if (kind == 'c') throw bad_input("it holds complex numbers\n  store it as int64");
  const std::vector<double> numbers = values();
  const double exact =
      kind != 'f' || item_bytes == 8 ? 0x1p53 : (item_bytes == 4 ? 0x1p24 : 0x1p11);
  for (const double& number : numbers) {
    if (number == std::floor(number) && std::abs(number) < exact) continue;
    throw bad_input(
        "number {} (counting from 0) is {}, not an exact whole number\n  store it as int64",
        &number - numbers.data(), number);
  }
  return {numbers.begin(), numbers.end()};
}

std::string NpyArray::text() const {
  std::string letters = is_numeric() ? "" : data;
  std::erase(letters, '\0');
  return letters;
}

bool is_npy(std::string_view head) { return head.starts_with(magic); }

NpyArray parse_npy(ByteSource& bytes) {
  const std::string header = read_header(bytes);
  NpyArray array{.shape = parse_shape(value_of(header, "shape"))};
  const std::string_view order = value_of(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) malformed_header("fortran_order");
  array.fortran_order = order.starts_with("True");
  parse_type(value_of(header, "descr"), array);

  auto size = static_cast<double>(array.item_bytes);
  for (const std::int64_t length : array.shape)
    size = std::min(size * static_cast<double>(length), 0x1p80);
  if (size > static_cast<double>(bytes.most_bytes())) {
    throw bad_input(
        "its header promises {:.0f} bytes, more than a file of this size can hold\n  is it cut "
        "short?",
        size);
  }
  array.data = read_exactly(bytes, static_cast<std::size_t>(size), "data");
  return array;
}

LoadedMatrix dense_from(const NpyArray& array) {
  using Storage = LoadedMatrix::Storage;
  std::vector<double> values = array.values();
  if (array.shape.empty() || array.shape.size() > 2) {
    throw bad_input("the array has {} dimensions\n  save it with one or two", array.shape.size());
  }
  return checked({.storage = array.fortran_order ? Storage::dense_columns : Storage::dense_rows,
                  .rows = array.shape[0],
                  .columns = array.shape.size() == 2 ? array.shape[1] : 1,
                  .complex = array.kind == 'c',
                  .vectors = true,
                  .values = std::move(values)});
}

}  // namespace echelon
