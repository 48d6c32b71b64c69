#include "cluster/kubernetes/condition.h"
#include "cluster/kubernetes/pods.h"
#include "cluster/kubernetes/repair_mark.h"
#include "cluster/kubernetes/taint.h"

namespace ibmedic {
namespace kubernetes {
namespace {

class Client : public SchedulerClient {
 public:
  Client(const ClusterSettings& settings, Transport transport)
      : api_(settings, std::move(transport)) {}

  Result<NodeRecord> read_node() override {
    if (const Outcome outcome = read(); !outcome) return outcome.error();
    const Json& node = node_.object();
    NodeRecord record = repair_record(node, fleet_);
    if (has_taint(node, taint_key)) {
      const std::string summary = condition_.summary();
      record.marks.fault = summary.empty() ? "a critical finding" : summary;
    } else if (!annotation(node, listed_annotation).is_null()) {
      record.has_leftovers = true;
    }
    record.other_owner = other_owner_of(node);
    return record;
  }

  Result<Strings> read_jobs() override {
    const auto pods =
        api_.list("/api/v1/pods?fieldSelector=spec.nodeName%3D" + api_.settings().node_name);
    if (!pods) return pods.error();
    Strings jobs;
    for (const Json& pod : *pods) {
      if (is_job(pod, api_.settings().kubernetes))
        jobs.push_back(pod["metadata"]["namespace"].text().or_empty() + "/" +
                       pod["metadata"]["name"].text().or_empty());
    }
    return jobs;
  }

  Result<bool> read_pause() override { return fleet_.read_pause(); }
  Result<FleetCounts> read_fleet() override { return fleet_.read_counts(); }
  Result<bool> count_repair() override { return fleet_.count_repair(); }

  // The objects behind `seen` are still here, with the versions that a write needs.
  Outcome write(const NodeRecord& /*seen*/, const WantedMarks& wanted) override {
    std::optional<Cordon> expected;
    return api_.retry_conflicts([&]() -> Outcome {
      if (!node_.is_known()) {
        if (Outcome outcome = read(); !outcome) return outcome;
      }
      if (expected && expected != cordon_of(node_.object()))
        return failure("someone has cordoned or uncordoned the node just now");
      Outcome outcome = write_once(wanted);
      expected = cordon_of(node_.object());
      if (!outcome && !is_refusal(outcome)) node_.forget();
      return outcome;
    });
  }

  Outcome show(const NodeCondition& condition) override { return condition_.show(condition); }
  Duration asked_rest() const override { return api_.asked_rest(); }

 private:
  Outcome read() {
    // A Node that was registered anew has lost its annotations, and only the fleet still knows.
    const bool had_entries = fleet_.holds_slot() || fleet_.is_listed_as_failed();
    Outcome outcome = node_.read();
    fleet_.forget();
    if (outcome && (had_entries || may_have_entries(node_.object())))
      outcome = fleet_.read_if_installed();
    // A holder may start a step on this answer, so its cordon is the last thing read.
    if (outcome && fleet_.holds_slot()) outcome = node_.read();
    if (!outcome) node_.forget();
    return outcome;
  }

  // Marks are added before any is removed, so that no job can start in between.
  Outcome write_once(const WantedMarks& wanted) {
    const bool wants_repair = wanted.marks.repair != RepairMark::none;
    if (!fleet_.is_known() && (wants_repair || may_have_entries(node_.object()))) {
      Outcome outcome = wanted.slot_length ? fleet_.read() : fleet_.read_if_installed();
      if (!outcome) return outcome;
    }
    Outcome repair = wants_repair ? add_repair_mark(api_, node_, fleet_, wanted) : done;
    if (!repair && !is_refusal(repair)) return repair;
    Outcome fault = wanted.marks.fault ? add_taint(api_, node_) : done;
    if (!fault && !is_refusal(fault)) return fault;

    // A node that is refused a slot keeps the mark that it had.
    if (!wants_repair ||
        (!repair && repair_record(node_.object(), fleet_).marks.repair == RepairMark::none)) {
      Outcome removed = remove_repair_mark(api_, node_, fleet_);
      if (!removed && !is_refusal(removed)) return removed;
      if (repair) repair = removed;
    }
    if (!wanted.marks.fault || !fault) {
      if (Outcome removed = remove_taint(api_, node_); !removed) return removed;
    }
    return repair ? fault : repair;
  }

  Api api_;
  OwnNode node_{api_};
  Fleet fleet_{api_};
  HealthCondition condition_{api_, node_};
};

}  // namespace
}  // namespace kubernetes

std::unique_ptr<SchedulerClient> make_kubernetes_client(const ClusterSettings& settings,
                                                        kubernetes::Transport transport) {
  return std::make_unique<kubernetes::Client>(settings, std::move(transport));
}

std::unique_ptr<SchedulerClient> make_kubernetes_client(const ClusterSettings& settings) {
  return make_kubernetes_client(settings, kubernetes::https_transport(settings.kubernetes));
}

}  // namespace ibmedic
