#include "base/stored.h"

#include "support/test.h"

namespace ibmedic {
namespace {

struct Sample {
  std::string text;
  std::optional<int> number;
  double share = 0;
  std::uint64_t count = 0;
  Duration age{};
  std::map<std::string, std::vector<std::optional<bool>>> lists;
};

void describe(Fields& fields, Sample& sample) {
  fields("text", sample.text);
  fields("number", sample.number);
  fields("share", sample.share);
  fields("count", sample.count);
  fields("age", sample.age);
  fields("lists", sample.lists);
}

std::uint64_t outline_of(const Sample& sample) { return stored::document_of(sample, 1).outline; }

}  // namespace

TEST_CASE("A document says the same as the value's JSON, whatever bytes it holds", "[stored]") {
  Dice dice(21);
  for (int round = 0; round < 300; ++round) {
    Sample sample{.text = dice.bytes(12),
                  .share = static_cast<double>(dice.below(1000)) / 7,
                  .count = ~dice.below(3),
                  .age = -Duration(dice.below(1000))};
    if (dice.one_in(2)) sample.number = -5;
    if (dice.one_in(2)) sample.lists[dice.bytes(3)].resize(dice.below(3), true);
    if (dice.one_in(2)) sample.lists["a long key, with \"quotes\"\n"].emplace_back();
    Json expected = Json::object({{"version", 1}});
    for (const auto& [key, value] : stored::write(sample).members()) expected.set(key, value);
    const auto parsed = Json::parse(to_document(sample, 1));
    REQUIRE(error_of(parsed) == "no error");
    REQUIRE(parsed->dump() == expected.dump());
  }
}

TEST_CASE("A missing field does not hide the fault of an earlier one", "[stored]") {
  Instant instant;
  CHECK(error_of(stored::read(*Json::parse(R"({"wall_ms": "soon"})"), instant)) ==
        "wall_ms: expected an integer, found string");
  CHECK(error_of(stored::read(Json::object(), instant)) == "wall_ms is missing");
}

TEST_CASE("An outline changes with all that could keep a document from being read", "[stored]") {
  CHECK(outline_of({.count = 7, .age = 24h}) == outline_of({}));
  CHECK(outline_of({.age = Duration(stored::most_milliseconds + 1)}) != outline_of({}));
  CHECK(outline_of({.number = 1}) != outline_of({.number = (1 << 30) + 1}));
  CHECK(outline_of({.text = "a"}) != outline_of({.text = "b"}));
  CHECK(outline_of({.lists = {{"a", {true}}}}) != outline_of({.lists = {{"a", {true, true}}}}));
}

}  // namespace ibmedic
