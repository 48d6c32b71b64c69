#include "agent/config/sections.h"

namespace ibmedic {
namespace {

Codec<HttpAddress> http_address() {
  return scalar<HttpAddress>(
      "host:port", [](const std::string& text) { return HttpAddress::parse(text, 80); },
      [](const HttpAddress& address) { return Yaml::of_text(address.text()); });
}

}  // namespace

Setting collectors_section(CollectorSettings& collectors) {
  return section(
      "collectors",
      {
          section("infiniband",
                  {setting("counters", collectors.counter_source, choice<CounterSource>("source"),
                           "Where traffic and error counters come from. `mad` takes 2 queries in "
                           "place of 21 reads, and needs the umad node and an active port. A port "
                           "without `counters/` uses it anyway.")}),
          section(
              "mad",
              {setting("interval", collectors.fabric.interval, duration(100ms),
                       "How often the far end and the subnet manager are asked, give or take a "
                       "quarter."),
               setting(
                   "timeout", collectors.fabric.timeout, duration(10ms),
                   "The wait for each answer. A manager that is busy with a sweep can be slow."),
               setting("tries", collectors.fabric.tries, whole_number(1, 10),
                       "How often a query is sent before it counts as unanswered.")}),
          section("phy",
                  {setting("interval", collectors.phy_interval, duration(100ms),
                           "How often both ends of each cable are read, give or take a quarter. "
                           "The MADs take `mad.timeout` and `mad.tries`.")}),
          section(
              "verbs",
              {setting("interval", collectors.verbs_interval, duration(1s),
                       "How often each device is opened, which takes many firmware commands.")}),
          section(
              "driver",
              {setting(
                  "module", collectors.driver_module, plain_name(),
                  "The module that carries the driver's version. By default the first present of "
                  "`hv_network_direct`, `mlx5_core`, `mlx4_core` and the other RDMA drivers.")}),
          section("extension",
                  {setting("names", collectors.further_extensions, list_of(plain_name()),
                           "Further Azure extensions to report, by type or as `Publisher.Type`.")}),
          section("azure",
                  {section("metadata", {setting("enabled", collectors.ask_metadata, boolean(),
                                                "Ask Azure's metadata service for the VM size, "
                                                "once, unless `expect.vm_size` is set."),
                                        setting("address", collectors.metadata_address,
                                                http_address(), "Where that service is.")})}),
          section("dapl",
                  {setting("file", collectors.dapl_file, absolute_file_anywhere(),
                           "The dat.conf that jobs use. By default the first of /etc/dat.conf, "
                           "/etc/rdma/dat.conf and /usr/local/etc/dat.conf; on Windows, of "
                           "C:\\DAT\\dat.conf and D:\\dat\\dat.conf.")}),
          section("windows",
                  {setting("ipoib_adapters", collectors.ipoib_adapters,
                           list_of(plain_text(), Bare::commas),
                           "Adapters that are IPoIB though nothing says so, by their names in "
                           "`Get-NetAdapter`.")}),
      },
      "collector");
}

}  // namespace ibmedic
