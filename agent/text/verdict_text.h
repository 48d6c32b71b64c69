#pragma once

#include <string>
#include <string_view>

#include "model/finding.h"

namespace ibmedic {

// Colours for a terminal, or none.
class Palette {
 public:
  explicit Palette(bool enabled = false) : enabled_(enabled) {}
  // As NO_COLOR and TERM ask, where standard output is a terminal.
  static Palette for_output();

  std::string of(Status status, std::string_view text) const;
  std::string bold(std::string_view text) const { return paint("1", text); }
  std::string faint(std::string_view text) const { return paint("2", text); }

 private:
  std::string paint(std::string_view code, std::string_view text) const;

  bool enabled_;
};

// One line, as Nagios and a Slurm reason want it: "CRITICAL: port_down: mlx5_3:1 is down."
std::string headline(const Assessment& assessment, const Palette& palette = Palette());

// Each finding with its evidence and its advice, then what could not be judged, then the notes.
// With `every_gap`, also the gaps that leave the node's status alone.
std::string details(const Assessment& assessment, const Palette& palette, bool every_gap);

}  // namespace ibmedic
