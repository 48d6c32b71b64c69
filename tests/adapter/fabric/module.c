// This module is hardware, so it has no exit: it outlasts every reload of the driver.
#include <linux/module.h>

#include "fabric.h"

DEFINE_SPINLOCK(fabric_lock);
EXPORT_SYMBOL(fabric_lock);

struct card cards[CARDS];
struct port switch_ports[CARDS + 1];

static int __init power_on(void) {
  init_links();
  init_controls();
  return init_slots();
}
module_init(power_on);

MODULE_DESCRIPTION("InfiniBand cards and a switch, for tests in a QEMU guest");
// The kernel exports debugfs and the auxiliary bus only to modules that say this.
MODULE_LICENSE("GPL");
