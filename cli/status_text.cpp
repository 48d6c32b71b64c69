#include "cli/status_text.h"

#include <fmt/core.h>

#include <cctype>

#include "agent/text/cable_summary.h"
#include "agent/text/port_summary.h"
#include "agent/traffic_log.h"
#include "healing/pass.h"
#include "health/history.h"

namespace ibmedic {
namespace {

struct Cell {
  std::string text;
  std::optional<Status> colour;
};
using Row = std::vector<Cell>;

std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(),
                       [](char letter) { return (letter & 0xc0) != 0x80; });
}

// The first row is the heading. A column with nothing under its heading is left out.
// The padding is counted here, since fmt would count the colour codes as width.
std::string aligned(const std::vector<Row>& rows, const Palette& palette) {
  std::vector<std::size_t> widths(rows[0].size());
  for (std::size_t column = 0; column < widths.size(); ++column) {
    for (std::size_t row = 1; row < rows.size(); ++row)
      widths[column] = std::max(widths[column], width_of(rows[row][column].text));
    if (widths[column] > 0) widths[column] = std::max(widths[column], rows[0][column].text.size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::size_t padding = 0;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string content = row[column].text.empty() ? "-" : row[column].text;
      text.append(padding, ' ');
      if (&row == rows.data()) {
        text += palette.bold(content);
      } else {
        text += row[column].colour ? palette.of(*row[column].colour, content) : content;
      }
      padding = widths[column] - width_of(content) + 2;
    }
    text += "\n";
  }
  return text;
}

std::string traffic_text(const Snapshot& snapshot, const Snapshot* earlier, const Device& device,
                         const Port& port, std::optional<double> TrafficSample::*way) {
  if (earlier == nullptr) return {};
  for (const Device& old_device : earlier->devices.or_empty()) {
    for (const Port& old_port : old_device.ports.or_empty()) {
      if (identity_of(old_device, old_port.number) != identity_of(device, port.number)) continue;
      const auto gbps = gbps_between(traffic_of(old_port, earlier->taken_at.steady),
                                     traffic_of(port, snapshot.taken_at.steady), way);
      return gbps ? fmt::format("{:.2f}", *gbps) : "";
    }
  }
  return {};
}

std::string ports_table(const Report& report, const Snapshot* earlier, const Palette& palette) {
  const Snapshot& snapshot = report.snapshot;
  if (!snapshot.devices)
    return printable(why_missing(snapshot.devices.error(), "The list of devices"), 1024) + "\n";
  std::vector<Row> rows(1);
  for (const char* title : {"PORT", "GROUP", "LAYER", "STATE", "RATE", "TX Gb/s", "RX Gb/s", "LID",
                            "FAR END", "IPOIB", "HELD BY", "GPU", "CARD", "FIRMWARE", "PCI"})
    rows[0].push_back({title});
  const PortSummary summary(report);
  for (const Device& device : *snapshot.devices) {
    const auto add = [&](Row row) {
      row.resize(rows[0].size() - 3);
      row.insert(row.end(), {{model_name(device)},
                             {device.firmware_version.or_empty()},
                             {device.pci_address.or_empty()}});
      rows.push_back(std::move(row));
    };
    if (device.ports.or_empty().empty())
      add({{device.name}, {}, {}, {device.ports ? "no ports" : "no answer", Status::unknown}});
    for (const Port& port : device.ports.or_empty()) {
      const auto [state, status] = summary.state_of(device, port);
      const FabricView* view = fabric_view_of(snapshot, device, port);
      add({{subject_of(device, port)},
           {group_text(report, device, port)},
           {port.link_layer.or_empty()},
           {state, status},
           {port.rate && is_link_up(port) ? to_text(*port.rate) : ""},
           {traffic_text(snapshot, earlier, device, port, &TrafficSample::sent)},
           {traffic_text(snapshot, earlier, device, port, &TrafficSample::received)},
           {port.lid && port.active() ? std::to_string(*port.lid) : ""},
           {view != nullptr && view->peer ? printable(view->peer->text()) : ""},
           {summary.ipoib_text(device, port)},
           {printable(holders_text(snapshot, device.name))},
           {gpu_column_text(snapshot, device)}});
    }
  }
  return rows.size() == 1 ? "This node has no RDMA device.\n" : aligned(rows, palette);
}

std::string cables_table(const Snapshot& snapshot, const Palette& palette) {
  std::vector<Row> rows;
  for (const Strings& texts : cable_rows(snapshot)) {
    Row& row = rows.emplace_back();
    for (const std::string& text : texts) row.push_back({text});
  }
  if (rows.empty()) return {};
  for (Cell& heading : rows[0]) {
    for (char& letter : heading.text) letter = static_cast<char>(std::toupper(letter));
  }
  return "\n" + aligned(rows, palette);
}

Strings healing_lines(const Report& report) {
  const HealingSettings& settings = report.config->healing;
  if (settings.remedies.empty()) return {};
  const HealingState& state = report.healing;
  Strings lines{std::string(name_of(settings.mode)) + (state.paused ? ", paused" : "") +
                (state.running ? ", a pass is at work" : "")};
  for (const Plan& plan : state.plans) {
    if (plan.blocks.empty()) lines.push_back(plan.remedy.name + " is wanted");
    for (const Block& block : plan.blocks) lines.push_back(blocked_text(plan.remedy, block));
  }
  if (const auto& entries = state.journal->or_empty().entries; !entries.empty()) {
    lines.push_back(fmt::format("last: {} {} {}", format_time(entries.back().started.time.wall),
                                entries.back().remedy, name_of(entries.back().ending)));
  }
  return lines;
}

std::string facts_text(const Report& report, const Palette& palette) {
  const Snapshot& snapshot = report.snapshot;
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty())
      text += palette.bold(fmt::format("{:9}", label)) + " " + printable(value, 1024) + "\n";
  };
  if (const auto& driver = snapshot.driver; driver && (driver->loaded || driver->installed)) {
    DriverBuild on_disk = driver->installed.or_empty();
    on_disk.version = installed_version(*driver);
    add("Driver", (driver->loaded ? to_text(*driver->loaded) + " loaded" : "none loaded") +
                      (driver->installed ? ", " + to_text(on_disk) + " on disk" : ""));
  }
  const std::string& next = snapshot.driver.or_empty().next_kernel.or_empty().release;
  add("Kernel", snapshot.system.kernel.or_empty() + (next.empty() || snapshot.system.kernel.is(next)
                                                         ? ""
                                                         : ", and " + next + " at the next boot"));
  add("Manager", masters_text(snapshot));
  if (const std::string why = why_holders_are_unseen(snapshot);
      !snapshot.workloads.absent() && !why.empty())
    add("Held by", "not all can be seen: " + why);
  std::string_view cables_label = "Not read";
  for (const std::string& line : unread_cables(snapshot))
    add(std::exchange(cables_label, ""), line);
  add("VM size", vm_size_of(snapshot, report.config->health.expect));
  for (const Extension& extension : snapshot.extensions.or_empty())
    add("Extension",
        fmt::format("{} {}: {}", extension.type, extension.version, name_of(extension.status)));
  std::string_view label = "Healing";
  for (const std::string& line : healing_lines(report)) add(std::exchange(label, ""), line);
  return text.empty() ? text : "\n" + text;
}

}  // namespace

std::string status_text(const Report& report, const Snapshot* earlier, const Palette& palette) {
  return headline(report.assessment, palette) + "\n\n" + ports_table(report, earlier, palette) +
         cables_table(report.snapshot, palette) + facts_text(report, palette) +
         details(report.assessment, palette, true);
}

}  // namespace ibmedic
