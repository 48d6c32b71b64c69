#include "collectors/collection.h"

#include "host/windows_facts.h"

namespace ibmedic {
namespace {

struct Tally {
  CollectorRun run;
  Deadline ended;
};

const char* why_late(Workers::Wait wait) {
  switch (wait) {
    case Workers::Wait::for_thread: return "it was not read in time, since no thread was free";
    case Workers::Wait::for_lane: return "another read of its card has not returned in time";
    case Workers::Wait::none: break;
  }
  return "a read has not returned in time";
}

void store(Reader& reader, const Workers::Runs& runs, Snapshot& snapshot, Tally& tally) {
  const Workers::Run& run = runs.at(&reader);
  if (!run.finished) {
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
  if (!reader.store(snapshot)) tally.run.success = false;
  for (Error& problem : reader.files().take_problems())
    tally.run.problems.push_back(std::move(problem));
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
  const Deadline began = std::chrono::steady_clock::now();
  Reader::Parts enabled;
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < readers_.size(); ++index) {
    if (!readers_[index] || !round.settings->runs(all_collectors()[index].name)) continue;
    enabled.push_back(readers_[index]);
    names.push_back(all_collectors()[index].name);
  }
  const Workers::Runs runs = workers_.run(enabled, round, deadline);

  Snapshot snapshot;
  snapshot.taken_at = round.now;
  snapshot.is_windows = is_windows_;
  for (std::size_t index = 0; index < enabled.size(); ++index) {
    const Deadline started = std::max(began, runs.at(enabled[index].get()).started.value_or(began));
    Tally tally{{.name = names[index], .success = true}, started};
    store(*enabled[index], runs, snapshot, tally);
    tally.run.seconds = to_seconds(tally.ended - started);
    snapshot.collectors.push_back(std::move(tally.run));
  }
  return snapshot;
}

}  // namespace ibmedic
