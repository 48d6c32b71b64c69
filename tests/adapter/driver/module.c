// mlx5_ib. It makes an InfiniBand device of each function that mlx5_core offers.
#include <linux/module.h>

#include "core.h"
#include "verbs.h"

static int probe_function(struct auxiliary_device* function, const struct auxiliary_device_id* id) {
  struct adapter* const adapter = add_adapter(card_of_function(function), function->dev.parent);

  auxiliary_set_drvdata(function, adapter);
  return PTR_ERR_OR_ZERO(adapter);
}

static void remove_function(struct auxiliary_device* function) {
  remove_adapter(auxiliary_get_drvdata(function));
}

static const struct auxiliary_device_id ids[] = {{.name = "mlx5_core." RDMA_FUNCTION}, {}};
MODULE_DEVICE_TABLE(auxiliary, ids);

static struct auxiliary_driver function_driver = {
    .name = RDMA_FUNCTION, .id_table = ids, .probe = probe_function, .remove = remove_function};
module_auxiliary_driver(function_driver);

MODULE_DESCRIPTION("The InfiniBand driver of the test adapter");
MODULE_VERSION(RELEASE);
MODULE_LICENSE("GPL");
