// Drives the policy and the journal with random events, and checks them against a model that keeps
// its own counts and knows the true time.
#include <set>

#include "healing/policy/policy.h"
#include "host/process/self.h"
#include "support/test.h"

namespace ibmedic {
namespace {

const Strings faults{"driver_drift", "module_missing"};

class World {
 public:
  World(Dice& dice, std::map<std::string, int>& seen) : dice_(dice), seen_(seen) {
    settings_.max_attempts = 1 + static_cast<int>(dice.below(3));
    settings_.standalone = !dice.one_in(10);
    settings_.rearm_after = 24h;
    static const Window night = *Window::parse("20:00-08:00");
    if (dice.one_in(4)) settings_.maintenance_windows = {night};
  }

  // Takes one random step. Returns the rule that was broken, or an empty text.
  std::string step() {
    switch (dice_.below(16)) {
      case 0:
      case 1: present_.insert(faults[dice_.below(2)]); break;
      case 2: present_.erase(faults[dice_.below(2)]); break;
      case 3: paused_ = dice_.one_in(3); break;
      case 4: now_.time.wall += std::chrono::hours(dice_.below(2000)) - 1000h; break;
      case 5: reboot(); break;
      case 6: restart(); break;
      case 7: node_.lacks_card = dice_.one_in(4); break;
      case 8:
      case 9: pass_time(dice_.one_in(6) ? 30h : std::chrono::minutes(dice_.below(120))); break;
      case 10:
      case 11: end_hook(); break;
      default: return pass();
    }
    return {};
  }

 private:
  struct Books {
    int attempts = 0;
    int failures = 0;
    std::optional<Duration> ended;
    std::optional<Duration> healthy_since;
  };

  void pass_time(Duration time) {
    now_.time = now_.time + time;
    true_time_ += time;
  }

  void reboot() {
    pass_time(3min);
    now_.time.steady = 1min;
    now_.boot_id += "+";
    hook_runs_ = needs_reboot_ = false;
    restart();
  }

  // A restart keeps only what is on disk. The journal goes through its text form at just one
  // restart in 50, since parsing it each time would be most of the test's work.
  void restart() {
    pass_lives_ = false;
    if (dice_.one_in(50)) journal_ = *parse_journal(to_text(journal_));
  }

  void end(Ending ending) {
    Books& books = books_[journal_.entries.back().remedy];
    journal_.end_attempt(ending, "", now_);
    books.ended = true_time_;
    if (ending == Ending::healed) books.failures = 0;
    if (ending == Ending::healed) books.healthy_since = true_time_;
    books.failures += ending == Ending::failed || ending == Ending::interrupted ? 1 : 0;
    needs_reboot_ |= ending == Ending::reboot_required;
  }

  void end_hook() {
    if (!std::exchange(hook_runs_, false) || !pass_lives_) return;
    constexpr Ending endings[] = {Ending::healed, Ending::failed, Ending::failed, Ending::deferred,
                                  Ending::reboot_required};
    const Ending ending = endings[dice_.below(5)];
    if (ending == Ending::healed) present_.erase(journal_.entries.back().findings[0].check);
    end(ending);
  }

  void keep_up() {
    if (journal_.unfinished() != nullptr) end(Ending::interrupted);
    if (journal_.needs_reboot && !journal_.awaits_reboot(now_)) {
      journal_.reopen_after_reboot(now_);
      end(present_.empty() ? Ending::healed : Ending::failed);
    }
    Assessment assessment;
    for (const std::string& fault : present_) assessment.checks.push_back({fault, Status::warning});
    journal_.remedies = follow_healthy_spells(settings_, journal_.remedies, assessment, now_);
    for (const Remedy& remedy : settings_.remedies) {
      Books& books = books_[remedy.name];
      if (present_.contains(remedy.checks[0])) books.healthy_since.reset();
      if (!present_.contains(remedy.checks[0]) && !books.healthy_since)
        books.healthy_since = true_time_;
      const bool has_earned_it = books.healthy_since && true_time_ - *books.healthy_since >= 24h;
      if (has_earned_it && books.attempts > 0 && journal_.record_of(remedy.name).attempts == 0) {
        books = {};
        ++seen_["rearmed"];
      }
    }
  }

  std::string broken_rule(const Remedy& remedy) {
    const auto hour =
        std::chrono::floor<std::chrono::hours>(now_.time.wall.time_since_epoch()) % 24h;
    if (hook_runs_) return "twice at once";
    if (!present_.contains(remedy.checks[0])) return "without a finding";
    if (books_[remedy.name].attempts >= settings_.max_attempts) return "past the limit";
    if (paused_) return "while paused";
    if (needs_reboot_) return "before the reboot";
    if (now_.time.steady < 10min) return "in the boot grace";
    if (!settings_.maintenance_windows.empty() && hour >= 8h && hour < 20h)
      return "outside the window";
    if (remedy.disruptive && (!settings_.standalone || node_.lacks_card))
      return "on a node that it does not suit";
    if (remedy.name == "reinstall" && books_["reload"].attempts < settings_.max_attempts)
      return "out of turn";
    for (const Remedy& other : settings_.remedies) {
      const Books& books = books_[other.name];
      if (other.checks == remedy.checks && books.ended &&
          true_time_ - *books.ended < 30min * (1 << std::max(0, books.failures - 1)))
        return "in the cooldown";
    }
    return {};
  }

  std::string pass() {
    if (!hook_runs_) keep_up();
    std::vector<Finding> findings;
    for (const std::string& fault : faults)
      findings.push_back({fault, present_.contains(fault) ? Severity::warning : Severity::info});
    for (const Plan& plan :
         plan_repairs(settings_, journal_, findings, {now_, paused_, now_.time.steady, node_})) {
      for (const Block& block : plan.blocks) ++seen_[std::string(name_of(block.reason))];
      if (!plan.blocks.empty()) continue;
      if (std::string rule = broken_rule(plan.remedy); !rule.empty()) return rule;
      journal_.add({.remedy = plan.remedy.name, .started = now_, .findings = plan.findings});
      journal_.count_attempt();
      ++books_[plan.remedy.name].attempts;
      hook_runs_ = pass_lives_ = true;
      ++seen_[plan.remedy.name];
      break;
    }
    return {};
  }

  Dice& dice_;
  std::map<std::string, int>& seen_;
  HealingSettings settings_{
      .mode = HealingMode::enforce,
      .remedies = {{.name = "reload", .checks = {faults[0]}},
                   {.name = "reinstall", .checks = {faults[0]}},
                   {.name = "load", .checks = {faults[1]}, .disruptive = false}}};
  Journal journal_;
  Moment now_{{WallTime(1'800'000'000s), 1h}, "boot"};
  NodeFacts node_;
  bool paused_ = false;

  Duration true_time_{};
  std::set<std::string> present_{faults[0]};
  std::map<std::string, Books> books_;
  bool hook_runs_ = false;
  bool pass_lives_ = false;
  bool needs_reboot_ = false;
};

}  // namespace

TEST_CASE("In random histories no remedy starts through a closed gate") {
  Dice dice(5);
  std::map<std::string, int> seen;
  const int histories = environment_variable("IBMEDIC_ENDURANCE").is("full") ? 100'000 : 4'000;
  for (int history = 0; history < histories; ++history) {
    World world(dice, seen);
    for (int event = history % 20 == 0 ? 200 : 20; event > 0; --event) {
      if (const std::string rule = world.step(); !rule.empty())
        FAIL("history " << history << " starts one " << rule);
    }
  }
  // A policy that starts nothing would break no rule either, so each remedy and gate must have been
  // seen at work.
  for (const char* name :
       {"reload", "reinstall", "load", "rearmed", "running", "max_attempts", "cooldown", "paused",
        "window", "boot_grace", "reboot_required", "no_coordinator", "cannot_help"}) {
    INFO(name);
    CHECK(seen[name] > histories / 200);
  }
}

}  // namespace ibmedic
