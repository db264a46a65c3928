#include "options/table/option_table.hpp"

#include <gmock/gmock.h>

#include "options/table/edits.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::keys {
namespace {

using ::testing::HasSubstr;

// Like a preconditioner that has another for each of its blocks.
struct Tree {
  bool is_pair = false;
  int weight = 1;
  std::vector<Tree> halves;
};

OptionTable tree_keys(Tree& tree);

Shape tree_shape() {
  Tree tree;
  return tree_keys(tree).shape();
}

OptionTable tree_keys(Tree& tree) {
  static constexpr auto types = std::to_array<Named<bool>>({{"leaf", false}, {"pair", true}});
  const auto half = [&tree](std::size_t which) {
    const auto table = [&tree, which] {
      tree.halves.resize(2);
      return tree_keys(tree.halves[which]);
    };
    return section(table, named_shape("tree", tree_shape));
  };
  return {
      Option("type", tree.is_pair, choice(types), "").required("add it").selects().short_form(),
      Option("weight", tree.weight, integer(1, 9), "").only_for({"leaf"}),
      Option("first", half(0), "").only_for({"pair"}),
      Option("second", half(1), "").only_for({"pair"}),
  };
}

Tree tree_from(const std::string& text, const std::string& assignment) {
  Value document = parse_yaml(text, {"tree"});
  apply_override(document, assignment, tree_shape());
  Tree tree;
  tree_keys(tree).read(Field(document, ""));
  return tree;
}

TEST(OptionTable, NestsItself) {
  Tree tree = tree_from("{type: pair, second: {type: pair, first: leaf}}", "second.first.weight=5");
  EXPECT_EQ(tree.halves.at(1).halves.at(0).weight, 5);
  EXPECT_EQ(
      to_yaml(tree_keys(tree).write()),
      "type: pair\nfirst: {type: leaf, weight: 1}\n"
      "second: {type: pair, first: {type: leaf, weight: 5}, second: {type: leaf, weight: 1}}\n");
  EXPECT_THAT(
      testing::failure_of([] { tree_from("{type: pair, first: pair}", "first.weight=2"); }),
      HasSubstr("`first.weight` does not apply to `type: pair`\n  it takes first or second"));
}

TEST(OptionTable, GivesEachTypeAShapeWithItsRangesAndDefaults) {
  const std::vector<Shape> maps = maps_of(tree_shape());
  ASSERT_EQ(maps.size(), 2);
  const Shape& weight = maps[0].parts.at(1);
  EXPECT_EQ(weight.most, 9);
  EXPECT_EQ(weight.default_text, "1");
  EXPECT_EQ(maps[1].find("weight"), nullptr);
  EXPECT_EQ(maps[1].parts.at(1).name, "tree");
}

TEST(OptionTable, AMisspeltWordInOnlyForIsABug) {
  Tree tree;
  const OptionTable wrong{Option("depth", tree.weight, integer(1), "").only_for({"pear"})};
  EXPECT_THROW((tree_keys(tree) + wrong).shape(), std::logic_error);
}

}  // namespace
}  // namespace echelon::keys
