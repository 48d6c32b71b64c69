#include "collectors/list.h"

#include "collectors/collection.h"

namespace ibmedic {
namespace {

constexpr Collector collectors[] = {
#define COLLECTOR_ROW(name, on_linux, on_windows, metrics, section, reads) \
  {#name, reads, on_linux, on_windows},
#include "collectors/list.def"
#undef COLLECTOR_ROW
};

}  // namespace

std::shared_ptr<Reader> no_reader(const std::shared_ptr<Host>& /*host*/) { return nullptr; }

std::span<const Collector> all_collectors() { return collectors; }

Strings collector_names() {
  Strings names;
  for (const Collector& collector : collectors) names.emplace_back(collector.name);
  return names;
}

}  // namespace ibmedic
