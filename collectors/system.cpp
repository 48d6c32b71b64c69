#include "collectors/system.h"

#include "collectors/list.h"

namespace ibmedic {
namespace {

Reading<Duration> parse_uptime(std::string_view text) {
  const auto seconds = parse_real(trim(text).substr(0, trim(text).find(' ')));
  if (!seconds) return seconds.error();
  if (*seconds < 0 || *seconds > 1e10) return invalid(quote(text) + " is not an uptime");
  return Duration(static_cast<Duration::rep>(*seconds * 1000));
}

class SystemReader : public Reader {
 public:
  explicit SystemReader(std::shared_ptr<Host> host) : Reader(std::move(host), "/proc") {}

  Parts read(const Round& round) override {
    system_.uptime = files().parse("/proc/uptime", parse_uptime);
    system_.boot_id = files().label("/proc/sys/kernel/random/boot_id");
    if (refresh_.due(round, round.settings->slow_period))
      system_.kernel = read_kernel_release(files());
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.system = system_;
    return !system_.uptime.failed() && !system_.boot_id.failed() && !system_.kernel.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.system = {.kernel = error, .boot_id = error, .uptime = error};
  }

 private:
  System system_;
  Refresh refresh_;
};

}  // namespace

Reading<std::string> read_kernel_release(Files& files) {
  return files.parse(
      "/proc/sys/kernel/osrelease", [](std::string_view text) -> Reading<std::string> {
        // It becomes part of a path.
        if (split_words(text).size() != 1 || has_text(text, "/") || !is_digit(trim(text)[0])) {
          return invalid(quote(text) + " is not a kernel release");
        }
        return parse_label(text);
      });
}

std::shared_ptr<Reader> make_system_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<SystemReader>(host);
}

}  // namespace ibmedic
