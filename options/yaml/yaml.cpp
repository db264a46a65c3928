// The tree is built from the parser's events, because yaml-cpp's own nodes accept repeated keys,
// ignore merge keys and can form cycles.
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <sstream>

#include "base/user_text.hpp"
#include "options/yaml/value.hpp"

namespace echelon {
namespace {

using Kind = Value::Kind;

constexpr std::size_t deepest = 32;
constexpr std::size_t most_bytes = std::size_t{128} << 20U;  // of the tree, with aliases expanded

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const Origin& origin) : origin_(std::make_shared<Origin>(origin)) {}

  Value take() { return document_ ? std::move(*document_) : Value{.origin = origin_}; }
  Value at(const YAML::Mark& mark, Kind kind = Kind::null) const {
    return {.kind = kind, .origin = origin_, .line = mark.line + 1};
  }
  int last_scalar_line() const { return last_line_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On text that it cannot place, yaml-cpp reports empty documents without end.
    if (mark.pos == document_start_) throw at(mark).error("not valid YAML: look for a stray comma");
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(at(mark), anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Value value = tagged(mark, tag, Kind::scalar);
    value.text = text;
    last_line_ = value.line;
    add(std::move(value), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw at(mark).error("this alias is inside the value that it refers to, which makes a loop");
    }
    charge(found->second, open_.size(), at(mark));
    place(found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(tagged(mark, tag, Kind::list), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(tagged(mark, tag, Kind::map), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Unfinished {
    Value value;
    YAML::anchor_t anchor;
    std::optional<Value> key;  // waiting for its value
    std::map<std::string, int> key_lines;
    std::vector<Value> merged;
  };

  Value tagged(const YAML::Mark& mark, const std::string& tag, Kind kind) const {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,")) {
      throw at(mark).error(
          fmt::format("unknown tag {}\n  put text that starts with ! in quotes", excerpt(tag)));
    }
    return at(mark, kind);
  }

  // Counts a copy of the value, made at this depth, against the limits.
  void charge(const Value& value, std::size_t depth, const Value& cause) {
    if (depth > deepest) {
      throw cause.error(fmt::format("lists and maps are nested more than {} deep", deepest));
    }
    bytes_ += sizeof(Value) + value.key.size() + value.text.size();
    if (bytes_ > most_bytes) {
      throw cause.error("the case is too large with its aliases expanded\n  put data in a file");
    }
    for (const Value& item : value.items) charge(item, depth + 1, cause);
  }

  void open(Value value, YAML::anchor_t anchor) {
    charge(value, open_.size(), value);
    open_.push_back({std::move(value), anchor});
  }

  void close() {
    Unfinished done = std::move(open_.back());
    open_.pop_back();
    // A map's own keys win over merged ones, and earlier merged maps over later ones.
    for (Value& source : done.merged) {
      if (source.kind != Kind::map) throw source.error("`<<` takes a map, or a list of maps");
      for (Value& member : source.items) {
        if (done.key_lines.try_emplace(member.key, member.line).second) {
          done.value.items.push_back(std::move(member));
        }
      }
    }
    remember(done.value, done.anchor);
    place(std::move(done.value));
  }

  void add(Value value, YAML::anchor_t anchor) {
    charge(value, open_.size(), value);
    remember(value, anchor);
    place(std::move(value));
  }

  void remember(const Value& value, YAML::anchor_t anchor) {
    if (anchor == YAML::NullAnchor) return;
    charge(value, 0, value);
    anchors_[anchor] = value;
  }

  void place(Value value) {
    if (open_.empty()) {
      place_document(std::move(value));
    } else if (Unfinished& parent = open_.back(); parent.value.kind == Kind::list) {
      parent.value.items.push_back(std::move(value));
    } else if (!parent.key) {
      check_key(parent, value);
      parent.key = std::move(value);
    } else {
      value.key = parent.key->text;
      value.line = parent.key->line;
      parent.key.reset();
      place_member(parent, std::move(value));
    }
  }

  void place_document(Value value) {
    if (value.kind == Kind::null) return;
    if (document_) {
      throw value.error("a second YAML document starts here\n  keep one case in each file");
    }
    document_ = std::move(value);
  }

  static void check_key(Unfinished& map, const Value& key) {
    if (key.kind != Kind::scalar) throw key.error("a key must be a word");
    const auto [earlier, is_new] = map.key_lines.try_emplace(key.text, key.line);
    if (is_new) return;
    throw key.error(fmt::format("the key {} was already given on line {}\n  keep one of them",
                                excerpt(key.text), earlier->second));
  }

  static void place_member(Unfinished& map, Value member) {
    if (member.key != "<<") {
      map.value.items.push_back(std::move(member));
    } else if (member.kind == Kind::list) {
      map.merged = std::move(member.items);
    } else {
      map.merged.push_back(std::move(member));
    }
  }

  std::shared_ptr<const Origin> origin_;
  std::optional<Value> document_;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t bytes_ = 0;
  int document_start_ = -1;
  int last_line_ = 0;
};

// Works around two gaps in yaml-cpp. UTF-16, whose bytes include zeros, is left as it is.
void prepare(std::string& text) {
  if (text.find('\0') != std::string::npos) return;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  // An unclosed quote is noticed only if the text does not end with a newline.
  text += "\n#";
}

// A tab at the start of this line, which YAML reports in many misleading ways.
bool indented_with_tab(const std::string& text, int line) {
  std::istringstream lines(text);
  std::string found;
  for (int i = 0; i <= line; ++i) std::getline(lines, found);
  return found.find('\t') < found.find_first_not_of(" \t");
}

// What comes along when a case is copied from a web page.
constexpr auto pasted_text = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"```", "not valid YAML: this line has a Markdown fence\n  remove the lines with ```"},
    {"\xc2\xa0", "not valid YAML: this line has a no-break space\n  type plain spaces instead"},
});

Error syntax_error(const YAML::Exception& failure, const TreeBuilder& builder,
                   const std::string& text) {
  Value place = builder.at(failure.mark);
  if (failure.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    place.line = std::max(builder.last_scalar_line(), 1);
    return place.error("a quote that opens here or below is never closed");
  }
  if (indented_with_tab(text, failure.mark.line)) {
    return place.error("this line is indented with a tab, which YAML forbids\n  use spaces");
  }
  for (const auto& [stray, problem] : pasted_text) {
    const std::size_t found = text.find(stray);
    if (found == std::string::npos) continue;
    place.line = 1 + static_cast<int>(std::count(text.data(), text.data() + found, '\n'));
    return place.error(problem);
  }
  return place.error(fmt::format(
      "not valid YAML: {}\n  check the indentation, the brackets, and the space after each colon",
      failure.msg));
}

void emit(YAML::Emitter& out, const Value& value, bool outermost) {
  if (value.kind == Kind::null) {
    out << YAML::Null;
  } else if (value.kind == Kind::scalar) {
    out << value.text;
  } else if (value.kind == Kind::list) {
    const bool of_maps = !value.items.empty() && value.items.front().kind == Kind::map;
    out << (of_maps ? YAML::Block : YAML::Flow) << YAML::BeginSeq;
    for (const Value& item : value.items) emit(out, item, false);
    out << YAML::EndSeq;
  } else {
    out << (outermost ? YAML::Block : YAML::Flow) << YAML::BeginMap;
    for (const Value& member : value.items) {
      out << YAML::Key << member.key << YAML::Value;
      emit(out, member, false);
    }
    out << YAML::EndMap;
  }
}

}  // namespace

Value parse_yaml(std::string text, const Origin& origin) {
  prepare(text);
  std::istringstream stream(text);
  TreeBuilder builder(origin);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& failure) {
    throw syntax_error(failure, builder, text);
  }
  return builder.take();
}

std::string to_yaml(const Value& value) {
  YAML::Emitter out;
  emit(out, value, true);
  return std::string(out.c_str()) + '\n';
}

}  // namespace echelon
