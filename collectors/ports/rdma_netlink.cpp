#include "collectors/kernel_query.h"
#include "collectors/list.h"
#include "host/rdma/netlink.h"

namespace ibmedic {
namespace {

// Listing a queue pair costs a firmware command. Up to `few` objects are listed whenever a total
// changes, more than that at most once in a slow period, and more than `very_many` never.
constexpr std::uint64_t few = 64;
constexpr std::uint64_t very_many = 1024;

class OwnersReader : public Reader {
 public:
  OwnersReader(std::shared_ptr<Host> host, const std::string& device)
      : Reader(std::move(host), device) {
    set_lane({lane_of_device(files().host(), device).name});
  }

  Parts read(const Round& round) override {
    const auto totals = std::pair(pairs_.load(), regions_.load());
    const bool are_few = totals.first + totals.second <= few;
    if (listed_at_ == totals || !pace_.due(round, round.settings->slow_period, are_few)) return {};
    owners_.queue_pairs = list(round, RdmaObject::queue_pair, totals.first);
    owners_.memory_regions = list(round, RdmaObject::memory_region, totals.second);
    listed_at_.reset();
    if (!owners_.queue_pairs.empty()) listed_at_ = totals;
    return {};
  }

  bool store(Snapshot& snapshot) override {
    Resources& resources = (*snapshot.resources)[printable_name(subject())];
    resources.queue_pairs = owners_.queue_pairs;
    resources.memory_regions = owners_.memory_regions;
    return true;
  }

  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}

  // This may be called while read() is stuck on another thread.
  void expect(Counts totals) {
    pairs_ = totals["qp"];
    regions_ = totals["mr"];
  }

 private:
  Counts list(const Round& round, RdmaObject kind, std::uint64_t total) {
    if (total > very_many) return {};
    const std::string topic =
        (kind == RdmaObject::queue_pair ? "queue pairs " : "regions ") + subject();
    const auto owners = ask_rdma(files().host(), round, topic, [&]() -> Result<Counts> {
      const Counts indexes = read_rdma_indexes().or_empty();
      if (!indexes.contains(subject())) return {};
      return read_rdma_owners(indexes.at(subject()), kind);
    });
    return files().noted(owners).or_empty();
  }

  std::atomic<std::uint64_t> pairs_ = 0;
  std::atomic<std::uint64_t> regions_ = 0;
  std::optional<std::pair<std::uint64_t, std::uint64_t>> listed_at_;
  Resources owners_;
  Refresh pace_;
};

class ResourcesReader : public Reader {
 public:
  explicit ResourcesReader(const std::shared_ptr<Host>& host)
      : Reader(host, "RDMA netlink"), devices_(host) {}

  Parts read(const Round& round) override {
    if (round.settings->verdict_only) return {};
    if (totals_.failed() && !retry_.due(round, 5min)) return {};
    totals_ = files().noted(ask_rdma(files().host(), round, "resources", read_rdma_resources));
    Strings names;
    for (const auto& [name, totals] : totals_.or_empty()) {
      if (round.settings->wants_device(name)) names.push_back(name);
    }
    const auto devices = devices_.follow(names);
    for (const auto& device : devices) device->expect(totals_->at(device->subject()));
    wanted_ = std::move(names);
    return {devices.begin(), devices.end()};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.resources = totals_.then([&](const auto& totals) {
      std::map<std::string, Resources> devices;
      for (const std::string& name : wanted_)
        devices[printable_name(name)].totals = totals.at(name);
      return Result(devices);
    });
    return !totals_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.resources = error;
  }

 private:
  Reading<std::map<std::string, Counts>> totals_;
  Strings wanted_;
  PartsByName<OwnersReader> devices_;
  Refresh retry_;
};

}  // namespace

std::shared_ptr<Reader> make_rdma_netlink_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<ResourcesReader>(host);
}

}  // namespace ibmedic
