#include "base/hostlist.h"

#include <random>
#include <set>

#include "support/test.h"

namespace ibmedic {

// The names are those that `scontrol show hostnames` of Slurm 22.05 prints.
TEST_CASE("A hostlist expands as in Slurm", "[hostlist]") {
  const std::pair<const char*, const char*> cases[] = {
      {"", ""},
      {"n[1-3]", "n1 n2 n3"},
      {"n[08-11]", "n08 n09 n10 n11"},
      {"n[8-011]", "n8 n9 n10 n11"},
      {"n[008-10]", "n008 n009 n010"},
      {"n[1,01,001]", "n1 n01 n001"},
      {"[1-3]", "1 2 3"},
      {"a b,,c,a", "a b c a"},
      {"n[1-2][3-4]", "n13 n14 n23 n24"},
      {"a[1-2]b[1-2]c[1-2]", "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2"}};
  for (const auto& [list, names] : cases) CHECK(join(*expand_hostlist(list), " ") == names);
}

TEST_CASE("Text may follow a hostlist's last bracket", "[hostlist]") {
  CHECK(expand_hostlist("n[1-2]-ib:80").is(Strings{"n1-ib:80", "n2-ib:80"}));
}

TEST_CASE("A wrong or endless hostlist is refused with its cause", "[hostlist]") {
  const std::pair<std::string, const char*> cases[] = {
      {"n[3-1]", "runs backwards"},
      {"n[1-", "not closed"},
      {"n[[1-2]]", "not closed"},
      {"n1]", "no [ before it"},
      {"n[]", "neither a number nor a range"},
      {"n[1-]", "neither a number nor a range"},
      {"n[1, 2]", "neither a number nor a range"},
      {"n[a-c]", "neither a number nor a range"},
      {"n[99999999999999999999]", "more than 18 digits"},
      {"n[0-999999999999999999]", "more than 65536 hosts"},
      {"a[1-60000]b[1-60000]c[1-60000]d[1-60000]e[1-60000]", "more than 65536 hosts"},
      {"n[1-65536],m", "more than 65536 hosts"},
      {"[1][1][1][1][1][1][1][1][1]", "more than 8 pairs"},
      {std::string(301, 'n'), "longer than 300"}};
  for (const auto& [list, cause] : cases)
    CHECK_THAT(error_of(expand_hostlist(list)), Contains(cause));
  CHECK(expand_hostlist("n[1-65536]")->size() == 65536);
}

TEST_CASE("Names fold into a hostlist", "[hostlist]") {
  CHECK(fold_hostlist({}).empty());
  CHECK(fold_hostlist({"n5", "n2", "n1", "n3", "n2"}) == "n[1-3,5]");
  CHECK(fold_hostlist({"n9", "n10", "n010"}) == "n[9-10,010]");
  CHECK(fold_hostlist({"r1n1", "r2n1", "r1n2", "login"}) == "login,r1n[1-2],r2n1");
  CHECK(fold_hostlist({"n1-ib", "n2-ib"}) == "n1-ib,n2-ib");
  CHECK(fold_hostlist({"n1-ib0", "n2-ib0"}, Folding::for_people) == "n[1-2]-ib0");
  CHECK(fold_hostlist({"10.0.0.1:80", "10.0.0.2:80"}, Folding::for_people) == "10.0.0.[1-2]:80");
}

TEST_CASE("A folded hostlist expands to the names that it was made of", "[hostlist]") {
  std::mt19937 random(1);
  const char* pieces[] = {"n", "r", "-ib", ".", "0", "1", "2", "9", "00", "10", "99"};
  for (int round = 0; round < 300; ++round) {
    std::set<std::string> names;
    for (int count = 0; count < 40; ++count) {
      std::string name;
      for (auto left = 1 + random() % 4; left > 0; --left)
        name += pieces[random() % std::size(pieces)];
      names.insert(name);
    }
    for (const Folding folding : {Folding::for_slurm, Folding::for_people}) {
      Strings again = *expand_hostlist(fold_hostlist({names.begin(), names.end()}, folding));
      std::sort(again.begin(), again.end());
      REQUIRE(again == Strings(names.begin(), names.end()));
    }
  }
}

}  // namespace ibmedic
