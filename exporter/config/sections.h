#pragma once

#include "exporter/config/config.h"
#include "exporter/config/schema.h"

namespace ibmedic {

// As either system writes one, since a capture brings its config to the other.
Codec<std::string> absolute_file_anywhere();

Setting expect_section(Expectations& expect);
Setting vm_sizes_setting(VmSizes& sizes);
Setting checks_section(HealthSettings& health);
Setting healing_section(HealingSettings& healing);
Setting cluster_section(ClusterSettings& cluster);

}  // namespace ibmedic
