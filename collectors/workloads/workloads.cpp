#include "base/stored.h"
#include "collectors/list.h"
#include "collectors/workloads/holder_finder.h"

namespace ibmedic {

constexpr std::array<WorkloadKind, 3> every(WorkloadKind /*kind*/) {
  return {WorkloadKind::slurm, WorkloadKind::pod, WorkloadKind::process};
}

void describe(Fields& fields, Workload& workload) {
  fields("kind", workload.kind);
  fields("name", workload.name);
}

void describe(Fields& fields, Holders& holders) {
  fields("named", holders.named);
  fields("over_limit", holders.over_limit);
}

void describe(Fields& fields, HolderMemlock& memlock) {
  fields("device", memlock.device);
  fields("workload", memlock.workload);
  fields("bytes", memlock.bytes);
  fields("unit", memlock.unit);
}

void describe(Fields& fields, Workloads& workloads) {
  fields("by_device", workloads.by_device);
  fields("memlocks", workloads.memlocks);
  fields("memlock_problem", workloads.memlock_problem);
  fields("lacking", workloads.lacking);
}

namespace {

// A capture can hold anything, so its names are made safe and bounded again.
Reading<Workloads> parse_kept_workloads(const std::string& text) {
  auto kept = stored::parse<Workloads>(text);
  if (!kept) return kept.error().within("workloads");
  Workloads workloads{.memlocks = kept->memlocks,
                      .memlock_problem = kept->memlock_problem,
                      .lacking = printable(kept->lacking, 1024)};
  for (auto& [device, holders] : kept->by_device) {
    for (Workload& workload : holders.named) workload.name = printable_name(workload.name);
    Holders& safe = workloads.by_device[printable_name(device)] = holders_from(holders.named);
    safe.over_limit += std::min(holders.over_limit, directory_limit);
  }
  return workloads;
}

class WorkloadsReader : public Reader {
 public:
  explicit WorkloadsReader(std::shared_ptr<Host> host)
      : Reader(std::move(host), "the holders of the devices") {}

  Parts read(const Round& round) override {
    workloads_ = files().noted(find(files().host(), round));
    if (workloads_ && !workloads_->lacking.empty())
      files().remark("not all holders of the devices can be seen: " + workloads_->lacking);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.workloads = workloads_;
    return !workloads_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.workloads = error;
  }

 private:
  Reading<Workloads> find(Host& host, const Round& round) {
    if (!host.keeps_answers()) return finder_.find(host, round);
    const auto question = [&] {
      return finder_.find(host.off_the_record(), round).then(stored::print<Workloads>);
    };
    return host.ask("workloads", question).then(parse_kept_workloads);
  }

  HolderFinder finder_;
  Reading<Workloads> workloads_;
};

}  // namespace

std::shared_ptr<Reader> make_workloads_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<WorkloadsReader>(host);
}

}  // namespace ibmedic
