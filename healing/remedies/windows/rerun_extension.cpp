#include <fmt/core.h>

#include <thread>

#include "base/json.h"
#include "base/path.h"
#include "healing/remedies/hook_interface.h"
#include "healing/remedies/windows/hooks.h"
#include "host/own_files.h"
#include "host/platform.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

constexpr std::string_view force_update =
    "run `az vm extension set -g GROUP --vm-name VM --publisher Microsoft.HpcCompute --name "
    "InfiniBandDriverWindows --force-update`";

Result<Extension> extension_in(const Snapshot& snapshot) {
  for (const Extension& extension : snapshot.extensions.or_empty()) {
    if (extension.type == windows_extension && extension.sequence) return extension;
  }
  return invalid("InfiniBandDriverWindows is not installed, or has had no settings yet");
}

std::string code_text(const Extension& extension) {
  return extension.code ? std::to_string(*extension.code) : "none";
}

Result<Duration> quiet_time_in(const Strings& arguments) {
  constexpr std::string_view flag = "--quiet-for=";
  if (arguments.empty()) return Duration(2min);
  const auto seconds =
      arguments[0].starts_with(flag) ? parse_decimal(arguments[0].substr(flag.size())) : Error{};
  if (arguments.size() > 1 || seconds.value_or(~0U) > 86'400)
    return invalid("it takes only --quiet-for=SECONDS");
  return Duration(std::chrono::seconds(*seconds));
}

// The manifest's first word is a script of the handler's own, and the rest are its arguments.
Result<Command> enable_command(const Extension& extension, const std::string& folder) {
  const std::string manifest = folder + "/HandlerManifest.json";
  const auto json =
      check_trusted(manifest)
          .then([&](auto /*trusted*/) { return read_own_file(manifest, mebibyte); })
          .then([](const std::string& bytes) { return Json::parse(decode_text(bytes)); });
  if (!json) return json.error().within("the extension's manifest");
  const Json entry = json->items().empty() ? *json : json->items()[0];
  const std::string text = entry.member_in_any_case("handlerManifest")
                               .member_in_any_case("enableCommand")
                               .text()
                               .or_empty();
  const std::string_view line = trim(text);
  const std::string script = with_slashes(std::string(line.substr(0, line.find(' '))));
  if (script.empty()) return invalid("the extension's manifest has no enableCommand");
  if (has_text(script, "..") || has_text(script, ":"))
    return invalid("the enable command lies outside the extension's folder");
  const std::string program = absolute_path(folder + "/" + script);
  if (const Outcome trusted = check_trusted(program); !trusted) return trusted.error();

  Command command{.arguments = {program},
                  .environment = clean_environment(),
                  .timeout = 24h,  // the remedy's own timeout ends it
                  .unquoted_tail = std::string(trim(line.substr(script.size()))),
                  .directory = folder};
  command.environment.push_back(fmt::format("ConfigSequenceNumber={}", *extension.sequence));
  return command;
}

// The enable command only starts the work. Its result arrives later, in the status file.
Result<int> await_status(const HookContext& context, const Extension& before, Duration quiet_time) {
  for (const Duration start = system_now().steady;; std::this_thread::sleep_for(1s)) {
    const auto now = extension_in(context.observe());
    if (!now || now->status == ExtensionStatus::unknown ||
        now->status == ExtensionStatus::transitioning)
      continue;
    if (now->updated_at == before.updated_at) {
      if (system_now().steady - start < quiet_time) continue;
      return failure(fmt::format(
          "the extension did nothing, as it has seen this sequence number; {}", force_update));
    }
    if (now->code.is(reboot_needed_code)) return static_cast<int>(reboot_needed_code);
    if (now->status == ExtensionStatus::success) return 0;
    if (now->status == ExtensionStatus::error)
      return failure("the extension failed again, with the code " + code_text(*now));
  }
}

}  // namespace

Result<HookPlan> plan_rerun_extension(const HookContext& context) {
  const auto quiet_time = quiet_time_in(context.arguments);
  if (!quiet_time) return quiet_time.error();
  const auto extension = extension_in(context.observe());
  if (!extension) return extension.error();
  // Microsoft advises a retry only for the codes 240 and 840, which are timeouts.
  if (extension->status != ExtensionStatus::error ||
      (!extension->code.is(240) && !extension->code.is(840))) {
    return invalid(fmt::format(
        "the extension's code {} does not change with a retry; `ibmedic status` explains it",
        code_text(*extension)));
  }
  const auto command =
      enable_command(*extension, path_in_root(context.rootfs, extension->directory));
  if (!command) return command.error();

  return HookPlan{fmt::format("run {}, for the sequence number {}", command->arguments[0],
                              *extension->sequence),
                  [=]() -> Result<int> {
                    const Completion completion = run_command(*command);
                    print(completion.output);
                    if (completion.exit_code.is(reboot_needed_code)) return completion.exit_code;
                    if (!completion.exit_code.is(0))
                      return failure(fmt::format("the enable command {}; {}",
                                                 result_text(completion), force_update));
                    return await_status(context, *extension, *quiet_time);
                  }};
}

}  // namespace ibmedic
