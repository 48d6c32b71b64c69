#include "exporter/metrics/families.h"

namespace ibmedic {

void add_extension_metrics(const Snapshot& snapshot, Exposition& out) {
  auto info = out.gauge("ib_extension_info", {"extension", "version", "publisher"},
                        "The version of an Azure extension that is in use.");
  auto status = out.gauge("ib_extension_status", {"extension", "status"},
                          "1 for the status that the extension last reported, of success, "
                          "transitioning, warning, error and unknown; 0 for the rest.");
  auto code = out.gauge("ib_extension_code", {"extension"}, "The code that came with the status.");
  auto meaning = out.gauge("ib_extension_code_info", {"extension", "meaning"},
                           "What Microsoft documents for that code.");
  auto sequence = out.gauge("ib_extension_sequence_number", {"extension"},
                            "The current settings' sequence number.");
  auto updated = out.gauge("ib_extension_status_timestamp_seconds", {"extension"},
                           "When the status last changed.");
  auto handler = out.gauge("ib_extension_handler_info", {"extension", "state", "status"},
                           "The guest agent's view of the extension's handler.");
  auto handler_code = out.gauge("ib_extension_handler_code", {"extension"},
                                "The guest agent's code for the handler; 0 is good.");
  for (const Extension& extension : snapshot.extensions.or_empty()) {
    const std::string& name = extension.type;
    info.add({name, extension.version, extension.publisher}, 1);
    for (const ExtensionStatus each : every(ExtensionStatus{}))
      status.add({name, name_of(each)}, each == extension.status ? 1 : 0);
    code.add({name}, extension.code);
    if (const ExtensionCode* known = documented_code(extension))
      meaning.add({name, known->meaning}, 1);
    sequence.add({name}, extension.sequence);
    if (extension.updated_at)
      updated.add({name}, to_seconds(extension.updated_at->time_since_epoch()));
    if (extension.handler_state || extension.handler_status) {
      handler.add({name, extension.handler_state.or_empty(), extension.handler_status.or_empty()},
                  1);
    }
    handler_code.add({name}, extension.handler_code);
  }
}

}  // namespace ibmedic
