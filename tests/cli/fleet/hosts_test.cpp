#include "cli/fleet/hosts.h"

#include "support/test.h"

namespace ibmedic::fleet {
namespace {

std::string addresses_of(const Result<Hosts>& hosts) {
  if (!hosts) return hosts.error().message;
  Strings texts;
  for (const ExporterAddress& host : *hosts) texts.push_back(host.text());
  return join(texts, " ");
}

}  // namespace

TEST_CASE("Hosts are names, addresses, URLs and hostlists, each taken once", "[fleet]") {
  const std::pair<Strings, const char*> cases[] = {
      {{"n[1-2]", "N1", "n2:81"}, "n1:80 n2:80 n2:81"},
      {{"n[1-2].ib_0.example.:81"}, "n1.ib_0.example.:81 n2.ib_0.example.:81"},
      {{"n1\nn2 n3"}, "n1:80 n2:80 n3:80"},
      {{"n[1\u20132]"}, "n1:80 n2:80"},
      {{":81", "10.0.0.[9-10]"}, "127.0.0.1:81 10.0.0.9:80 10.0.0.10:80"},
      {{"[::1]:81,[fd00::2]"}, "[::1]:81 [fd00::2]:80"},
      {{"HTTP://n[1-2]:81/", "https://m:82/metrics"}, "n1:81 n2:81 m:82"}};
  for (const auto& [arguments, expected] : cases)
    CHECK(addresses_of(hosts_of_arguments(arguments, 80)) == expected);
}

TEST_CASE("A wrong host is refused with its cause", "[fleet]") {
  const std::pair<Strings, const char*> cases[] = {
      {{""}, "is a variable not set"},
      {{"\u200B"}, "names no host"},
      {{"\u00A0"}, "names no host"},
      {{"n1:0"}, "not an address"},
      {{"n1:65536"}, "not an address"},
      {{"::1"}, "not an address"},
      {{"user:secret@n1"}, "not an address"},
      {{"n1/x"}, "not an address"},
      {{"n..1"}, "not the name of a host"},
      {{"4711"}, "neither a name nor an address"},
      {{"10.0.0.[008-010]"}, "neither a name nor an address"},
      {{"10.0.0.256"}, "neither a name nor an address"},
      {{"n[1-10001]"}, "more than 10000 hosts"},
      {{"n[1-6000]", "m[1-6000]"}, "more than 10000 hosts"},
      {Strings(7, "n[1-10000]"), "more than 10000 hosts"},
      {{"@/no/such/file"}, "/no/such/file"}};
  for (const auto& [arguments, cause] : cases)
    CHECK_THAT(error_of(hosts_of_arguments(arguments, 80)), Contains(cause));
}

TEST_CASE("A file of hosts is read as people and programs write it", "[fleet]") {
  using namespace std::string_view_literals;
  for (const std::string_view text :
       {"n1\nn2\n"sv, "n1\r\n\r\n  n2"sv, "\xEF\xBB\xBFn[1-2]\n"sv, "# rack 1\nn1 # old\nn2\n#n3"sv,
        "Hostname\n\"n1\"\n\"n2\"\n"sv, "node;;\nn1;;\n;;\nn2;;\n"sv, "n1, n2"sv,
        "n1\u00A0\nn2\t\n"sv, "n1 slots=8\nn2\tslots=8 max_slots=8\n"sv, "NODELIST\nn[1,2]\n"sv,
        "\xFF\xFEn\0001\000\n\000n\0002\000"sv}) {
    INFO(text);
    CHECK(addresses_of(hosts_of_file(text, 80)) == "n1:80 n2:80");
  }
}

TEST_CASE("A line that may hold something other than hosts is refused", "[fleet]") {
  const std::pair<const char*, const char*> cases[] = {
      {"", "names no host"},
      {"hostname\n# none yet\n", "names no host"},
      {"Nodes of rack 3\nn1\n", "line 1: \"Nodes of rack 3\" has several words"},
      {"n1\n\n10.0.0.2 n2\n", "line 3: \"10.0.0.2 n2\" has several words"},
      {"rack;host\nr1;n1\n", "line 1: the file has several columns"},
      {"host\nn1,r1\n", "line 2: \"n1,r1\" has more cells"},
      {"n1\nn[2-\n", "line 2: \"n[2-\": a [ is not closed"},
      {"n1\nn\x1b[2]\n", "line 2: \"n 2\" is not an address"}};
  for (const auto& [text, cause] : cases)
    CHECK_THAT(error_of(hosts_of_file(text, 80)), Contains(cause));
}

}  // namespace ibmedic::fleet
