// mlx5_core. Like the real one it owns the PCI function, and offers it on the auxiliary bus.
#include "core.h"

#include <linux/aer.h>
#include <linux/module.h>

struct card* card_of_function(struct auxiliary_device* function) {
  return card_in_slot(to_pci_dev(function->dev.parent));
}
EXPORT_SYMBOL(card_of_function);

static void free_function(struct device* device) { kfree(to_auxiliary_dev(device)); }

static int probe_card(struct pci_dev* slot, const struct pci_device_id* id) {
  const struct card* const card = card_in_slot(slot);
  struct auxiliary_device* function;
  int error;

  if (!card) return -ENODEV;
  function = kzalloc(sizeof(*function), GFP_KERNEL);
  if (!function) return -ENOMEM;
  function->name = RDMA_FUNCTION;
  function->id = card_number(card);
  function->dev.parent = &slot->dev;
  function->dev.release = free_function;
  error = auxiliary_device_init(function);
  if (error) {
    kfree(function);
    return error;
  }
  pci_set_drvdata(slot, function);
  pci_enable_pcie_error_reporting(slot);
  error = auxiliary_device_add(function);
  if (error) auxiliary_device_uninit(function);
  return error;
}

static void remove_card(struct pci_dev* slot) {
  auxiliary_device_delete(pci_get_drvdata(slot));
  auxiliary_device_uninit(pci_get_drvdata(slot));
}

static pci_ers_result_t survive_error(struct pci_dev* slot, pci_channel_state_t state) {
  return PCI_ERS_RESULT_RECOVERED;
}

static const struct pci_error_handlers error_handlers = {.error_detected = survive_error};
static const struct pci_device_id ids[] = {{PCI_VDEVICE(MELLANOX, CONNECTX_6)}, {}};
MODULE_DEVICE_TABLE(pci, ids);

static struct pci_driver card_driver = {.name = KBUILD_MODNAME,
                                        .id_table = ids,
                                        .probe = probe_card,
                                        .remove = remove_card,
                                        .err_handler = &error_handlers};
module_pci_driver(card_driver);

MODULE_DESCRIPTION("The PCI driver of the test adapter");
MODULE_VERSION(RELEASE);
MODULE_LICENSE("GPL");
