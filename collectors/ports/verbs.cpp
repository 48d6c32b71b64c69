#include "host/rdma/verbs.h"

#include "collectors/library_watch.h"
#include "collectors/list.h"

namespace ibmedic {
namespace {

class VerbsDeviceReader : public Reader {
 public:
  VerbsDeviceReader(std::shared_ptr<Host> host, const std::string& device)
      : Reader(std::move(host), device) {
    set_lane({lane_of_device(files().host(), device).name});
  }

  Parts read(const Round& round) override {
    // An absent device is tried again sooner. That try opened nothing, and the device may appear as
    // a boot or a repair goes on.
    const Duration period =
        attributes_.absent() ? round.settings->slow_period : round.settings->verbs_interval;
    if (!refresh_.due(round, period, std::exchange(changed_, false))) return {};
    attributes_ = files().noted(ask_rdma(files().host(), round, "verbs " + subject(),
                                         [&] { return query_verbs_device(subject()); }));
    if (attributes_.absent() && !attributes_.error().message.empty())
      files().remark(attributes_.error().message);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    const std::string name = printable_name(subject());
    // A device mostly keeps its place in the list, which saves a search for each of a thousand.
    const auto& devices = snapshot.devices.or_empty();
    if (place_ >= devices.size() || devices[place_].name != name)
      place_ = std::ranges::find(devices, name, &Device::name) - devices.begin();
    if (place_ < devices.size()) {
      const std::uint64_t before = std::exchange(registration_, devices[place_].registration);
      changed_ = before != 0 && before != registration_;
    }
    if (!attributes_ || changed_) return !attributes_.failed();
    auto ports = *attributes_;
    const auto limits = ports.extract("");
    snapshot.verbs[name] = {limits ? limits.mapped() : Counts(), std::move(ports)};
    return true;
  }

  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}

 private:
  Reading<std::map<std::string, Counts>> attributes_;
  Refresh refresh_;
  std::uint64_t registration_ = 0;
  std::size_t place_ = 0;
  bool changed_ = false;
};

class VerbsReader : public Reader {
 public:
  explicit VerbsReader(const std::shared_ptr<Host>& host)
      : Reader(host, "libibverbs"), devices_(host) {}

  Parts read(const Round& round) override {
    if (!library_.follow(files(), round, load_libibverbs) || round.settings->verdict_only)
      return {};
    Strings names = files().host().list("/sys/class/infiniband").or_empty();
    std::erase_if(names,
                  [&](const std::string& name) { return !round.settings->wants_device(name); });
    const auto devices = devices_.follow(names);
    return {devices.begin(), devices.end()};
  }

  bool store(Snapshot& snapshot) override {
    library_.store(snapshot);
    return true;
  }

  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}

 private:
  LibraryWatch library_{"libibverbs"};
  PartsByName<VerbsDeviceReader> devices_;
};

}  // namespace

std::shared_ptr<Reader> make_verbs_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<VerbsReader>(host);
}

}  // namespace ibmedic
