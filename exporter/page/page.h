#pragma once

#include <string>
#include <string_view>

#include "agent/report.h"
#include "agent/traffic_log.h"

namespace ibmedic {

// The node's own page. Its links are relative, so that it works behind a proxy's prefix.
std::string render_page(const Report& report, const Traffic& traffic,
                        const std::string& telemetry_path, const Timeline& past = {});

extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace ibmedic
