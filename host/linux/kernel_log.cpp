#include <fmt/core.h>
#include <unistd.h>

#include "host/kernel.h"
#include "host/linux/container.h"
#include "host/linux/descriptor.h"

namespace ibmedic {
namespace {

constexpr const char* kmsg_path = "/dev/kmsg";
// A flood of messages must not delay a collection. The rest is read at the next one.
constexpr int records_per_call = 100'000;
constexpr std::uint64_t first_priority_of_user_space = 8;

class DeviceLog : public KernelLog {
 public:
  Result<std::string> read_new(const std::function<bool(std::string_view)>& wanted) override {
    if (!file_) file_ = open_for_reading(kmsg_path);
    if (!file_) {
      Error error = system_error(kmsg_path);
      error.message = why_container_lacks(kmsg_path).value_or(error.message);
      return error;
    }
    std::string lines;
    char buffer[8192];
    for (int count = 0; count < records_per_call; ++count) {
      const ssize_t size = ::read(file_.get(), buffer, sizeof buffer);
      if (size == 0 || (size < 0 && errno == EAGAIN)) break;
      // EPIPE means that the kernel has overwritten records before they were read.
      if (size < 0 && (errno == EPIPE || errno == EINTR)) continue;
      if (size < 0) return system_error(kmsg_path);
      // A record has the form "<priority>,<sequence>,<microseconds>,<flags>;<text>".
      std::string_view record(buffer, static_cast<std::size_t>(size));
      record = record.substr(0, record.find('\n'));
      const std::string_view text = record.substr(record.find(';') + 1);
      if (!wanted(text)) continue;
      const auto fields = split(record.substr(0, record.find(';')), ',');
      if (fields.size() < 3 ||
          parse_decimal(fields[0]).value_or(~0U) >= first_priority_of_user_space)
        continue;
      lines += fmt::format("{} {}\n", parse_decimal(fields[2]).value_or(0) / 1000, text);
    }
    return lines;
  }

 private:
  Descriptor file_;
};

}  // namespace

std::unique_ptr<KernelLog> make_kernel_log() { return std::make_unique<DeviceLog>(); }

}  // namespace ibmedic
