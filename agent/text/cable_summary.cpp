#include "agent/text/cable_summary.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

template <class Visit>
void for_each_cable_end(const Snapshot& snapshot, Visit visit) {
  for (const Device& device : snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      const CableView* cable = cable_view_of(snapshot, device, port);
      if (cable == nullptr) continue;
      for (const LinkEnd end : every(LinkEnd()))
        visit(port, subject_of(device, port), end, cable->at(end));
    }
  }
}

std::string weakest_light_text(const ModuleGauge& gauge) {
  if (gauge.values.empty()) return {};
  const auto weakest = std::min_element(gauge.values.begin(), gauge.values.end());
  return fmt::format("{} (lane {})", power_text(*weakest), weakest - gauge.values.begin());
}

}  // namespace

std::string cable_kind_text(const CableModule& module) {
  std::string text = module.type;
  std::replace(text.begin(), text.end(), '_', ' ');
  return module.meters ? fmt::format("{}, {:g} m", text, *module.meters) : text;
}

std::string gauge_text(const CableModule& module, const ModuleQuantity& quantity) {
  const ModuleGauge& gauge = module.*quantity.gauge;
  Strings values;
  for (const double value : gauge.values) values.push_back(quantity.text(value));
  if (values.empty() || !gauge.limits) return join(values, ", ");
  return fmt::format("{} (limits {} to {})", join(values, ", "), quantity.text(gauge.limits->low),
                     quantity.text(gauge.limits->high));
}

std::string ratio_text(const std::optional<double>& ratio) {
  if (!ratio) return {};
  return *ratio == 0 ? "0" : fmt::format("{:.1e}", *ratio);
}

std::vector<Strings> cable_rows(const Snapshot& snapshot) {
  std::vector<Strings> rows{{"Cable of", "End", "Module", "Serial number", "Temperature",
                             "Weakest light", "FEC", "Raw BER", "Symbol BER", "Last fall",
                             "Firmware says"}};
  for_each_cable_end(snapshot, [&](const Port& /*port*/, const std::string& subject, LinkEnd which,
                                   const CableEnd& end) {
    if (!end.is_read()) return;
    const CableModule module = end.module.value_or(CableModule());
    const auto& heat = module.temperature.values;
    rows.push_back({subject, std::string(name_of(which)),
                    std::string(trim(module.vendor + " " + module.part_number)),
                    module.serial_number, heat.empty() ? "" : fmt::format("{:.0f} °C", heat[0]),
                    weakest_light_text(module.receive_power), end.fec, ratio_text(end.ratios.raw),
                    ratio_text(end.ratios.symbol),
                    end.last_fall ? fall_text(*end.last_fall, which) : "",
                    end.diagnosis && end.diagnosis->code != 0 ? end.diagnosis->text() : ""});
  });
  if (rows.size() == 1) rows.clear();
  return rows;
}

Strings unread_cables(const Snapshot& snapshot) {
  std::map<std::pair<std::string, std::string>, Strings> subjects;  // by what is unread, and why
  for_each_cable_end(snapshot, [&](const Port& port, const std::string& subject, LinkEnd which,
                                   const CableEnd& end) {
    // Most Ethernet ports have nothing to read, and none has a far end that can be asked.
    const bool is_usual =
        port.link_layer.is(ethernet_layer) && end.obstacle == CableObstacle::unsupported;
    if (is_usual || end.obstacle == CableObstacle::link_down || end.reason.empty()) return;
    const std::string what =
        fmt::format("{}the {} end", end.is_read() ? "a part of " : "", name_of(which));
    subjects[{what, end.reason}].push_back(subject);
  });
  Strings lines;
  for (const auto& [cause, ports] : subjects)
    lines.push_back(
        fmt::format("{} of the cable of {}: {}", cause.first, join(ports, ", "), cause.second));
  return lines;
}

}  // namespace ibmedic
