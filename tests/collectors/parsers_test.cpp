#include <fmt/core.h>

#include "collectors/azure/extension_status.h"
#include "collectors/azure/waagent_conf.h"
#include "collectors/driver/module_file.h"
#include "collectors/ports/sysfs_values.h"
#include "model/pci.h"
#include "support/test.h"

namespace ibmedic {
namespace {

Result<std::string> extract(const Host::Extractor& extractor, std::string_view bytes) {
  MemoryFile file(bytes);
  return extractor(file);
}

std::string smallest_module(std::string_view modinfo) {
  const auto number = [](std::uint64_t value) {
    return std::string(reinterpret_cast<const char*>(&value), 8);
  };
  const auto section = [&](std::uint64_t name, std::uint64_t offset, std::uint64_t size) {
    return number(name) + std::string(16, '\0') + number(offset) + number(size) +
           std::string(24, '\0');
  };
  const std::string names("\0.modinfo\0", 10);
  const std::string header =
      "\177ELF\2\1" + std::string(34, '\0') + number(64) + number(0) + number(2ULL << 32);
  return header + section(0, 192, names.size()) + section(1, 202, modinfo.size()) + names +
         std::string(modinfo);
}

}  // namespace

TEST_CASE("Rates keep their width and speed") {
  CHECK(parse_rate("2.5 Gb/sec (1X SDR)\n").is(Rate{2.5, 1, "SDR"}));
  CHECK(parse_rate("10 Gb/sec (4X)").is(Rate{10, 4, "SDR"}));
  CHECK(parse_rate("40 Gb/sec (4X FDR10)").is(Rate{40, 4, "FDR10"}));
  CHECK(parse_rate("2400 Gb/sec (12X XDR)").is(Rate{2400, 12, "XDR"}));
  for (const char* text : {"", "rate", "-1 Gb/sec", "100 Mb/sec", "nan Gb/sec"})
    CHECK(parse_rate(text).failed());
}

TEST_CASE("States go by their number") {
  CHECK(parse_port_state("4: ACTIVE\n").is(PortState::active));
  CHECK(parse_physical_state("7: Phy Test").is(PhysicalState::phy_test));
  CHECK(parse_physical_state("0: <unknown>").is(PhysicalState{0}));
  CHECK(parse_port_state("ACTIVE").failed());
}

TEST_CASE("A GID and an IPoIB address give the same GUID") {
  CHECK(parse_guid("fe80:0000:0000:0000:0015:5DFF:fd33:ff0b\n").is("0015:5dff:fd33:ff0b"));
  CHECK(parse_guid("00:00:01:48:fe:80:00:00:00:00:00:00:00:15:5d:ff:fd:33:ff:0b")
            .is("0015:5dff:fd33:ff0b"));
  CHECK(parse_guid("0000:0000:0000:0000").absent());
  CHECK(parse_guid("node_guid").failed());
  CHECK(is_pci_address("10101:00:00.0"));
  CHECK_FALSE(is_pci_address("mlx5_core.sf.2"));
}

TEST_CASE("waagent.conf is read as the agent reads it") {
  for (const char* on : {"OS.EnableRDMA=y", " OS.EnableRDMA = \"Y\" # on", "OS.EnableRDMA=y\r\n",
                         "OS.EnableRDMA=n\nOS.EnableRDMA=y", "OS.UpdateRdmaDriver=y"}) {
    CHECK(parse_agent_config(on).rdma_enabled);
  }
  for (const char* off :
       {"# OS.EnableRDMA=y", " # OS.EnableRDMA=y", "OS.EnableRDMA=yes", "os.enablerdma=y",
        "OS.EnableRDMA=\"y\"\r\n", "OS.EnableRDMA=y\nOS.EnableRDMA=n", "OS.EnableRDMA="}) {
    CHECK_FALSE(parse_agent_config(off).rdma_enabled);
  }
}

TEST_CASE("Port values: what is printed parses back, and damage never gives a value out of range") {
  Dice dice(4);
  for (int round = 0; round < 3000; ++round) {
    const Rate rate{static_cast<double>(dice.below(4800)) / 2, static_cast<int>(1 + dice.below(12)),
                    "HDR"};
    const std::string text = fmt::format("{:g} Gb/sec ({}X HDR)\n", rate.gbps, rate.lanes);
    REQUIRE(parse_rate(text).is(rate));
    const Rate odd = parse_rate(dice.damaged(text)).or_empty();
    REQUIRE(
        (odd.gbps >= 0 && odd.gbps <= 1e6 && odd.lanes <= 64 && odd.speed == printable(odd.speed)));
    REQUIRE(static_cast<unsigned>(parse_port_state(dice.damaged("4: ACTIVE")).value_or({})) <= 255);
    const auto guid = parse_guid(dice.damaged("fe80:0000:0000:0000:0015:5dff:fd33:ff0b"));
    REQUIRE((!guid || parse_guid(*guid) == guid));
  }
}

TEST_CASE("No damage to a status file lets its message out") {
  const std::string good =
      R"([{"status": {"formattedMessage": {"message": "SECRET"}, "status": "success", "code": 3010}}])";
  CHECK(extract(extract_status, good).is("success 3010"));
  Dice dice(5);
  for (int round = 0; round < 3000; ++round) {
    const auto line = extract(extract_status, dice.damaged(good));
    REQUIRE_FALSE(has_text(to_lower(line ? *line : line.error().message), "secr"));
    REQUIRE((!line || parse_status_line(*line).status == "success"));
  }
}

TEST_CASE("Module files give their facts, and damaged ones give an error or less") {
  using namespace std::string_view_literals;
  const std::string good = smallest_module("srcversion=AB\0author=x\0version=5.8-3.0.7\0"sv);
  const auto facts = extract(extract_module_facts, good);
  CHECK(facts.is("srcversion=AB\nversion=5.8-3.0.7\nsigned=N\n"));
  CHECK(find_fact(facts.or_empty(), "version").is("5.8-3.0.7"));
  Dice dice(6);
  for (int round = 0; round < 3000; ++round) {
    REQUIRE(split(extract(extract_module_facts, dice.damaged(good)).or_empty(), '\n').size() <= 6);
  }
}

TEST_CASE("Lines are whole across the chunks of a large file") {
  std::string text;
  for (int number = 0; number < 40'000; ++number) text += std::to_string(number) + "\n";
  MemoryFile file(text);
  std::uint64_t next = 0;
  CHECK(file.for_each_line(
      mebibyte, [&](std::string_view line) { next += parse_decimal(line).is(next) ? 1 : 0; }));
  CHECK(next == 40'000);
  CHECK_THAT(error_of(file.for_each_line(100 * 1024, [](std::string_view /*line*/) {})),
             Contains("limit of 100 KiB"));
}

}  // namespace ibmedic
