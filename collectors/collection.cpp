#include "collectors/collection.h"

#include "host/windows_facts.h"

namespace ibmedic {
namespace {

struct Tally {
  CollectorRun run;
  Deadline ended;
  bool is_glance = false;
};

const char* why_late(Workers::Wait wait) {
  switch (wait) {
    case Workers::Wait::for_thread: return "it was not read in time, since no thread was free";
    case Workers::Wait::for_lane: return "another read of its card has not returned in time";
    case Workers::Wait::none: break;
  }
  return "a read has not returned in time";
}

// The others act on the snapshot as they store, as by starting a survey of each port. One that
// lacks ports would mislead them.
bool only_stores(std::string_view collector) {
  constexpr std::string_view names[] = {"system",     "infiniband", "pci",
                                        "kernel_log", "driver",     "ipoib"};
  return std::ranges::find(names, collector) != std::end(names);
}

void store(Reader& reader, const Workers::Runs& runs, Snapshot& snapshot, Tally& tally) {
  const Workers::Run& run = runs.at(&reader);
  if (!run.finished || (tally.is_glance && !only_stores(tally.run.name))) {
    const Deadline now = std::chrono::steady_clock::now();
    const Error error{Cause::timed_out, reader.subject() + ": " + why_late(run.wait)};
    reader.store_stuck(snapshot, error,
                       std::chrono::floor<Duration>(now - run.started.value_or(now)));
    // The read that holds this one up is the problem, and is counted for itself.
    if (run.wait == Workers::Wait::for_lane) return;
    tally.run.problems.push_back(error);
    tally.run.success = false;
    tally.ended = now;
    return;
  }
  if (!(tally.is_glance ? reader.store_copy(snapshot) : reader.store(snapshot)))
    tally.run.success = false;
  if (!tally.is_glance) {
    for (Error& problem : reader.files().take_problems())
      tally.run.problems.push_back(std::move(problem));
  }
  tally.ended = std::max(tally.ended, *run.finished);
  for (const auto& part : run.parts) store(*part, runs, snapshot, tally);
  reader.complete(snapshot);
}

}  // namespace

Collection::Collection(std::shared_ptr<Host> host, std::shared_ptr<const RdmaAccess> rdma)
    : host_(std::move(host)), rdma_(std::move(rdma)), is_windows_(windows::runs_on(*host_)) {
  for (const Collector& collector : all_collectors()) {
    const Collector::Maker make = is_windows_ ? collector.on_windows : collector.on_linux;
    readers_.push_back(make(host_));
  }
}

Snapshot Collection::collect(std::shared_ptr<const CollectorSettings> settings, Deadline deadline,
                             bool fresh) {
  const Round round{host_->now(), std::move(settings), fresh, rdma_};
  Plan plan{round.now, std::chrono::steady_clock::now()};
  for (std::size_t index = 0; index < readers_.size(); ++index) {
    if (!readers_[index] || !round.settings->runs(all_collectors()[index].name)) continue;
    plan.readers.push_back(readers_[index]);
    plan.names.push_back(all_collectors()[index].name);
  }
  show_to_glances(&plan);
  const Workers::Runs runs = workers_.run(plan.readers, round, deadline);
  show_to_glances(nullptr);
  return assemble(plan, runs, false);
}

// The change comes first, so that only the glance under way is waited for, and no crowd behind it.
void Collection::show_to_glances(const Plan* plan) {
  reading_ = plan;
  const std::lock_guard lock(glancing_);
}

bool Collection::glance(const std::function<void(Snapshot)>& use) {
  const std::lock_guard lock(glancing_);
  const Plan* plan = reading_;
  const Workers::Runs runs = plan != nullptr ? workers_.so_far() : Workers::Runs();
  if (runs.empty()) return false;
  use(assemble(*plan, runs, true));
  return true;
}

Snapshot Collection::assemble(const Plan& plan, const Workers::Runs& runs, bool is_glance) const {
  Snapshot snapshot;
  snapshot.taken_at = plan.now;
  snapshot.is_windows = is_windows_;
  for (std::size_t index = 0; index < plan.readers.size(); ++index) {
    Reader& reader = *plan.readers[index];
    const Deadline started = std::max(plan.began, runs.at(&reader).started.value_or(plan.began));
    Tally tally{{.name = plan.names[index], .success = true}, started, is_glance};
    store(reader, runs, snapshot, tally);
    tally.run.seconds = to_seconds(tally.ended - started);
    snapshot.collectors.push_back(std::move(tally.run));
  }
  return snapshot;
}

}  // namespace ibmedic
