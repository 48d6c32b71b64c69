#include "collectors/kernel_query.h"
#include "collectors/list.h"
#include "host/net/ethtool.h"

namespace ibmedic {
namespace {

// A bond has at most this many members.
constexpr std::size_t pause_interface_limit = 8;
constexpr std::size_t pause_counter_limit = 256;

bool is_about_congestion(const std::string& name) {
  for (const char* part : {"pause", "pfc", "discard", "_marked"}) {
    if (has_text(name, part)) return true;
  }
  return false;
}

// One call has the card refresh all of its statistics, so it is made as rarely as the fabric is
// asked.
class PauseReader : public Reader {
 public:
  explicit PauseReader(std::shared_ptr<Host> host) : Reader(std::move(host), "pause counters") {}

  Parts read(const Round& round) override {
    Host& host = files().host();
    if (round.settings->verdict_only || (!host.is_live() && !host.keeps_answers()) ||
        !refresh_.due(round, round.settings->fabric.interval))
      return {};
    counters_.clear();
    for (const std::string& device : host.list("/sys/class/infiniband").or_empty()) {
      if (!round.settings->wants_device(device)) continue;
      for (const std::string& interface : ethernet_interfaces_of(device)) add(device, interface);
    }
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.pauses = counters_;
    return true;
  }

  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}

 private:
  Strings ethernet_interfaces_of(const std::string& device) {
    Host& host = files().host();
    const std::string function = "/sys/class/infiniband/" + device + "/device";
    // Soft RoCE names the interface that it runs on.
    const std::string parent(
        trim(host.read("/sys/class/infiniband/" + device + "/parent").or_empty()));
    if (!parent.empty()) return {parent};
    // A host can have hundreds of virtual functions, and the pauses are all the parent's.
    if (host.read_link(function + "/physfn")) return {};
    Strings interfaces;
    for (const std::string& name : host.list(function + "/net").or_empty()) {
      const std::string path = "/sys/class/net/" + name;
      if (interfaces.size() >= pause_interface_limit) break;
      // The representors of a card's virtual functions have port names like pf0vf1.
      if (!host.read(path + "/type").is("1\n") ||
          has_text(host.read(path + "/phys_port_name").or_empty(), "pf"))
        continue;
      // The members of a RoCE bond share the device of the first.
      const std::string members = host.read(path + "/master/bonding/slaves").value_or(name);
      for (const std::string_view member : split_words(members)) {
        if (!contains(interfaces, member) && interfaces.size() < pause_interface_limit &&
            (member == name || has_no_device(member)))
          interfaces.emplace_back(member);
      }
    }
    return interfaces;
  }

  bool has_no_device(std::string_view interface) {
    const std::string path = "/sys/class/net/" + std::string(interface) + "/device/infiniband";
    return files().host().list(path).or_empty().empty();
  }

  void add(const std::string& device, const std::string& interface) {
    Host& host = files().host();
    const auto index = host.read("/sys/class/net/" + interface + "/ifindex").then(parse_decimal);
    if (!index) return;
    const auto values = files().noted(ask_kernel(host, "pause " + interface, [&] {
      auto all = read_ethtool_statistics(static_cast<unsigned>(*index), interface, "");
      if (all)
        std::erase_if(*all, [](const auto& entry) { return !is_about_congestion(entry.first); });
      return all;
    }));
    if (values && !values->empty() && values->size() <= pause_counter_limit)
      counters_.push_back({printable_name(device), printable_name(interface), *values});
  }

  std::vector<PauseCounters> counters_;
  Refresh refresh_;
};

}  // namespace

std::shared_ptr<Reader> make_pause_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<PauseReader>(host);
}

}  // namespace ibmedic
