#include "collectors/fabric/survey.h"

namespace ibmedic {
namespace {

using Target = MadQuery::Target;

class Surveying {
 public:
  Surveying(const SurveyTask& task, SurveyMemory& memory, FabricView& view)
      : task_(task),
        memory_(memory),
        view_(view),
        survey_(view.survey),
        // Each query that an M_Key refuses sends the manager a trap, so a port whose last survey
        // went unanswered tries only once.
        tries_(view.survey.obstacle == Obstacle::no_answer ? 1 : task.settings.tries) {}

  void run() {
    survey_ = {};
    const auto own = get({Target::own_port, attribute::port_info, task_.number});
    if (!own) return explain_own_failure(own.error());
    const PortStatus& status = survey_.own.emplace(parse_port_info(*own, *own));
    if (static_cast<PhysicalState>(status.physical_state) != PhysicalState::link_up)
      return give_up(Obstacle::link_down, "the link is down");

    ask_with_backoff(memory_.neighbour_backoff, "subnet management agent", "under an M_Key",
                     [&] { return ask_neighbour(); });
    if (!is_active() || status.manager_lid == 0)
      return give_up(Obstacle::not_active, "no subnet manager has activated the port");
    ask_manager(status.manager_lid);
  }

 private:
  bool is_active() const { return survey_.own->state >= static_cast<int>(PortState::active); }

  void give_up(Obstacle obstacle, std::string reason) {
    survey_.obstacle = obstacle;
    survey_.reason = std::move(reason);
  }

  void explain_own_failure(const Error& error) {
    const bool is_rejected = error == mad_rejected();
    if (task_.is_virtual && (is_rejected || error.cause == Cause::absent)) {
      give_up(Obstacle::no_qp0, "the port has no QP0, as is usual for a virtual function");
    } else if (error.cause == Cause::absent) {
      give_up(Obstacle::no_qp0, error.message);
    } else if (is_rejected) {
      explain_rejection();
    } else if (error == mad_busy()) {
      give_up(Obstacle::busy, "the port itself answers that it is busy");
    } else if (error.cause == Cause::failed) {
      give_up(Obstacle::local_error, "the port itself cannot be asked (" + error.message + ")");
    } else {
      give_up(Obstacle::no_answer,
              "the port itself does not answer, as under an M_Key (" + error.message + ")");
    }
  }

  // A performance query to the port's own LID tells the causes of EINVAL apart. The kernel checks
  // only that query's address before it sends it, and only working firmware answers it.
  void explain_rejection() {
    if (task_.lid == 0)
      return give_up(Obstacle::no_qp0, "the driver rejects subnet queries (Invalid argument)");
    const auto answer = get({Target::counters_at_lid, attribute::class_port_info, task_.number,
                             task_.lid, task_.pkey_index});
    if (answer) {
      give_up(Obstacle::no_qp0, "the card works, but lets this function send no subnet queries");
    } else if (answer.error() == mad_rejected()) {
      give_up(Obstacle::needs_grh,
              "the port demands a global route header, which subnet queries cannot carry");
    } else {
      give_up(Obstacle::local_error,
              "the card fails a subnet query to itself (Invalid argument) and does not answer a "
              "performance query, so its firmware may be at fault");
    }
  }

  // An agent that does not answer would otherwise cost every survey all of its tries.
  void ask_with_backoff(SurveyMemory::Backoff& backoff, const std::string& agent,
                        const std::string& usual_cause, const std::function<Outcome()>& ask) {
    if (backoff.surveys > 0) {
      --backoff.surveys;
    } else if (const Outcome asked = ask()) {
      backoff = {};
      return;
    } else {
      const Error& error = asked.error();
      backoff = {error == mad_busy() ? 0 : FabricSettings::back_off,
                 error.cause == Cause::timed_out
                     ? "its " + agent + " does not answer, as " + usual_cause
                     : "its " + agent + " cannot be asked (" + error.message + ")"};
    }
    survey_.peer_reason = backoff.reason;
  }

  Result<std::string> get(const MadQuery& query) {
    for (int tried = 1;; ++tried) {
      auto answer = task_.port.get(query, task_.settings.timeout);
      if (answer || answer.error().cause != Cause::timed_out || tried >= tries_) return answer;
    }
  }

  Outcome ask_neighbour() {
    const auto identity = get({Target::neighbour, attribute::node_info});
    if (!identity) return identity.error();
    const NodeInfo node = parse_node_info(*identity);
    Peer peer{.guid = node.guid, .port = node.arrival_port, .plane = task_.plane};
    const std::optional<Peer> last = view_.peer ? view_.peer : view_.former_peer;
    view_.former_peer.reset();
    if (last && last->is_same_port(peer)) {
      peer.name = last->name;
    } else {
      view_.peer_changes += last && last->plane == peer.plane ? 1 : 0;
      memory_ = {};
    }
    if (const auto name = get({Target::neighbour, attribute::node_description}))
      peer.name = parse_node_description(*name);
    view_.peer = peer;

    const auto port = get({Target::neighbour, attribute::port_info, peer.port});
    const auto base =
        port && node.is_switch ? get({Target::neighbour, attribute::port_info, 0}) : port;
    if (!base) return base.error();
    const PortStatus far = parse_port_info(*port, *base);
    survey_.peer_link = far.link;
    if (!is_active() || far.lid == 0) return done;
    survey_.peer_address = {far.lid, node.is_switch, node.is_nvidia};
    ask_with_backoff(memory_.peer_agent_backoff, "performance agent",
                     "when both ends are limited members of the default partition",
                     [&] { return ask_peer_counters(far.lid, peer.port); });
    return done;
  }

  Outcome ask_peer_counters(unsigned lid, unsigned port) {
    const auto ask = [&](unsigned wanted) {
      return get({Target::counters_at_lid, wanted, port, lid, task_.pkey_index});
    };
    if (!memory_.peer_agent) {
      const auto abilities = ask(attribute::class_port_info);
      if (!abilities) return abilities.error();
      memory_.peer_agent = parse_class_port_info(*abilities);
    }
    auto counters = read_agent_counters(ask, *memory_.peer_agent, true);
    if (!counters) return counters.error();
    survey_.peer_counters = std::move(*counters);
    return done;
  }

  void ask_manager(unsigned lid) {
    if (std::exchange(memory_.manager_lid, lid) != lid || memory_.subnet.empty()) {
      // The firmware of the manager's port answers NodeInfo, so this puts no load on the manager.
      const auto node =
          get({.target = Target::node_at_lid, .attribute = attribute::node_info, .lid = lid});
      memory_.subnet = node ? parse_node_info(*node).port_guid : "";
    }
    const auto question = [&]() -> SmInfoCache::Answer {
      const auto info =
          get({.target = Target::node_at_lid, .attribute = attribute::sm_info, .lid = lid});
      if (info) return {parse_sm_info(*info), true};
      if (info.error() == mad_busy()) return {.conclusive = true, .busy = true};
      // A refusal means that no manager runs behind that port. Silence proves the same only if the
      // neighbour answers, which shows that our own link carries queries.
      const Cause cause = info.error().cause;
      return {.conclusive =
                  cause == Cause::invalid ||
                  (cause == Cause::timed_out && get({Target::neighbour, attribute::node_info}))};
    };
    const auto answer =
        memory_.subnet.empty()
            ? question()
            : task_.sm_info.ask(memory_.subnet, task_.settings.timeout * (2 * tries_ + 1),
                                question);
    if (!answer.conclusive) {
      return give_up(Obstacle::no_answer,
                     "neither the far end nor the manager answers, as under an M_Key");
    }
    if (answer.busy) return give_up(Obstacle::busy, "the manager answers that it is busy");
    survey_.obstacle = Obstacle::none;
    survey_.manager = answer.manager;
    if (survey_.manager_up() != true) return;
    const std::string before = std::exchange(view_.master_guid, answer.manager->guid);
    view_.master_changes += !before.empty() && before != view_.master_guid ? 1 : 0;
  }

  const SurveyTask& task_;
  SurveyMemory& memory_;
  FabricView& view_;
  Survey& survey_;
  const int tries_;
};

}  // namespace

SmInfoCache::Answer SmInfoCache::ask(const std::string& subnet, Duration patience,
                                     const std::function<Answer()>& question) {
  std::unique_lock lock(mutex_);
  const auto [entry, is_first] = answers_.try_emplace(subnet);
  std::optional<Answer>& shared = entry->second;
  if (!is_first && answered_.wait_for(lock, patience, [&] { return shared.has_value(); }) &&
      shared->conclusive)
    return *shared;
  lock.unlock();
  Answer answer = question();
  lock.lock();
  shared = answer;
  answered_.notify_all();
  return answer;
}

void survey_port(const SurveyTask& task, SurveyMemory& memory, FabricView& view) {
  Surveying(task, memory, view).run();
}

}  // namespace ibmedic
