#include "agent/capture.h"

#include "host/compression.h"
#include "host/state_file.h"

namespace ibmedic {

void describe(Fields& fields, Capture& capture) {
  fields("program_version", capture.program_version);
  fields("config", capture.config);
  fields("timeout_ms", capture.timeout);
  fields("disabled_collectors", capture.disabled_collectors);
  fields("device_include", capture.device_include);
  fields("device_exclude", capture.device_exclude);
  fields("repair_awaits_reboot", capture.repair_awaits_reboot);
  fields("history", capture.history);
  fields("node", capture.node);
  fields("incidents", capture.incidents);
  fields("timeline", capture.timeline);
  fields.required("recording", capture.recording);
}

namespace {

StateFormat<Capture> capture_format() { return {.size_limit = Capture::size_limit}; }

}  // namespace

Result<std::string> pack(const Capture& capture) {
  const auto text = capture_format().encode(capture);
  if (!text) return text.error().within("the capture");
  return gzip(*text);
}

Result<Capture> load_capture(const std::string& path) {
  const auto bytes = read_own_file(path, Capture::size_limit);
  if (!bytes) return bytes.error();
  // Plain JSON is accepted too, since a ticket system may have unpacked the attachment.
  const auto text = is_compressed(*bytes) ? decompress(*bytes, Capture::size_limit) : bytes;
  auto capture =
      text.then([](const std::string& json) { return capture_format().decode(decode_text(json)); });
  if (!capture) return capture.error().within(path + " is not a capture that can be read");
  return capture;
}

}  // namespace ibmedic
