#pragma once

#include "agent/config/config.h"
#include "agent/config/schema.h"

namespace ibmedic {

Setting expect_section(Expectations& expect);
Setting vm_sizes_setting(VmSizes& sizes);
Setting checks_section(HealthSettings& health);
Setting healing_section(HealingSettings& healing);
Setting cluster_section(ClusterSettings& cluster);

}  // namespace ibmedic
