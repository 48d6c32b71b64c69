#include "base/stored.h"
#include "support/test.h"

namespace ibmedic {

TEST_CASE("A number must be the whole text") {
  CHECK(parse_decimal(" 18446744073709551615\n").is(~std::uint64_t{0}));
  CHECK(parse_hex("0xffff").is(0xffffU));
  CHECK_THAT(error_of(parse_decimal("18446744073709551616")), Contains("too large"));
  for (const char* text : {"", "-1", "1 2", "1x", "0x10", "1.0"})
    CHECK(parse_decimal(text).failed());
  for (const char* text : {"nan", "inf", "1e999"}) CHECK(parse_real(text).failed());
}

TEST_CASE("Printable text is bounded, valid and stable, whatever the bytes") {
  CHECK(printable("a\nb\x1b[0m\xc2\x9b") == "a b [0m ");
  CHECK(printable("\xc3\xa9\xf0\x9f\x99\x82") == "\xc3\xa9\xf0\x9f\x99\x82");
  CHECK(printable("\xc3\xa9\xc3\xa9", 3) == "\xc3\xa9");
  CHECK(printable("a\xe2\x80\xaeZ\xe2\x80\xa8Y\xe2\x80\xac") == "a Z Y ");
  CHECK(printable("\xc0\xaf") == "\xef\xbf\xbd\xef\xbf\xbd");
  Dice dice(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string shown = printable(dice.bytes(200));
    REQUIRE(shown.size() <= label_limit);
    // The JSON parser refuses invalid UTF-8, and the printer would have replaced it.
    REQUIRE(Json::parse(Json(shown).dump())->text().is(shown));
    REQUIRE(printable(shown) == shown);
  }
}

TEST_CASE("Text decodes the same from every encoding") {
  using namespace std::string_view_literals;
  for (const auto bytes : {"a\n\xf0\x9f\x99\x82"sv,
                           "\xef\xbb\xbf"
                           "a\r\n\xf0\x9f\x99\x82"sv,
                           "\xff\xfe"
                           "a\0\r\0\n\0\x3d\xd8\x42\xde"sv,
                           "\0a\0\n\xd8\x3d\xde\x42"sv}) {
    CHECK(decode_text(bytes) == "a\n\xf0\x9f\x99\x82");
  }
}

TEST_CASE("Decoding keeps a NUL, a letter of a code page, and the last character") {
  using namespace std::string_view_literals;
  CHECK(decode_text("\xff\xfex\0\0\0y\0"sv) == "x\0y"sv);
  CHECK(decode_text("\"\xe9\"}") == "\"\xe9\"}");
  CHECK(decode_text("\xfe\xff\0x"sv) == "x");
  for (const char* empty : {"", "\xff\xfe", "\xef\xbb\xbf"}) CHECK(decode_text(empty).empty());
}

TEST_CASE("Names sort by their numbers") {
  Strings names{"mlx5_10", "mlx5_2", "mlx5_02", "mlx4_0", "mlx5_"};
  std::sort(names.begin(), names.end(), natural_less);
  CHECK(names == Strings{"mlx4_0", "mlx5_", "mlx5_02", "mlx5_2", "mlx5_10"});
  Strings processes{"100", "self", "9", "010", "10", "0", "11", "9a"};
  std::sort(processes.begin(), processes.end(), natural_less);
  CHECK(processes == Strings{"0", "9", "9a", "010", "10", "11", "100", "self"});
}

TEST_CASE("Durations") {
  CHECK(parse_duration("1h30m").is(90min));
  CHECK(parse_duration("1.5s").is(1500ms));
  CHECK(parse_duration("0").is(0ms));
  for (const char* text : {"", "5", "m", "5 m", "-5m", "5min", "1s1h", "1..5s", "9999999999999d"})
    CHECK(parse_duration(text).failed());
  Dice dice(2);
  for (int round = 0; round < 1000; ++round) {
    const Duration length(dice.below(1ULL << dice.below(38)));
    REQUIRE(parse_duration(format_duration(length)).is(length));
  }
  CHECK(format_roughly(26h + 59min) == "1d2h");
  CHECK(format_time(WallTime(1'709'210'096s)) == "2024-02-29T12:34:56Z");
}

TEST_CASE("JSON errors give the line and never the text") {
  CHECK(error_of(Json::parse("{\n\"token\": SECRET}")) == "line 2: not valid JSON");
  CHECK(error_of(Json::parse("{\n\n\"a\": \"SECR")) == "line 3: the JSON is cut short");
  CHECK(Json::parse(std::string(32, '[') + "\"[[\\\"[\"" + std::string(32, ']')));
  CHECK_THAT(error_of(Json::parse(std::string(33, '[') + std::string(33, ']'))),
             Contains("deeper"));
}

TEST_CASE("Changing a JSON value leaves its copies alone") {
  const Json whole = Json::object({{"inner", Json::object({{"a", 1}})}});
  Json inner = whole["inner"];
  inner.set("a", 2);
  CHECK(whole["inner"]["a"].integer().is(1));
  CHECK(whole["missing"]["deeper"].text().absent());
  CHECK(whole["inner"].text().failed());
}

}  // namespace ibmedic
