// What mlx5_core offers to mlx5_ib.
#pragma once

#include <linux/auxiliary_bus.h>

#include "card.h"

// Debian's own mlx5_ib binds to "rdma", and must not be given one of these.
#define RDMA_FUNCTION "test_rdma"

struct card* card_of_function(struct auxiliary_device* function);
