#pragma once

namespace ibmedic {

// The modules that drive an RDMA card. The first of these that a node has gives its driver's
// version and flavor. ib_core stands in for a driver that is none of the others.
constexpr const char* driver_modules[] = {"mlx5_core", "mlx4_core", "hfi1",    "ib_qib",
                                          "irdma",     "efa",       "bnxt_re", "mana_ib",
                                          "rdma_rxe",  "siw",       "ib_core"};

// The other modules that a card, or IPoIB on it, may need.
constexpr const char* companion_modules[] = {"mlx5_ib", "mlx4_ib",  "iw_cxgb4",  "qedr",
                                             "erdma",   "ib_ipoib", "ionic_rdma"};

}  // namespace ibmedic
