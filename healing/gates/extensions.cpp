#include "healing/gates/extensions.h"

#include <fmt/core.h>

#include "healing/gates/proof.h"
#include "health/checks/list.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

// A handler at work refreshes its status every two minutes, and some handlers never write one. So
// an extension that is not about InfiniBand closes the gate only until it has been silent this
// long.
constexpr Duration extension_patience = 1h;

// Whether it is at work or may be, and is not what the remedy is to mend.
bool may_be_at_work(const Extension& extension, const Plan& plan) {
  const auto is_treated = [&](const Finding& finding) {
    return finding.check == name_of(CheckId::extension_stuck) && finding.subject == extension.type;
  };
  return (extension.status == ExtensionStatus::transitioning ||
          extension.status == ExtensionStatus::unknown) &&
         std::none_of(plan.findings.begin(), plan.findings.end(), is_treated);
}

Result<GateAnswer> closed_by_extension(const Extension& extension) {
  if (extension.status == ExtensionStatus::unknown) return invalid(extension.unknown_because);
  return GateAnswer::closed(fmt::format("the extension {} is at work", extension.type));
}

// Azure's agent starts a handler in the handler's own directory.
bool handler_may_run(GateLook& look, const Extension& extension) {
  Host& host = look.view.host;
  if (windows::runs_on(host) || !look.processes()) return true;
  const std::string folder = fmt::format("/{}/", base_name(extension.directory));
  return std::any_of(look.processes()->begin(), look.processes()->end(),
                     [&](const NodeProcess& process) {
                       const auto place = host.read_link("/proc/" + process.id + "/cwd");
                       return place.failed() || (place && has_text(*place + "/", folder));
                     });
}

// A file's age is by the wall clock, which may have stepped. So it counts only for a status that is
// old at first sight and has no handler behind it. All other time is taken from the steady clock.
SeenStatus follow_status(GateLook& look, const Extension& extension, const Moment& now) {
  const WallTime written = *extension.updated_at;
  const auto& known = look.view.memory.extensions;
  if (const auto found = known.find(extension.type); found != known.end())
    return found->second.written == written ? found->second : SeenStatus{written, now};
  const Duration age = now.time.wall - written;
  return {written, now, age > extension_patience && !handler_may_run(look, extension) ? age : 0ms};
}

}  // namespace

Result<GateAnswer> extension_gate(GateLook& look) {
  const GateView& view = look.view;
  // Both are absent only if the operator has switched the collector off.
  const auto drivers = empty_if_absent(view.snapshot.extensions);
  if (!drivers) return drivers.error();
  const auto reading = view.read_every_extension();
  const auto every_one = empty_if_absent(reading);
  if (!every_one) return every_one.error();

  const auto& boot = view.snapshot.system.boot_id;
  const Moment now{view.host.now(), boot ? *boot : ""};
  const Extension* at_work = nullptr;
  std::map<std::string, SeenStatus> seen;
  for (const Extension& extension : *every_one) {
    if (!may_be_at_work(extension, view.plan)) continue;
    // Without a time it has never been given anything to do, unless its files could not be listed.
    bool is_silent = extension.status != ExtensionStatus::unknown;
    if (extension.updated_at) {
      const SeenStatus& status = seen[extension.type] = follow_status(look, extension, now);
      is_silent = status.age + elapsed(status.first_seen, now) > extension_patience;
    }
    if (!is_silent && at_work == nullptr) at_work = &extension;
  }
  view.memory.extensions = std::move(seen);

  for (const Extension& extension : *drivers) {
    if (may_be_at_work(extension, view.plan)) return closed_by_extension(extension);
  }
  if (at_work != nullptr) return closed_by_extension(*at_work);
  if (!reading) return GateAnswer::open("the extension collector is switched off");
  return GateAnswer::open(
      fmt::format("no extension is at work (installed: {})", every_one->size()));
}

}  // namespace ibmedic
