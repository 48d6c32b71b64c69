// Azure's driver extensions.
#include <fmt/core.h>

#include "health/check.h"

namespace ibmedic {
namespace {

bool is_expected(const Node& node, const Extension& extension) {
  const std::string wanted = to_lower(node.expect.extension);
  return wanted == to_lower(extension.type) ||
         wanted == to_lower(extension.publisher + "." + extension.type);
}

std::string log_advice(const Extension& extension) {
  if (extension.type == linux_extension) return "Read /var/log/azure/ib-vmext-status.";
  if (extension.type == windows_extension)
    return fmt::format(R"(Its logs are in C:\WindowsAzure\Logs\Plugins\{}.{}\{}.)",
                       extension.publisher, extension.type, extension.version);
  return fmt::format("Read the logs of {}.{} under the agent's log folder.", extension.publisher,
                     extension.type);
}

const Mark* first_seen(const Node& node, const Extension& extension) {
  const auto mark = node.history.marks.find(mark_of(extension));
  return mark == node.history.marks.end() ? nullptr : &mark->second;
}

Reading<Duration> age_of_status(const Node& node, const Extension& extension) {
  return extension.updated_at.then(
      [&](WallTime written) { return Result(node.snapshot.taken_at.wall - written); });
}

std::string advice_for(const Extension& extension, const ExtensionCode* known) {
  if (known == nullptr) return log_advice(extension);
  return std::string(known->advice) +
         (extension.type == windows_extension ? " " + log_advice(extension) : "");
}

// It is not documented which status comes with the reboot code, so every status but "transitioning"
// is accepted.
bool awaits_reboot(const Node& node, const Extension& extension) {
  if (!extension.code.is(reboot_needed_code) || extension.status == ExtensionStatus::transitioning)
    return false;
  const Mark* mark = first_seen(node, extension);
  const auto age = age_of_status(node, extension);
  const auto& uptime = node.snapshot.system.uptime;
  return (mark == nullptr || !mark->before_this_boot) && !(age && uptime && *age > *uptime);
}

}  // namespace

void judge_extension_failed(const Node& node, Verdict& verdict) {
  const auto& extensions = node.snapshot.extensions;
  if (extensions.failed())
    return verdict.unknown(why_missing(extensions.error(), "the extensions"));
  for (const Extension& extension : extensions.or_empty()) {
    verdict.applies();
    if (extension.status == ExtensionStatus::unknown) {
      const std::string reason = fmt::format("the status of {} cannot be read: {}", extension.type,
                                             extension.unknown_because);
      is_expected(node, extension) ? verdict.blind(reason) : verdict.unknown(reason);
      continue;
    }
    if (extension.status != ExtensionStatus::success && awaits_reboot(node, extension)) continue;
    const bool failed = extension.status == ExtensionStatus::error;
    std::string observed;
    const ExtensionCode* known = failed ? documented_code(extension) : nullptr;
    if (failed || extension.status == ExtensionStatus::warning) {
      observed = name_of(extension.status);
      if (extension.code) observed += fmt::format(" with the code {}", *extension.code);
      if (known != nullptr) observed += fmt::format(" ({})", known->meaning);
    } else if (extension.failed_upgrade) {
      observed = "a failed upgrade to " + *extension.failed_upgrade;
    } else {
      continue;
    }
    verdict.report({.subject = extension.type,
                    .observed = observed,
                    .expected = "success (the extension is installed)",
                    .message = fmt::format("The extension {} {} reports {}.", extension.type,
                                           extension.version, observed),
                    .advice = advice_for(extension, known),
                    .at_most = failed ? Severity::critical : Severity::info});
  }
}

void judge_extension_stuck(const Node& node, Verdict& verdict) {
  const Duration limit = node.limits.extension_stuck_after;
  for (const Extension& extension : node.snapshot.extensions.or_empty()) {
    if (extension.status == ExtensionStatus::unknown) continue;
    verdict.applies();
    if (extension.status != ExtensionStatus::transitioning) continue;
    // A handler that hangs in a loop keeps rewriting its status file, so the time since the status
    // was first seen counts too.
    Duration age = age_of_status(node, extension).value_or(0ms);
    if (const Mark* mark = first_seen(node, extension))
      age = std::max(age, node.now - mark->steady);
    if (age < limit) continue;
    verdict.report({.subject = extension.type,
                    .observed = "transitioning for " + format_roughly(age),
                    .expected = fmt::format("an end within {} (checks.extension_stuck.after)",
                                            format_duration(limit)),
                    .message = fmt::format("The extension {} has been at work for {}.",
                                           extension.type, format_roughly(age)),
                    .advice = log_advice(extension) +
                              " If nothing moves there, remove the extension and add it again.",
                    .comes_with_boot = true});
  }
}

void judge_extension_missing(const Node& node, Verdict& verdict) {
  const std::string& wanted = node.expect.extension;
  const auto& extensions = node.snapshot.extensions;
  if (wanted.empty()) return;
  if (!extensions) return verdict.blind(why_missing(extensions.error(), "the extensions"));
  verdict.applies();
  if (std::any_of(extensions->begin(), extensions->end(),
                  [&](const Extension& extension) { return is_expected(node, extension); }))
    return;
  const auto& agent = node.snapshot.azure.or_empty().agent;
  verdict.report(
      {.subject = wanted,
       .observed = "not installed",
       .expected = "installed (expect.extension)",
       .message = fmt::format("The extension {} is not installed.", wanted),
       .advice =
           agent && !agent->extensions_enabled
               ? fmt::format("Set Extensions.Enabled=y in {}, and restart the agent.", agent->path)
               : fmt::format("Add it: `az vm extension set -g GROUP --vm-name VM --publisher "
                             "Microsoft.HpcCompute --name {}`.",
                             wanted),
       .comes_with_boot = true});
}

void judge_extension_deprecated(const Node& node, Verdict& verdict) {
  for (const Extension& extension : node.snapshot.extensions.or_empty()) {
    verdict.applies();
    if (to_lower(extension.type) != to_lower(deprecated_extension)) continue;
    verdict.report(
        {.subject = extension.type,
         .observed = "installed",
         .expected = "InfiniBandDriverLinux or InfiniBandDriverWindows (Microsoft's advice)",
         .message = "The extension HpcVmDrivers is deprecated, and gets no more updates.",
         .advice = "Replace it with the InfiniBandDriver extension."});
  }
}

void judge_reboot_required(const Node& node, Verdict& verdict) {
  const auto report = [&](const std::string& subject, const std::string& who) {
    verdict.report(
        {.subject = subject,
         .observed = who + " asked for a reboot",
         .expected = "a boot since then (the install is not in effect before)",
         .message = fmt::format("The node needs a reboot: {} asked for one.", who),
         .advice = node.found(CheckId::driver_next_boot)
                       ? "Mend driver_next_boot first. Then drain the node and reboot it."
                       : "Drain the node and reboot it."});
  };
  if (!node.devices.empty() || !node.snapshot.extensions.or_empty().empty()) verdict.applies();
  if (node.repair.repair_awaits_reboot) report("node", "a repair");
  for (const Extension& extension : node.snapshot.extensions.or_empty()) {
    if (awaits_reboot(node, extension)) report(extension.type, "the extension " + extension.type);
  }
}

}  // namespace ibmedic
