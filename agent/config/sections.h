#pragma once

#include "agent/config/config.h"
#include "agent/config/schema.h"

namespace ibmedic {

Codec<VersionRule> version_rule();
Codec<std::vector<VersionRule>> version_rules();
Codec<unsigned> partition_key();
Codec<std::string> link_layer_name();
Codec<double> link_rate();

Setting config_section(Config& config);
Setting port_groups_setting(std::vector<PortGroup>& groups);
Setting expect_section(Expectations& expect);
Setting vm_sizes_setting(VmSizes& sizes);
Setting checks_section(HealthSettings& health);
Setting collectors_section(CollectorSettings& collectors);
Setting healing_section(HealingSettings& healing);
Setting cluster_section(ClusterSettings& cluster);

}  // namespace ibmedic
