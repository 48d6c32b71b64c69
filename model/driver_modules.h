#pragma once

namespace ibmedic {

// The modules that drive an RDMA card. The first of these that a node has gives its driver's
// version and flavor. ib_core stands in for a driver that is none of the others.
constexpr const char* driver_modules[] = {"mlx5_core", "mlx4_core", "hfi1",    "ib_qib",
                                          "irdma",     "efa",       "bnxt_re", "mana_ib",
                                          "rdma_rxe",  "siw",       "ib_core"};

}  // namespace ibmedic
