#include <fmt/core.h>

#include <array>

#include "base/stored.h"
#include "base/words.h"
#include "support/test.h"

namespace ibmedic {
namespace {

std::string list_of_zeros(std::size_t count) {
  std::string text(2 * count + 1, ',');
  for (std::size_t at = 1; at < text.size(); at += 2) text[at] = '0';
  text.front() = '[';
  text.back() = ']';
  return text;
}

struct MebibyteEntry {
  std::array<char, 1 << 20> unstored{};
};
void describe(Fields& /*fields*/, MebibyteEntry& /*entry*/) {}

}  // namespace

TEST_CASE("JSON holds a million values, and no more", "[limits]") {
  // The limits are checked first, so text that is cut short shows that they were met.
  CHECK(error_of(Json::parse(list_of_zeros(999'999) + "x")) == "line 1: not valid JSON");
  CHECK(error_of(Json::parse("\n" + list_of_zeros(1'000'000))) ==
        "line 2: more than the limit of 1000000 values");
  CHECK(Json::parse("\"\\\"" + std::string(1'000'001, ',') + "\""));
}

TEST_CASE("An object of any size keeps its order, and the last value of a key", "[limits]") {
  for (const int size : {1, 32, 33, 34, 1000}) {
    Json built = Json::object();
    std::string text;
    for (int key = size; key > 0; --key) {
      built.set(std::to_string(key), 0);
      text += fmt::format(R"("{}":0,)", key);
    }
    const Json before = built;
    built.set("1", 7);
    const Json parsed = Json::parse("{" + text + R"("1":7})").or_empty();
    CHECK(parsed.dump() == built.dump());
    CHECK(before["1"].integer().is(0));
    CHECK(parsed["1"].integer().is(7));
    CHECK(parsed["0"].is_null());
    REQUIRE(std::ssize(parsed.members()) == size);
    CHECK(parsed.members().front().first == std::to_string(size));
  }
}

TEST_CASE("The entries of all lists and maps of a document share one limit", "[limits]") {
  const auto read = [](int in_second) {
    const auto list = [](int count) {
      return Json::array_of(Strings(count), [](const auto& /*each*/) { return Json::object(); });
    };
    std::map<std::string, std::vector<MebibyteEntry>> lists;
    return stored::read(Json::object({{"a", list(1)}, {"b", list(in_second)}}), lists);
  };
  CHECK(read(46));
  CHECK(error_of(read(47)) == R"("b": its entries would take more than the limit of 48 MiB)");
}

TEST_CASE("A usual name is its own word, and an odd one stays one word", "[limits]") {
  for (const char* name : {"mlx5_0:1", "ib0.8001", "/dev/infiniband/uverbs0", "6.1.0-rc1+"}) {
    CHECK(shell_word(name) == name);
    CHECK(list_word(name) == name);
  }
  CHECK(shell_word("") == "''");
  CHECK(shell_word("a b;$(c)") == "'a b;$(c)'");
  CHECK(shell_word("it's") == R"('it'"'"'s')");
  CHECK(shell_word("it’s") == R"('it'"’"'s')");
  CHECK(list_word("a b*%\xc3\xa9") == "a%20b%2A%25%C3%A9");
}

}  // namespace ibmedic
