#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"

namespace ibmedic {

constexpr std::size_t hostlist_limit = 65536;  // Slurm allows as many in one range.
constexpr std::size_t host_name_limit = 300;   // This holds a DNS name with a scheme and a port.

// Expands Slurm's notation, such as "gpu[01-04,9],r[1-2]n[1-8]", to the names and the order of
// `scontrol show hostnames`. Repeats stay, and an empty text gives no names. Text may follow the
// last bracket, as in "gpu[1-4]-ib". What Slurm guesses at, such as "n[1-" or "n[1, 2]", is
// refused.
Result<Strings> expand_hostlist(std::string_view text, std::size_t limit = hostlist_limit);

enum class Folding {
  for_slurm,   // Only a number that ends the name is folded, since Slurm 22 reads nothing else.
  for_people,  // The number that gives the shortest list is folded: "gpu[1-4]-ib0".
};

// Sorts the names, drops repeats and folds them, so that expanding gives the same set again. That
// holds for names without white space, commas and brackets; others are passed on as they are.
std::string fold_hostlist(const Strings& names, Folding folding = Folding::for_slurm);

}  // namespace ibmedic
