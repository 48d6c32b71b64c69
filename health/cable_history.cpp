#include "health/cable_history.h"

namespace ibmedic {
namespace {

constexpr std::string_view symbol_track_prefix = "phy/";

}  // namespace

std::string symbol_track_of(LinkEnd end) {
  return std::string(symbol_track_prefix) + std::string(name_of(end));
}

bool is_symbol_track(std::string_view name) { return name.starts_with(symbol_track_prefix); }

bool follow_cable(PortRecord& record, const CableView* view, Duration now, bool disturbed) {
  if (view == nullptr) return false;
  bool has_news = false;
  for (const LinkEnd which : every(LinkEnd())) {
    const std::string serial = view->at(which).serial_number();
    if (serial.empty()) continue;
    const std::string before =
        std::exchange(record.cable_ends[std::string(name_of(which))].serial_number, serial);
    has_news |= before != serial;
    if (before.empty() || before == serial) continue;
    // The flaps and errors so far were those of the old cable.
    for (auto& [name, track] : record.tracks) track.rises.clear();
  }
  for (const LinkEnd which : every(LinkEnd())) {
    const CableEnd& end = view->at(which);
    const std::string name = symbol_track_of(which);
    if (disturbed && record.tracks.contains(name)) {
      CounterTrack& track = record.tracks[name];
      track = {.last_at = now, .rises = std::move(track.rises)};
    }
    if (!end.counts || !end.counts->symbol) continue;
    CounterTrack& track = record.tracks[name];
    if (end.read_at.steady < track.last_at) continue;
    Duration& since = record.cable_ends[std::string(name_of(which))].comparable_since;
    if (std::exchange(since, end.comparable_since) != end.comparable_since)
      track = {.rises = std::move(track.rises)};
    if (track.last && end.read_at.steady == track.last_at) continue;
    has_news |= !track.last;
    track.add(track.follow(*end.counts->symbol, end.read_at.steady));
  }
  return has_news;
}

}  // namespace ibmedic
