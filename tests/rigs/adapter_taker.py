"""A process that opens one of the adapter's cards in the middle of a pass that reloads the driver."""

import json

import vendor_driver
from adapter_guest import CARDS, NEW_RELEASE, OLD_RELEASE
from harness import PATIENT

LOSSES = "dmesg | grep -c 'has lost its card' || true"
# It returns once the process has the card, or has given up. The process holds the card until killed.
TAKE = """#!/bin/bash
ibv_asyncwatch -d mlx5_1 >/tmp/taker.log 2>&1 &
echo $! >/tmp/taker
until [ -s /tmp/taker.log ] || ! kill -0 $! 2>/dev/null; do sleep 0.2; done"""
# The hooks look in /usr/local/sbin first.
WRAPPER = """#!/bin/sh
[ "$IBMEDIC_STEP" != remedy ] || [ -e /tmp/taker ] || /usr/local/bin/take
exec /usr/sbin/${0##*/} "$@" """
END = """id=$(</tmp/taker); rm /tmp/taker; kill $id 2>/dev/null || true
while grep -qs ') [^Z] ' /proc/$id/stat; do sleep 0.1; done"""
STACK = """cd /sys/module; echo ib_* mlx5_*; ls -A /dev/infiniband
cd /sys/class/net; grep -H . ib*/{flags,mtu}"""


class Taker:
    def __init__(self, guest):
        self.guest = guest
        guest.write("/usr/local/bin/take", TAKE, "755")
        self.stack, self.losses = guest.run(STACK), guest.run(LOSSES)
        assert self.stack.count("uverbs") == CARDS + 1

    def during_pass(self, seconds=None, before=None):
        """It comes that long after the pass starts, or just before the hook first runs a program.

        Asserts that no harm was done, and says what became of it.
        """
        guest = self.guest
        old = vendor_driver.loaded_release(guest)
        new = NEW_RELEASE if old == OLD_RELEASE else OLD_RELEASE
        vendor_driver.overwrite_modules(guest, new)
        if before:
            guest.write(f"/usr/local/sbin/{before}", WRAPPER, "755")
        # The sleep is the input.
        timer = "" if before else f"(sleep {seconds:.2f}; /usr/local/bin/take) &"
        said = guest.run(
            f"""rm -rf /var/lib/ibmedic /tmp/taker.log
            {timer}
            ibmedic {PATIENT} heal || true
            wait; rm -f /usr/local/sbin/*; cat /tmp/taker.log"""
        )
        guest.run(END)
        assert guest.run(LOSSES) == self.losses, said
        assert guest.run(STACK) == self.stack, said

        history = json.loads(guest.run("ibmedic heal history --format=json"))
        results = [entry["result"] for entry in history["entries"]]
        if results == ["healed"]:
            assert vendor_driver.loaded_release(guest) == new
            has_card = "async event FD" in said
            return "it gets the new driver" if has_card else "it cannot open the card"
        assert results in ([], ["blocked"]) and "busy" in said, said
        assert all(remedy["attempts"] == 0 for remedy in history["remedies"].values())
        if "cannot be unloaded" not in said:
            return "a gate finds it"
        return "the hook finds it" if "is in use)" in said else "an unload is refused"

    def loses_its_card_to_rmmod(self):
        """Whether the harm that `during_pass` looks for would show."""
        self.guest.run(f"rm /tmp/taker.log; /usr/local/bin/take; rmmod mlx5_ib; {END}")
        return self.guest.run(LOSSES) != self.losses
