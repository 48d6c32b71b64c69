#pragma once

#include <map>
#include <string>

#include "base/text.h"

namespace ibmedic {

// Drops each entry whose key is not like "mlx5_0:1". The keys become the labels of metrics, and a
// replayed capture can hold any text in them.
template <class View>
void keep_port_subjects(std::map<std::string, View>& by_subject) {
  std::erase_if(by_subject, [](const auto& entry) {
    return !has_text(entry.first, ":") || printable(entry.first, 2 * label_limit) != entry.first;
  });
}

}  // namespace ibmedic
