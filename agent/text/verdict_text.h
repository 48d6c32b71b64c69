#pragma once

#include <string>
#include <string_view>

#include "model/finding.h"

namespace ibmedic {

// Colours for a terminal, or none.
class Palette {
 public:
  explicit Palette(bool enabled = false) : enabled_(enabled) {}
  // Colours are on if standard output is a terminal, unless NO_COLOR is set or TERM is "dumb".
  static Palette for_output();

  std::string of(Status status, std::string_view text) const;
  std::string bold(std::string_view text) const { return paint("1", text); }
  std::string faint(std::string_view text) const { return paint("2", text); }

 private:
  std::string paint(std::string_view code, std::string_view text) const;

  bool enabled_;
};

// The verdict in one line, for Nagios or a Slurm reason: "CRITICAL: port_down: mlx5_3:1 is down."
std::string headline(const Assessment& assessment, const Palette& palette = Palette());

// Lists each finding with its evidence and advice, then the checks that lack evidence, then the
// notes. Such a check is listed only if it makes the node's status unknown, unless `every_gap` is
// set.
std::string details(const Assessment& assessment, const Palette& palette, bool every_gap);

}  // namespace ibmedic
