#pragma once

#include <functional>

#include "cluster/marks_note.h"
#include "cluster/wanted_state.h"
#include "healing/coordinator.h"
#include "healing/journal/store.h"
#include "healing/system.h"

namespace ibmedic {

// The one writer of this node's marks in the scheduler, for `serve`, `report` and `heal` alike.
// Under the node's lock it reads the marks, works out the wanted ones, and writes the difference.
// So a call that is missed or cut short is made up for by the next.
class Reconciler : public Coordinator {
 public:
  struct Parts {
    ClusterSettings settings;
    bool repairs_are_on = false;
    SchedulerClient& client;
    MarksStore& marks;
    const HealingStore& healing;
    System& system;
    std::function<Incidents()> incidents;
    std::function<Moment()> now;
  };
  explicit Reconciler(Parts parts) : parts_(std::move(parts)) {}

  // Reconciles the marks, and shows the node's condition. Cause::denied means that
  // cluster.max_excluded has refused a mark.
  Outcome report();

  Answer look(Work work) override;
  Answer drain(Work work) override;
  Answer begin(Work work, Duration length, bool counts_as_repair) override;
  GateReadings confirm() override;
  Outcome settle() override;
  Duration drain_timeout() const override { return parts_.settings.drain_timeout; }

 private:
  struct Request {
    bool takes_slot = false;
    std::optional<Duration> attempt_length;
    bool may_add_fault = false;
  };

  WantedMarks wanted(const NodeRecord& seen, const Request& request) const;
  Outcome reconcile(const Request& request);
  Outcome write(const NodeRecord& seen, const WantedMarks& marks);
  // Each of these adds its gates to the answer, and returns true if they are open.
  bool read_pause(Answer& answer);
  bool read_limits(Work work, Answer& answer);
  bool read_jobs(Answer& answer);
  bool write_slot(const NodeRecord& seen, const WantedMarks& marks, bool is_for_step,
                  Answer& answer);

  Parts parts_;
};

}  // namespace ibmedic
