#include "agent/config/config.h"

#include "exporter/http/routes.h"
#include "host/platform.h"
#include "support/test.h"

namespace ibmedic {
namespace {

const std::string drive = own_platform().is_windows ? "C:" : "";

const std::string example = R"(# A comment.
expect:
  driver:
    flavor: vendor
    version: 24.10
    accept: &old [23.10-2.1.3.1, ">= 25"]
checks:
  driver_drift: {severity: critical}
healing:
  mode: off
  hold: 1h30m
  remedies:
    - name: reinstall
      checks: [driver_drift]
      command: [)" + drive + R"(/opt/install, "", 1.10, "a: b"]
)";

std::string refusal(const std::string& text) { return error_of(parse_config(text, "c.yaml")); }
std::string printed(const std::string& text) { return to_text(*parse_config(text, "c.yaml")); }

}  // namespace

TEST_CASE("A config keeps every scalar as it was written") {
  const auto config = parse_config(example, "c.yaml");
  REQUIRE(error_of(config) == "no error");
  CHECK(config->health.expect.driver.version->text() == "24.10");
  CHECK(config->healing.mode == HealingMode::off);
  CHECK(config->healing.hold == 90min);
  CHECK(config->healing.remedies.at(0).command ==
        Strings{drive + "/opt/install", "", "1.10", "a: b"});
  CHECK(printed(printed(example)) == printed(example));
}

TEST_CASE("A config reads the same with a BOM, CRLF, UTF-16 or document markers") {
  std::string crlf;
  std::string utf16 = "\xff\xfe";
  for (const char letter : example) crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  for (const char letter : crlf) utf16 += {letter, '\0'};
  for (const std::string& text :
       {"\xef\xbb\xbf" + example, crlf, utf16, "---\n" + example + "...\n"})
    CHECK(printed(text) == printed(example));
  for (const char* empty : {"# nothing\n", "---\n", "expect:\nhealing:\n  remedies:\n"})
    CHECK(printed(empty) == printed(""));
}

TEST_CASE("A wrong config is refused with file, line, cause and the nearest name") {
  const std::pair<std::string, const char*> cases[] = {
      {"expect:\n  drivr: {}", R"(c.yaml:2: expect: unknown key "drivr"; did you mean "driver"?)"},
      {"\nchecks:\n  driver_drfit:\n    enabled: false",
       R"(c.yaml:3: checks: unknown check "driver_drfit"; did you mean "driver_drift"?)"},
      {"healing:\n  mode: dry-rum",
       R"(c.yaml:2: healing.mode: unknown mode "dry-rum"; did you mean "dry-run"?)"},
      {"healing:\n  hold: 5", R"(c.yaml:2: healing.hold: "5" is not a duration)"},
      {"healing:\n  hold: 5m\n  hold: 6m",
       R"(c.yaml:3: duplicate key "hold"; it is also on line 2)"},
      {"healing:\n  max_attempts: [3]",
       "c.yaml:2: healing.max_attempts: expected a whole number, found a list"},
      {"healing:\n  max_attempts: 0",
       "c.yaml:2: healing.max_attempts: expected a whole number from 1"},
      {"healing:\n  standalone: maybe", "c.yaml:2: healing.standalone: expected true or false"},
      {"expect:\n  driver:\n    version:\n\nchecks: {}",
       "c.yaml:3: expect.driver.version: expected a version, found no value"},
      {"healing:\n  remedies:\n  - {name: a, checks: [drift], command: [/a]}",
       R"(c.yaml:3: healing.remedies[0].checks[0]: unknown check "drift")"},
      {"healing:\n  remedies:\n  - {name: a, checks: [driver_drift], command: a b}",
       "c.yaml:3: healing.remedies[0].command: expected a list"},
      {"healing:\n  remedies:\n  - {name: a, checks: [driver_drift], command: [a]}",
       "c.yaml:3: healing.remedies[0].command: the program needs its absolute path"},
      {"healing:\n  remedies:\n  - {name: a, checks: [driver_drift]}",
       "c.yaml:3: healing.remedies[0]: a remedy needs a command"},
      {"healing:\n  remedies:\n  - &a {name: a, checks: [driver_drift], command: [" + drive +
           "/a]}\n  - *a",
       "duplicate remedy name"},
      {"- a", "c.yaml:1: expected a map of keys, found a list"},
      {"expect: {}\n---\nhealing: {}", "c.yaml:3: a second document"},
      {"expect:\n  driver:\n    version: \"24.10\n", "c.yaml:3: a quote is not closed"},
      {"expect: {driver: {}\n", "c.yaml:1: "},
      {"expect:\n\tdriver: {}", "c.yaml:2: a tab in the indentation"},
      {"expect:\n  ports: 1\n  \tmodules: []", "c.yaml:3: a tab in the indentation"},
      {"expect:\n  modules:\n\t- a", "c.yaml:3: a tab in the indentation"},
      {"expect:\n\u00a0\u00a0ports: 1", "c.yaml:2: a no-break space"},
      {"expect:\n  ports:\u00a01", "c.yaml:2: a no-break space"},
      {"expect:\n  ports:\u00a01\n\n  modules: []", "c.yaml:2: a no-break space"},
      {"expect:\n  ports: \u202f1", "c.yaml:2: a no-break space"},
      {"expect:\n  modules: []\n \u00a0ports: 1", "c.yaml:3: a no-break space"},
      {"a: &a [*a]", "c.yaml:1: an alias refers to the node that it is in"},
      {",", "c.yaml:1: "},
  };
  for (const auto& [text, expected] : cases) CHECK_THAT(refusal(text), Contains(expected));
}

TEST_CASE("A tab or a no-break space that does no harm is accepted") {
  const std::string text = "healing: # a\u00a0b\n  ignore_processes:\t['a\u00a0b']";
  REQUIRE(refusal(text) == "no error");
  CHECK(parse_config(printed(text), "c.yaml")->healing.ignore_processes == Strings{"a\u00a0b"});
}

TEST_CASE("Depth and alias expansion are bounded") {
  CHECK_THAT(refusal("a: " + std::string(5000, '[')), Contains("deeper than 16"));
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    const std::string inner = "*a" + std::to_string(level - 1);
    bomb += "a" + std::to_string(level) + ": &a" + std::to_string(level) + " [" +
            join(Strings(8, inner), ", ") + "]\n";
  }
  CHECK_THAT(refusal(bomb), Contains("more than 50000 values"));
}

TEST_CASE("A damaged config is refused with a line, or else prints as one that reads back") {
  Dice dice(7);
  for (int round = 0; round < 500; ++round) {
    const std::string text = dice.damaged(example);
    INFO(text);
    const auto config = parse_config(text, "c.yaml");
    if (config) REQUIRE(refusal(to_text(*config)) == "no error");
    if (!config) REQUIRE_THAT(error_of(config), Catch::Matches("c.yaml:[1-9][0-9]*: .+"));
  }
}

TEST_CASE("A collection ends before the scraper gives up") {
  CHECK(collection_timeout("10", 3s) == 3s);
  CHECK(collection_timeout("2.000000", 3s) == 1500ms);
  CHECK(collection_timeout("0.3", 3s) == 200ms);
  for (const char* odd : {"", "soon", "-1", "0", "1e300"}) CHECK(collection_timeout(odd, 3s) == 3s);
}

}  // namespace ibmedic
