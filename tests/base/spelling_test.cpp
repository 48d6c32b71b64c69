#include "base/spelling.h"

#include "support/test.h"

namespace ibmedic {

TEST_CASE("A duration is read in each usual spelling") {
  const std::pair<Duration, Strings> cases[] = {
      {5min, {"5m", "5min", "5 min", "5 Mins", "5 minutes", "300 s", "300S", "PT5M", "00:05:00"}},
      {90min, {"1h30m", "1h 30m", "1H30M", "1.5h", "1,5 h", "1 hour and 30 minutes", "1hr, 30min"}},
      {7 * 24h, {"1w", "1 week", "7 days", "P1W", "P7D", "7-00:00:00"}},
      {365 * 24h, {"1y"}},
      {250ms, {"250 ms", "250msec", ".25s"}},
      {0ms, {"0", "0.0", "0 s"}}};
  for (const auto& [length, texts] : cases) {
    for (const std::string& text : texts) {
      INFO(text);
      CHECK(parse_typed_duration(text).is(length));
    }
  }
  for (const char* text : {"", "m", "5", "-5m", "5:00", "1h30", "30m1h", "5m5m", "1mo", "P1M", "P",
                           "1,500s", "5 parsecs", "1.2.3s", "11y", "1e400s"}) {
    INFO(text);
    CHECK(parse_typed_duration(text).failed());
  }
  CHECK_THAT(error_of(parse_typed_duration("5M")), Contains("ambiguous"));
  CHECK_THAT(error_of(parse_typed_duration("300")), Contains("300s or 300m"));
}

// The rates of the generations are those that the kernel shows in a port's `rate` file.
TEST_CASE("A rate is read in each usual spelling") {
  const std::pair<double, Strings> cases[] = {
      {400,
       {"400",
        "400.0",
        "4e2",
        "400G",
        "400 g",
        "400Gb",
        "400 Gb/s",
        "400Gbps",
        "400GBPS",
        "400 Gbit/s",
        "400GbE",
        "400000Mb/s",
        "0.4T",
        "NDR",
        "ndr",
        "NDR400",
        "4X NDR",
        "NDR x4",
        "400G NDR",
        "NDR (400 Gb/s)",
        "400 Gb/sec (4X NDR)"}},
      {200, {"HDR", "NDR200", "NDR-200", "2X NDR", "HDR 200G"}},
      {100, {"EDR", "HDR100", "HDR_100", "100 Gb/sec (2X HDR)"}},
      {800, {"XDR"}},
      {56, {"FDR", "FDR14", "56 Gb/sec (4X FDR)"}},
      {40, {"QDR", "FDR10", "FDR-10", "40 Gb/sec (4X FDR10)"}},
      {2.5, {"2.5", "2,5", "1X SDR"}}};
  for (const auto& [gbps, texts] : cases) {
    for (const std::string& text : texts) {
      INFO(text);
      CHECK(parse_typed_rate(text).is(gbps));
    }
  }
  for (const char* text :
       {"", "0", "-400", "G", "fast", "NDR300", "3X NDR", "400G HDR 4X", "400k", "400 Gb/h",
        "200-400", "200 400", "200, 400", "200,400", "2x200", "HDR NDR", "inf"}) {
    INFO(text);
    CHECK(parse_typed_rate(text).failed());
  }
  for (const char* text : {"400GB", "50 GB/s", "50GBps"})
    CHECK_THAT(error_of(parse_typed_rate(text)), Contains("bytes"));
}

TEST_CASE("A whole number is read in each usual spelling, unless a mark leaves it in doubt") {
  for (const char* text : {"1000", " +1000", "01000", "1000.0", "1e3", "1e+03", "1_000", "0x3E8"})
    CHECK(parse_typed_integer(text).is(1000));
  for (const char* text : {"1,000", "1.000"})
    CHECK_THAT(error_of(parse_typed_integer(text)), Contains("ambiguous"));
  for (const char* text : {"", "8.5", "1,0", "8 2", "eight", "1e30", "0x", "+-8"}) {
    INFO(text);
    CHECK(parse_typed_integer(text).failed());
  }
}

TEST_CASE("A hint is given only for a name that is close") {
  const Strings names{"check", "heal", "heal explain", "ack", "rate_gbps"};
  CHECK(did_you_mean("chekc", names) == R"(; did you mean "check"?)");
  CHECK(did_you_mean("explain", names) == R"(; did you mean "heal explain"?)");
  CHECK(did_you_mean("rate", names) == R"(; did you mean "rate_gbps"?)");
  for (const char* name : {"", "x", "help", "backup", "frobnicate"})
    CHECK(did_you_mean(name, names).empty());
}

}  // namespace ibmedic
