#include "collectors/node/kernel_log.h"

#include "collectors/list.h"
#include "host/kernel.h"

namespace ibmedic {
namespace {

// The list needs a limit because virtual functions come and go, each with an address of its own.
constexpr std::size_t event_limit = 1024;

// "mlx5_core 0000:3b:00.0: poll_health:825:(pid 0): Fatal error 1 detected"
std::optional<KernelEvent> match(std::string_view text) {
  if (!text.starts_with("mlx5_core ") && !text.starts_with("mlx4_core ")) return std::nullopt;
  std::string_view address = text.substr(text.find(' ') + 1);
  address = address.substr(0, address.find(": "));
  if (!is_pci_address(address)) return std::nullopt;
  for (const KernelRule& rule : kernel_rules()) {
    if (has_text(text, rule.text)) return KernelEvent{std::string(address), &rule};
  }
  return std::nullopt;
}

class KernelLogReader : public Reader {
 public:
  explicit KernelLogReader(std::shared_ptr<Host> host) : Reader(std::move(host), "/dev/kmsg") {}

  Parts read(const Round& round) override {
    if (!events_ && !retry_.due(round, 5min)) return {};
    const auto lines = files().noted(files().host().ask_kernel("kernel log", [&] {
      return log_->read_new([](std::string_view text) { return match(text).has_value(); });
    }));
    if (!lines) {
      events_ = lines.error();
      log_ = make_kernel_log();
      return {};
    }
    // A replayed capture gives the same lines at every read, so they are counted only once.
    if (events_ && !files().host().is_live()) return {};
    const auto now = events_ ? std::optional(round.now.steady) : std::nullopt;
    if (!events_) events_ = KernelEvents();
    add_kernel_lines(*lines, now, *events_);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.kernel_events = events_;
    return !events_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.kernel_events = error;
  }

 private:
  std::unique_ptr<KernelLog> log_ = make_kernel_log();
  Reading<KernelEvents> events_;
  Refresh retry_;
};

}  // namespace

void add_kernel_lines(std::string_view lines, std::optional<Duration> now, KernelEvents& events) {
  constexpr std::uint64_t latest_stamp = std::uint64_t{1} << 48;
  for (const std::string_view line : split(lines, '\n')) {
    auto event = match(line.substr(line.find(' ') + 1));
    const auto stamp = parse_decimal(line.substr(0, line.find(' ')));
    if (!event || !stamp) continue;
    const auto earlier = std::find_if(events.begin(), events.end(), [&](const KernelEvent& other) {
      return other.pci_address == event->pci_address && other.rule->event == event->rule->event;
    });
    event->count = earlier == events.end() ? 1 : earlier->count + 1;
    event->stamp = Duration(std::min(*stamp, latest_stamp));
    event->latest = now.value_or(event->stamp);
    event->line = printable(line.substr(line.find(' ') + 1), 256);
    if (earlier != events.end()) events.erase(earlier);
    if (events.size() == event_limit) events.erase(events.begin());
    events.push_back(std::move(*event));
  }
}

std::shared_ptr<Reader> make_kernel_log_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<KernelLogReader>(host);
}

}  // namespace ibmedic
