#include <fmt/core.h>

#include "collectors/azure/dat_conf.h"
#include "collectors/azure/network_direct.h"
#include "collectors/driver/boot_loader.h"
#include "collectors/node/kernel_log.h"
#include "collectors/node/pci_values.h"
#include "model/network.h"
#include "support/test.h"

namespace ibmedic {
namespace {

constexpr int rounds = 1500;

Result<std::string> extracted(Result<std::string> (*extractor)(OpenFile&),
                              const std::string& bytes) {
  MemoryFile file(bytes);
  return extractor(file);
}

std::string word_of(Dice& dice) {
  std::string word = "w";
  for (auto count = dice.below(8); count > 0; --count)
    word += static_cast<char>('a' + dice.below(26));
  return word;
}

}  // namespace

TEST_CASE("PCIe values, as old and new kernels print them") {
  CHECK(parse_pcie_speed("16.0 GT/s PCIe\n").is(16));
  CHECK(parse_pcie_speed("8 GT/s").is(8));
  CHECK(parse_pcie_speed("Unknown speed").absent());
  CHECK(parse_pcie_width("255").absent());
  CHECK(parse_aer_total("Receiver Error 2\nBad TLP 1\nTOTAL_ERR_COR 7\n").is(7U));
  CHECK(bridges_in("../../devices/pci0000:00/0000:00:03.1/0000:01:00.0/0000:02:00.0") ==
        Strings{"0000:01:00.0", "0000:00:03.1"});

  Dice dice(41);
  for (int round = 0; round < rounds; ++round) {
    REQUIRE(parse_pcie_speed(dice.damaged("32.0 GT/s PCIe")).value_or(1) > 0);
    const unsigned width = parse_pcie_width(dice.damaged("16")).value_or(1);
    REQUIRE((width >= 1 && width <= 32));
    const std::uint64_t total = dice.below(1'000'000);
    REQUIRE(
        parse_aer_total(fmt::format("{} 5\nTOTAL_ERR_FATAL {}\n", word_of(dice), total)).is(total));
    REQUIRE_FALSE(parse_aer_total(dice.bytes(40)));
    for (const std::string& bridge :
         bridges_in(dice.damaged("pci0000:00/0000:00:03.1/0000:01:00.0")))
      REQUIRE(is_pci_address(bridge));
  }
}

TEST_CASE("Each kernel rule matches its own text, and only from the driver") {
  Dice dice(42);
  for (const KernelRule& rule : kernel_rules()) {
    KernelEvents events;
    const std::string line = fmt::format("mlx4_core 0000:05:00.0: f:1:(pid 2): {}", rule.text);
    add_kernel_lines(fmt::format("7 {0}\n9 {0}\n11 other {0}", line), std::nullopt, events);
    REQUIRE(events.size() == 1);
    CHECK((events[0].rule == &rule && events[0].count == 2 && events[0].latest == 9ms));
    for (int round = 0; round < 50; ++round)
      add_kernel_lines(dice.damaged("7 " + line), 5s, events);
    for (const KernelEvent& event : events) REQUIRE(is_pci_address(event.pci_address));
  }
}

TEST_CASE("A KVP pool gives the first NdDriverVersion, whatever surrounds it") {
  Dice dice(43);
  const auto field = [&](const std::string& text, std::size_t size) {
    std::string bytes = text + '\0' + dice.bytes(30);
    bytes.resize(size);
    return bytes;
  };
  for (int round = 0; round < 200; ++round) {
    std::string pool;
    for (auto count = dice.below(5); count > 0; --count)
      pool += field(word_of(dice), 512) + std::string(2048, 'x');
    const std::string record = field("NdDriverVersion", 512) + field("144.0", 2048);
    REQUIRE(
        extracted(extract_host_driver_version, pool + record.substr(0, dice.below(2560))).is(""));
    pool += record + field("NdDriverVersion", 512) + field("1.0", dice.one_in(2) ? 2048 : 10);
    REQUIRE(extracted(extract_host_driver_version, pool).is("144.0"));
  }
}

TEST_CASE("SharedConfig.xml gives an address and a MAC, or nothing") {
  const std::string xml = R"(<SharedConfig><ServiceInstance rdmaIPv4Address="1.1.1.1"/><Instances>
    <Instance rdmaMacAddress="00155D33FF0B" rdmaIPv4Address="172.16.1.23"/>
    <Instance rdmaMacAddress="00155D33FF0C" rdmaIPv4Address="172.16.1.24"/></Instances></SharedConfig>)";
  CHECK(extracted(extract_rdma_address, "\xef\xbb\xbf" + xml).is("172.16.1.23 00:15:5d:33:ff:0b"));
  CHECK_THAT(error_of(extracted(extract_rdma_address, xml.substr(0, 100))), Contains("line 2"));
  std::string deep;
  for (int level = 0; level < 100'000; ++level)
    deep.insert(deep.size(), level < 50'000 ? "<a>" : "</a>");
  CHECK_THAT(error_of(extracted(extract_rdma_address, deep)), Contains("deeper than 32"));

  Dice dice(44);
  for (int round = 0; round < rounds; ++round) {
    const std::string found = extracted(extract_rdma_address, dice.damaged(xml)).or_empty();
    const auto words = split_words(found);
    REQUIRE(
        (words.empty() || (words.size() == 2 && parse_ipv4(words[0]) && words[1].size() == 17)));
  }
}

TEST_CASE("A record of dat.conf reads the same however it is spaced") {
  Dice dice(45);
  for (int round = 0; round < rounds; ++round) {
    const std::string library = word_of(dice);
    std::string line;
    for (const std::string& field :
         Strings{"name", "u2.0", "threadsafe", "default", library, "dapl.2.0", "\"ib0 0\"", "\"\""})
      line += std::string(1 + dice.below(3), dice.one_in(2) ? ' ' : '\t') + field;
    const DaplProvider provider =
        find_dapl_provider("#x\n" + line + (dice.one_in(2) ? " # \"" : ""), "name");
    REQUIRE((provider.line == 2 && provider.library == library && provider.adapter == "ib0"));
    REQUIRE_THAT(find_dapl_provider(line + "\r\n", "name").dropped_because, Contains("CRLF"));
    const DaplProvider damaged = find_dapl_provider(dice.damaged(line), "name");
    REQUIRE((damaged.dropped_because.empty() || damaged.library.empty()));
  }
  CHECK(find_dapl_provider(R"(ND0 u2.0 nonthreadsafe default "C:\\a b\\d.dll" ri.2.0 "ND0 1" "")",
                           "ND0")
            .library == R"(C:\a b\d.dll)");
}

TEST_CASE("Variables are expanded, and all else stays") {
  const auto only_a = [](const std::string& name) {
    return name == "A" ? Reading<std::string>("1") : Error{};
  };
  CHECK(expand_variables("$A/${A}x/%A%/$B/%B%/${A/%/$", only_a) == "1/1x/1/$B/%B%/${A/%/$");
  Dice dice(46);
  for (int round = 0; round < rounds; ++round) {
    const std::string text = dice.damaged("${B}/%C%/$D");
    REQUIRE(expand_variables(
                text, [](const std::string& /*name*/) { return Reading<std::string>(); }) == text);
  }
}

TEST_CASE("Every entry of a GRUB menu is found by its place and by its id") {
  Dice dice(47);
  for (int round = 0; round < 200; ++round) {
    std::string config;
    std::map<std::string, std::string> kernels;  // by entry
    const auto add = [&](const std::string& place, const std::string& parent) {
      const std::string id = word_of(dice) + std::to_string(kernels.size());
      const std::string kernel = fmt::format("6.{}", kernels.size());
      config += fmt::format("menuentry \"Linux {0}\" --id {1} {{\n linux /vmlinuz-{0} ro\n}}\n",
                            kernel, id);
      kernels[place] = kernels[parent + id] = kernel;
    };
    for (std::uint64_t top = 0, count = 1 + dice.below(4); top < count; ++top) {
      if (dice.one_in(2)) {
        add(std::to_string(top), "");
        continue;
      }
      config += fmt::format("submenu 'More {}' {{\n", top);
      for (std::uint64_t inner = 0; inner < 3; ++inner)
        add(fmt::format("{}>{}", top, inner), fmt::format("More {}>", top));
      config += "}\n";
    }
    const std::string menu = *extracted(extract_grub_menu, config);
    for (const auto& [entry, kernel] : kernels) REQUIRE(kernel_in_menu(menu, entry).is(kernel));
    REQUIRE(kernel_in_menu(menu, "9").absent());
    const auto damaged = extracted(extract_grub_menu, dice.damaged(config)).or_empty();
    REQUIRE_FALSE(has_text(kernel_in_menu(damaged, dice.damaged("0>1")).or_empty(), "/"));
  }
}

}  // namespace ibmedic
