#include "collectors/list.h"
#include "collectors/windows/cards.h"
#include "collectors/windows/providers.h"

namespace ibmedic {
namespace {

constexpr std::pair<std::string_view, const char*> folders[] = {
    {winof, "/Program Files/Mellanox/MLNX_VPI"}, {winof2, "/Program Files/Mellanox/MLNX_WinOF2"}};

// Picks the card whose driver is reported. An InfiniBand card is preferred to an Ethernet card.
const PciFunction* leading_card(const WindowsCards& cards) {
  const PciFunction* ethernet = nullptr;
  bool has_other = false;
  for (const WindowsCard& card : cards) {
    const PciFunction& function = card.function;
    if (function.filtered_out) continue;
    const bool is_ethernet = function.kind == PciFunction::Kind::ethernet;
    if (function.driver && !is_ethernet) return &function;
    if (function.driver && ethernet == nullptr) ethernet = &function;
    has_other |= !is_ethernet;
  }
  return has_other ? nullptr : ethernet;
}

class WindowsDriverReader : public SlowReader<Driver> {
 public:
  explicit WindowsDriverReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "the driver", &Snapshot::driver) {}

 private:
  Reading<Driver> load(const Round& round) override {
    const auto cards = read_windows_cards(files(), *round.settings);
    if (!cards) return cards.error();
    Driver driver{.modules = Strings()};
    for (const auto& [line, folder] : folders) {
      if (files().noted(files().host().status(folder))) driver.windows_lines.emplace_back(line);
    }
    if (round.settings->expects_network_direct) {
      // A Network Direct device is on no PCI bus, so its Winsock provider is the only sign of its
      // driver.
      const WindowsServices seen{read_nd_providers(files())};
      if (!seen.providers) return seen.providers.error();
      if (seen.has_sound_provider())
        driver.loaded = DriverBuild{"NetworkDirect", Flavor::network_direct};
    } else if (const PciFunction* card = leading_card(*cards)) {
      const bool is_inbox = to_lower(card->windows->provider).starts_with("microsoft");
      driver.loaded = DriverBuild{*card->driver, is_inbox ? Flavor::inbox : Flavor::vendor,
                                  card->windows->version};
    }
    return driver;
  }
};

}  // namespace

std::shared_ptr<Reader> make_windows_driver_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<WindowsDriverReader>(host);
}

}  // namespace ibmedic
