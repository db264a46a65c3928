#include <zlib.h>

#include "io/formats/binary/parsers.hpp"
#include "io/formats/bytes/byte_order.hpp"

// A MATLAB v5 file is a tree of elements, each with a tag that gives its type and size.
namespace echelon {
namespace {

constexpr std::size_t header_bytes = 128;
constexpr std::uint32_t array_element = 14;
constexpr std::uint32_t compressed_element = 15;
constexpr int deepest_nesting = 64;
constexpr std::size_t piece_bytes = 1U << 14U;

[[noreturn]] void damaged(std::string_view fault) {
  throw bad_input("{}\n  the file is cut short or damaged: copy or save it again", fault);
}

// The content of a compressed element.
class Inflated final : public ByteSource {
 public:
  Inflated(ByteSource& file, std::size_t stored) : file_(file), stored_(stored) {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  ~Inflated() override { inflateEnd(&stream_); }
  std::int64_t most_bytes() const override { return std::int64_t{1} << 33U; }
  std::size_t unread_in_file() const { return stored_; }

 private:
  std::size_t fetch(std::span<char> buffer) override {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out > 0 && !ended_) {
      if (stream_.avail_in == 0) {
        input_ = file_.read_up_to(std::min(stored_, piece_bytes));
        stored_ -= input_.size();
        stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
        stream_.avail_in = static_cast<uInt>(input_.size());
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      ended_ = status == Z_STREAM_END;
      if (!ended_ && status != Z_OK) damaged("its compressed data does not unpack");
    }
    return buffer.size() - stream_.avail_out;
  }

  ByteSource& file_;
  std::size_t stored_;
  std::string input_;
  z_stream stream_{};
  bool ended_ = false;
};

struct DataElement {
  std::uint32_t type = 0;
  std::size_t size = 0;
  std::string start;  // of its content
};

// Bytes of one number, by element type; 0 for other types.
std::size_t number_size(std::uint32_t type) {
  constexpr std::array<std::size_t, 14> sizes{0, 1, 1, 2, 2, 4, 4, 4, 0, 8, 0, 0, 8, 8};
  return type < sizes.size() ? sizes[type] : 0;
}

class Walker {
 public:
  Walker(std::endian order, std::int64_t file_bytes) : order_(order), file_bytes_(file_bytes) {}
  // Returns the bytes that it took, or 0 at the end of the file.
  std::size_t check_variable(ByteSource& file);
  ImaginaryParts take_imaginary_parts() { return std::move(imaginary_parts_); }

 private:
  std::uint32_t word(const std::string& bytes, std::size_t index) const {
    if (bytes.size() < 4 * (index + 1)) damaged("an element is too short");
    return load_number<std::uint32_t>(&bytes[4 * index], order_);
  }
  static std::string take(ByteSource& bytes, std::size_t count, bool whole = false);
  // The content is kept whole if its type is not `usual_type`, where one is given.
  DataElement next(ByteSource& bytes, std::size_t& room, int depth, std::uint32_t usual_type = 0);
  void keep_imaginary_part(DataElement numbers);
  void check_array(ByteSource& bytes, std::size_t room, int depth);

  std::endian order_;
  std::int64_t file_bytes_;
  double unpacked_ = 0;
  MatlabPlace place_{0};  // of the next array
  ImaginaryParts imaginary_parts_;
};

// Passes over `count` bytes, and returns the first of them, or all.
std::string Walker::take(ByteSource& bytes, std::size_t count, bool whole) {
  std::string first;
  while (count > 0) {
    std::string piece = bytes.read_up_to(std::min(count, piece_bytes));
    if (piece.empty()) damaged(fmt::format("its last {} bytes are missing", count));
    count -= piece.size();
    if (first.empty() || whole) first += piece;
  }
  return first;
}

DataElement Walker::next(ByteSource& bytes, std::size_t& room, int depth,
                         std::uint32_t usual_type) {
  if (room < 8) damaged("an array ends before all of its parts");
  const std::string tag = take(bytes, 8);
  room -= 8;
  if (const std::size_t small = word(tag, 0) >> 16U; small > 0) {
    if (small > 4) damaged("a small element is over four bytes long");
    return {word(tag, 0) & 0xffffU, small, tag.substr(4, small)};
  }
  DataElement element{word(tag, 0), word(tag, 1)};
  if (element.size > room) damaged("an element is larger than the array that holds it");
  const std::size_t padded = std::min((element.size + 7) / 8 * 8, room);
  room -= padded;
  if (element.type == array_element) {
    check_array(bytes, element.size, depth + 1);
    ++place_.back();
  } else {
    element.start = take(bytes, element.size, usual_type != 0 && element.type != usual_type);
  }
  take(bytes, padded - element.size);
  return element;
}

void Walker::keep_imaginary_part(DataElement numbers) {
  const std::size_t size = number_size(numbers.type);
  const std::size_t count = numbers.start.size() / size;
  for (std::size_t k = 0; k < count && order_ != std::endian::native; ++k) {
    std::ranges::reverse(std::span(numbers.start).subspan(k * size, size));
  }
  imaginary_parts_[place_] = {numbers.type, count, std::move(numbers.start)};
}

void Walker::check_array(ByteSource& bytes, std::size_t room, int depth) {
  constexpr std::uint32_t cell = 1, sparse = 5, first_numeric = 6, last_numeric = 15,
                          complex_flag = 0x800;
  if (depth > deepest_nesting) {
    throw bad_input("it nests arrays over {} deep\n  save the matrix by itself", deepest_nesting);
  }
  if (room == 0) return;
  const std::uint32_t flags = word(next(bytes, room, depth).start, 0);
  const std::uint32_t kind = flags & 0xffU;
  if (kind >= cell && kind <= last_numeric) {
    const std::string shape = next(bytes, room, depth).start;
    double count = 1;
    for (std::size_t axis = 0; axis < shape.size() / 4; ++axis)
      count = std::min(count * word(shape, axis), 0x1p80);
    next(bytes, room, depth);  // the name
    if (kind < sparse && count > static_cast<double>(room) + piece_bytes) {
      damaged("an array promises more members than it has room for");
    }
    const int parts = ((flags & complex_flag) != 0 ? 2 : 1) + (kind == sparse ? 2 : 0);
    std::uint32_t real_type = 0;  // of a sparse array, once its real part has gone by
    for (int part = 0; kind >= sparse && part < parts; ++part) {
      DataElement numbers = next(bytes, room, depth, real_type);
      const auto size = static_cast<double>(number_size(numbers.type));
      if (size == 0 ||
          (kind >= first_numeric && static_cast<double>(numbers.size) != count * size)) {
        damaged("an array's numbers do not fit its shape");
      }
      if (part == 2) real_type = numbers.type;
      if (part == 3 && numbers.type != real_type) keep_imaginary_part(std::move(numbers));
    }
  }
  place_.push_back(0);
  while (room >= 8) next(bytes, room, depth);
  place_.pop_back();
  take(bytes, room);
}

std::size_t Walker::check_variable(ByteSource& file) {
  const std::string tag = file.read_up_to(8);
  if (tag.empty()) return 0;
  const std::size_t size = word(tag, 1);
  if (word(tag, 0) == array_element) {
    check_array(file, size, 0);
    ++place_.back();
    return 8 + size;
  }
  if (word(tag, 0) != compressed_element) damaged("it is not an array");
  Inflated content(file, size);
  const std::string inner = take(content, 8);
  if (word(inner, 0) != array_element) damaged("it is not an array");
  unpacked_ += word(inner, 1);
  check_expansion(file_bytes_, unpacked_);
  check_array(content, word(inner, 1), 0);
  ++place_.back();
  if (content.read_up_to(8).size() == 8) damaged("it unpacks to more than it promises");
  take(file, content.unread_in_file());
  return 8 + size;
}

}  // namespace

bool is_matlab5(std::string_view head) {
  if (head.size() < header_bytes) return head.starts_with("MATLAB 5.0");
  const std::string_view mark = head.substr(header_bytes - 4, 4);
  return mark == std::string_view("\0\1IM", 4) || mark == std::string_view("\1\0MI", 4);
}

ImaginaryParts check_matlab5(ByteSource& bytes) {
  const std::string header = bytes.read_up_to(header_bytes);
  if (header.size() < header_bytes) damaged("it ends inside its header");
  Walker walker(header.back() == 'M' ? std::endian::little : std::endian::big, bytes.most_bytes());
  std::size_t offset = header_bytes;
  try {
    while (const std::size_t taken = walker.check_variable(bytes)) offset += taken;
  } catch (const Error& error) {
    throw error.at(fmt::format("the variable at byte {}", offset));
  }
  return walker.take_imaginary_parts();
}

}  // namespace echelon
