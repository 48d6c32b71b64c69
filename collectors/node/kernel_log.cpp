#include "collectors/node/kernel_log.h"

#include "collectors/list.h"
#include "collectors/node/kept_lines.h"
#include "host/kernel.h"

namespace ibmedic {
namespace {

// The list needs a limit because virtual functions come and go, each with an address of its own.
constexpr std::size_t event_limit = 1024;
constexpr std::size_t refusal_limit = 64;
constexpr std::size_t log_line_limit = 256;
// One timeout gives several lines, and so do all the commands that were waiting behind it.
constexpr Duration one_occurrence = 30s;
constexpr Duration quiet_time = 1h;

// "mlx5_core 0000:3b:00.0: poll_health:825:(pid 0): Fatal error 1 detected", or in older kernels
// "mlx5_core: probe of 0000:3b:00.0 failed with error -110"
std::optional<KernelEvent> match_card_line(std::string_view text) {
  if (!text.starts_with("mlx5_core") && !text.starts_with("mlx4_core")) return std::nullopt;
  std::string_view address = text.substr(std::string_view("mlx5_core").size());
  if (constexpr std::string_view probe = ": probe of "; address.starts_with(probe)) {
    address.remove_prefix(probe.size());
    address = address.substr(0, address.find(' '));
  } else if (address.starts_with(' ')) {
    address = address.substr(1, address.find(": ") - 1);
  }
  if (!is_pci_address(address)) return std::nullopt;
  for (const KernelRule& rule : kernel_rules()) {
    if (has_text(text, rule.text)) return KernelEvent{std::string(address), &rule};
  }
  return std::nullopt;
}

// The text between `before`, with which the line starts, and `after`.
std::string_view name_between(std::string_view text, std::string_view before,
                              std::string_view after) {
  if (!text.starts_with(before)) return {};
  text.remove_prefix(before.size());
  const auto end = text.find(after);
  const std::string_view name = text.substr(0, end);
  return end == std::string_view::npos || has_text(name, " ") ? std::string_view() : name;
}

// The lines are those of kernel/module/ and security/lockdown/.
std::optional<ModuleRefusal> match_loader_line(std::string_view text) {
  using enum ModuleRefusal::Reason;
  struct Form {
    std::string_view before;
    std::string_view after;
    ModuleRefusal::Reason reason;
  };
  static constexpr Form forms[] = {
      {"", ": disagrees about version of symbol module_layout", version},
      {"", ": version magic '", version},
      {"module ", ": .gnu.linkonce.this_module section size must match", version},
      {"failed to validate module [", "] BTF", version},
      {"", ": disagrees about version of symbol ", symbols},
      {"", ": Unknown symbol ", symbols},
      {"", ": exports duplicate symbol ", symbols},
      {"", ": loading of unsigned module is rejected", signature},
      {"", ": loading of module with ", signature},
      {"Module ", " is blacklisted", blacklist},
  };
  for (const Form& form : forms) {
    if (const std::string_view name = name_between(text, form.before, form.after); !name.empty())
      return ModuleRefusal{printable(name), form.reason};
  }
  if ((text.starts_with("Loading of ") && text.ends_with(" is rejected")) ||
      (text.starts_with("Lockdown: ") && has_text(text, "unsigned module")))
    return ModuleRefusal{"", signature};
  return std::nullopt;
}

void for_each_log_line(std::string_view lines,
                       const std::function<void(Duration stamp, std::string_view text)>& visit) {
  constexpr std::uint64_t latest_stamp = std::uint64_t{1} << 48;
  for (const std::string_view line : split(lines, '\n')) {
    if (const auto stamp = parse_decimal(line.substr(0, line.find(' '))))
      visit(Duration(std::min(*stamp, latest_stamp)), line.substr(line.find(' ') + 1));
  }
}

class KernelLogReader : public Reader {
 public:
  explicit KernelLogReader(std::shared_ptr<Host> host) : Reader(std::move(host), "/dev/kmsg") {}

  Parts read(const Round& round) override {
    if (!events_ && !retry_.due(round, 5min)) return {};
    const auto lines =
        files().noted(files().host().ask_kernel("kernel log", [&] { return read_new(round); }));
    if (!lines) {
      if (lines.absent() && files().host().is_live())
        files().remark("the kernel's log cannot be read: " + lines.error().message);
      events_ = lines.error();
      refusals_.clear();
      log_ = make_kernel_log();
      return {};
    }
    // A replayed capture gives the same lines at every read, so they are counted only once.
    if (events_ && !files().host().is_live()) return {};
    const auto now = events_ ? std::optional(round.now.steady) : std::nullopt;
    if (!events_) events_ = KernelEvents();
    add_kernel_lines(*lines, now, *events_);
    add_module_refusals(*lines, refusals_);
    if (kept_ && !lines->empty()) kept_->keep(*events_, refusals_);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.kernel_events = events_;
    snapshot.module_refusals = refusals_;
    return !events_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.kernel_events = error;
  }

 private:
  // The kept lines are part of the answer, so that a capture holds them.
  Result<std::string> read_new(const Round& round) {
    auto lines = log_->read_new(
        [](std::string_view text) { return match_card_line(text) || match_loader_line(text); });
    if (!lines || events_) return lines;
    kept_.emplace(round.settings->state_directory,
                  files().label("/proc/sys/kernel/random/boot_id").or_empty());
    return kept_->restore(*lines);
  }

  std::unique_ptr<KernelLog> log_ = make_kernel_log();
  std::optional<KeptLines> kept_;
  Reading<KernelEvents> events_;
  ModuleRefusals refusals_;
  Refresh retry_;
};

}  // namespace

void add_kernel_lines(std::string_view lines, std::optional<Duration> now, KernelEvents& events) {
  for_each_log_line(lines, [&](Duration stamp, std::string_view text) {
    auto event = match_card_line(text);
    if (!event) return;
    event->count = 1;
    event->stamp = stamp;
    event->latest = now.value_or(stamp);
    event->line = printable(text, log_line_limit);
    const auto earlier = std::find_if(events.begin(), events.end(), [&](const KernelEvent& other) {
      return other.pci_address == event->pci_address && other.rule->event == event->rule->event;
    });
    if (earlier != events.end()) {
      event->count += earlier->count;
      if (const Duration gap = stamp - earlier->stamp; gap < quiet_time)
        event->times_in_a_row = earlier->times_in_a_row + (gap >= one_occurrence ? 1 : 0);
      events.erase(earlier);
    }
    if (events.size() == event_limit) events.erase(events.begin());
    events.push_back(std::move(*event));
  });
}

void add_module_refusals(std::string_view lines, ModuleRefusals& refusals) {
  for_each_log_line(lines, [&](Duration stamp, std::string_view text) {
    auto refusal = match_loader_line(text);
    if (!refusal) return;
    refusal->stamp = stamp;
    refusal->line = printable(text, log_line_limit);
    std::erase_if(refusals,
                  [&](const ModuleRefusal& other) { return other.module == refusal->module; });
    if (refusals.size() == refusal_limit) refusals.erase(refusals.begin());
    refusals.push_back(std::move(*refusal));
  });
}

std::shared_ptr<Reader> make_kernel_log_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<KernelLogReader>(host);
}

}  // namespace ibmedic
