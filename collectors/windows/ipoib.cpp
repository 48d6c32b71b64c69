#include "collectors/list.h"
#include "collectors/windows/cards.h"

namespace ibmedic {
namespace {

std::vector<Address> addresses_in(const WindowsAdapter& adapter) {
  std::vector<Address> addresses;
  for (const std::string& text : adapter.addresses) {
    const auto parts = split(text, '/');
    if (parts.size() == 2 && parse_decimal(parts[1]).value_or(129) <= 128)
      addresses.push_back({printable(parts[0]), static_cast<unsigned>(*parse_decimal(parts[1]))});
  }
  return addresses;
}

IpoibInterface interface_of(const WindowsAdapter& adapter) {
  Counters statistics;
  for (const auto& [name, value] : adapter.statistics) statistics.values.push_back({name, value});
  return {.name = printable_name(adapter.name),
          .index = adapter.index,
          .operational_state = operational_state_of(adapter),
          .administratively_up = adapter.enabled,
          .mode = invalid("Windows does not tell"),
          .mtu = adapter.mtu,
          .addresses = addresses_in(adapter),
          .statistics = statistics};
}

class WindowsIpoibReader : public Reader {
 public:
  explicit WindowsIpoibReader(std::shared_ptr<Host> host)
      : Reader(std::move(host), "the network adapters") {}

  Parts read(const Round& round) override {
    const auto adapters = files().noted(windows::ask<windows::Adapters>(files().host()));
    if (!adapters) {
      interfaces_ = adapters.error();
      addresses_ = adapters.error();
      return {};
    }
    const WindowsCards& cards = cards_.follow(files(), round).or_empty();
    interfaces_ = std::vector<IpoibInterface>();
    addresses_ = AssignedAddresses();
    for (const WindowsAdapter& adapter : adapters->all) {
      // Windows keeps an adapter on its list when the card has gone.
      const std::string state = operational_state_of(adapter);
      if (state == "notpresent") continue;
      add_if_ipoib(adapter, *adapters, cards, *round.settings);
      for (const Address& address : state == "up" ? addresses_in(adapter) : std::vector<Address>())
        addresses_->push_back({adapter.index, printable_name(adapter.name), address});
    }
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.ipoib = interfaces_;
    snapshot.addresses = addresses_;
    return !interfaces_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.ipoib = error;
    snapshot.addresses = error;
  }

 private:
  void add_if_ipoib(const WindowsAdapter& adapter, const windows::Adapters& adapters,
                    const WindowsCards& cards, const CollectorSettings& settings) {
    IpoibInterface interface = interface_of(adapter);
    bool is_wanted = is_ipoib(adapter, settings);
    for (const WindowsCard& card : cards) {
      for (const auto& [number, port] : card.ports) {
        if (adapter_of(port, adapters) != &adapter) continue;
        is_wanted = !card.function.filtered_out &&
                    link_layer_of(card, port, &adapter, settings).is(infiniband_layer);
        interface.device = card.name;
        interface.port = number;
      }
    }
    const auto is_namesake = [&](const IpoibInterface& other) {
      return other.name == interface.name;
    };
    if (is_wanted && std::none_of(interfaces_->begin(), interfaces_->end(), is_namesake))
      interfaces_->push_back(std::move(interface));
  }

  CardWatch cards_;
  Reading<std::vector<IpoibInterface>> interfaces_;
  Reading<AssignedAddresses> addresses_;
};

}  // namespace

std::shared_ptr<Reader> make_windows_ipoib_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<WindowsIpoibReader>(host);
}

}  // namespace ibmedic
