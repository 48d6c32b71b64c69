// Makes each virtio-rng-pci of QEMU look like a ConnectX-6. Its registers are never used.
#include "fabric.h"

enum { VIRTIO_RNG = 0x1044, INFINIBAND_CONTROLLER = 0x020700 };

// Each card is behind a root port of its own, so card N is on bus N + 1.
struct card* card_in_slot(struct pci_dev* slot) {
  const unsigned bus = slot->bus->number;
  return bus >= 1 && bus <= CARDS ? &cards[bus - 1] : NULL;
}
EXPORT_SYMBOL(card_in_slot);

// Drivers, sysfs and lspci go by these fields, and not by the configuration space.
static void disguise(struct pci_dev* slot) {
  if (slot->vendor != PCI_VENDOR_ID_REDHAT_QUMRANET || slot->device != VIRTIO_RNG) return;
  slot->vendor = slot->subsystem_vendor = PCI_VENDOR_ID_MELLANOX;
  slot->device = CONNECTX_6;
  slot->class = INFINIBAND_CONTROLLER;
}

int set_pci_id(struct card* card, u16 vendor, u16 device) {
  struct pci_dev* slot = pci_get_domain_bus_and_slot(0, card_number(card) + 1, 0);

  if (!slot) return -ENODEV;
  slot->vendor = vendor;
  slot->device = device;
  pci_dev_put(slot);
  return 0;
}

// A card that was removed comes back as a new device when the bus is scanned.
static int on_bus_change(struct notifier_block* block, unsigned long action, void* device) {
  if (action == BUS_NOTIFY_ADD_DEVICE) disguise(to_pci_dev((struct device*)device));
  return NOTIFY_OK;
}

int init_slots(void) {
  static struct notifier_block listener = {.notifier_call = on_bus_change};
  struct pci_dev* slot = NULL;

  while ((slot = pci_get_device(PCI_ANY_ID, PCI_ANY_ID, slot))) disguise(slot);
  return bus_register_notifier(&pci_bus_type, &listener);
}
