#include "host/linux/process_family.h"

#include <algorithm>
#include <map>

namespace ibmedic {

Result<ProcessState> ProcessFamily::leader_state() const {
  auto state = state_of(leader_.id);
  if (state && state->start_ticks != leader_.start_ticks) return invalid("its id has been reused");
  return state;
}

std::optional<int> ProcessFamily::supervisor() const {
  const auto leader = leader_state();
  if (!leader || leader->session != leader->parent) return std::nullopt;
  const auto parent = state_of(leader->parent);
  if (!parent || parent->name != supervisor_name) return std::nullopt;
  return parent->id;
}

std::vector<ProcessState> ProcessFamily::members() {
  const auto leader = leader_state();
  const std::optional<int> adopter = supervisor();
  const std::vector<int> in_cgroup = cgroup_.members();
  // A supervised command leads no session. Once it has been reaped, what is left of its group are
  // daemons that it was allowed to leave behind.
  const auto is_in_group = [&](const ProcessState& process) {
    return process.group == leader_.id &&
           (leader || (leader.absent() && process.session == leader_.id));
  };
  std::vector<ProcessState> found;
  std::multimap<int, ProcessState> others_by_parent;
  for (ProcessState& process : process_table()) {
    if (is_in_group(process) || process.parent == adopter ||
        std::ranges::count(in_cgroup, process.id) > 0 ||
        seen_.contains({process.id, process.start_ticks})) {
      found.push_back(std::move(process));
    } else {
      others_by_parent.emplace(process.parent, std::move(process));
    }
  }
  for (std::size_t index = 0; index < found.size(); ++index) {
    seen_.emplace(found[index].id, found[index].start_ticks);
    while (auto child = others_by_parent.extract(found[index].id))
      found.push_back(std::move(child.mapped()));
  }
  return found;
}

bool ProcessFamily::is_alive() {
  if (const auto leader = leader_state(); leader && !leader->is_dead) return true;
  return supervisor() || !std::ranges::all_of(members(), &ProcessState::is_dead);
}

void ProcessFamily::send(std::initializer_list<int> signals) {
  // The leader's group is signalled as one, so that no fork in it is missed.
  std::set<int> targets;
  for (const ProcessState& member : members())
    targets.insert(member.group == leader_.id ? -leader_.id : member.id);
  for (const int number : signals) {
    for (const int target : targets) ::kill(target, number);
  }
}

void ProcessFamily::ask_to_stop() { send({SIGTERM, SIGCONT}); }

void ProcessFamily::kill() {
  cgroup_.kill_members();
  send({SIGKILL});
}

bool is_group_alive(const ProcessMark& leader) {
  return leader.id > 1 && ProcessFamily(leader).is_alive();
}

bool end_group(const ProcessMark& leader, Duration grace) {
  if (leader.id <= 1) return true;
  ProcessFamily family(leader);
  // A supervisor does the asking itself. It must not take the leader's end for one in time.
  if (const auto supervisor = family.supervisor()) {
    ::kill(*supervisor, time_is_up);
    ::kill(*supervisor, SIGCONT);
  } else {
    family.ask_to_stop();
  }
  const auto all_gone = [&] { return !family.is_alive(); };
  const auto all_killed = [&] {
    family.kill();
    return all_gone();
  };
  if (!wait_until(grace, all_gone) && !wait_until(kill_patience, all_killed)) return false;
  family.remove_cgroup();
  return true;
}

}  // namespace ibmedic
