#include "collectors/node/system.h"

#include "collectors/list.h"

namespace ibmedic {
namespace {

Reading<Duration> parse_uptime(std::string_view text) {
  const auto seconds = parse_real(trim(text).substr(0, trim(text).find(' ')));
  if (!seconds) return seconds.error();
  if (*seconds < 0 || *seconds > 1e10) return invalid(quote(text) + " is not an uptime");
  return Duration(static_cast<Duration::rep>(*seconds * 1000));
}

// Only a hash is kept, because machine-id(5) asks that the id itself stay private.
Result<std::string> extract_id_hash(OpenFile& file) {
  return file.read_all(attribute_limit).then([](const std::string& text) {
    const std::string id = to_lower(trim(text));
    const bool is_set = !id.empty() && id != "uninitialized";
    return Result(is_set ? std::to_string(stable_hash("ibmedic " + id)) : "");
  });
}

Reading<std::string> read_dmi_field(Host& host, const std::string& name) {
  return host.read("/sys/class/dmi/id/" + name).then(parse_label);
}

class SystemReader : public Reader {
 public:
  explicit SystemReader(std::shared_ptr<Host> host) : Reader(std::move(host), "/proc") {}

  Parts read(const Round& round) override {
    system_.uptime = files().parse("/proc/uptime", parse_uptime);
    system_.boot_id = files().label("/proc/sys/kernel/random/boot_id");
    if (!refresh_.due(round, round.settings->slow_period)) return {};
    system_.kernel = read_kernel_release(files());
    system_.host_name = files().label("/proc/sys/kernel/hostname");
    Host& host = files().host();
    system_.machine = {host.extract("/sys/class/dmi/id/product_uuid", extract_id_hash).or_empty(),
                       host.extract("/etc/machine-id", extract_id_hash).or_empty()};
    // Only a ticket shows these, and being denied the serial number is no fault of the node.
    if (round.settings->one_shot && !round.settings->verdict_only) {
      system_.vendor = read_dmi_field(host, "sys_vendor");
      system_.product = read_dmi_field(host, "product_name");
      system_.serial_number = read_dmi_field(host, "product_serial");
    }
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
  SystemFacts system_;
  Refresh refresh_;
};

}  // namespace

Reading<std::string> parse_kernel_release(std::string_view text) {
  // The release becomes part of a path under /lib/modules, so it must be one word without a slash.
  if (split_words(text).size() != 1 || has_text(text, "/") || !is_digit(trim(text)[0]))
    return invalid(quote(text) + " is not a kernel release");
  return parse_label(text);
}

Reading<std::string> read_kernel_release(Files& files) {
  return files.parse("/proc/sys/kernel/osrelease", parse_kernel_release);
}

std::shared_ptr<Reader> make_system_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<SystemReader>(host);
}

}  // namespace ibmedic
