"""Plays the firmware of a card and a switch beside ibsim, for ibmedic and for mstlink."""

import json
import socket
import subprocess
import threading
import uuid
from collections import defaultdict

import registers
from harness import LIMIT, SOURCE, tool
from registers import ACCESS_REGISTER, GENERAL_INFO, MSTFLINT, block

VENDOR_CLASS, GET, SET = 0x0A, 0x01, 0x02
DEVICE_MEMORY, REGISTER_BY_TLV = 0x50, 0xFF52
BUSY, UNSUPPORTED, BAD_PARAMETER = 0x01, 0x14, 0x1C
# By which mstlink knows a ConnectX-7 and a Quantum-2, and finds their semaphore.
MEMORY = {
    "hca": {0xF0014: 0x218, 0: 0x01002000, 0x2000: 0x20000000},
    "switch": {0xF0014: 0x257, 0x100000: 0x01002000, 0x2000: 0x20000000},
}
SEMAPHORES = (0xE5660, 0xA52F8)


def number(data):
    return int.from_bytes(data, "big")


def reply(mad, data=b"", status=0, start=36):
    header = mad[:3] + b"\x81" + status.to_bytes(2, "big") + mad[6:start]
    return (header + data).ljust(256, b"\0")[:256]


def offence_in(mad, end):
    """What is wrong with a MAD of ibmedic's, or None."""
    if mad[3] != GET:
        return "it is no Get"
    if mad[1] != VENDOR_CLASS:
        return None
    if end is None:
        return "it is for a LID that is neither end of the cable"
    attribute, modifier = number(mad[16:18]), number(mad[20:24])
    if mad[:8] + mad[18:20] + mad[24:36] != bytes([1, VENDOR_CLASS, 1, GET]) + bytes(18):
        return "its header has an unexpected byte"
    if attribute == GENERAL_INFO and (modifier, mad[36:]) == (0, block(b"")):
        return None
    if attribute == ACCESS_REGISTER and (modifier, mad[36:]) in end.harmless_requests():
        return None
    return "it is not in the list of harmless requests"


class Responder:
    """`ends` are by LID. `spoil(end, mad)` may return other bytes to answer with; none is silence."""

    def __init__(self, fabric, ends):
        self.fabric = fabric
        self.ends = ends
        self.spoil = lambda end, mad: None
        self.lock = threading.Lock()  # held to change several values as one
        self.asked = defaultdict(list)  # ibmedic's vendor MADs, by the kind of end
        self.offences = []
        self.count = 0  # ibmedic's MADs of every class
        self.is_semaphore_taken = False
        self.shim = fabric.directory / "umad_registers.so"
        source = SOURCE / "tests/umad_registers.c"
        subprocess.run([tool("cc"), "-shared", "-fPIC", "-o", self.shim, source], check=True)
        self.names, self.listeners = {}, []
        for client, answer in [("ibmedic", self.answer_ibmedic), ("mstlink", self.answer)]:
            self.names[client] = f"responder-{uuid.uuid4().hex[:12]}"
            listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            listener.bind("\0" + self.names[client])
            listener.listen()
            self.listeners.append(listener)
            threading.Thread(target=self.serve, args=(listener, answer), daemon=True).start()

    def serve(self, listener, answer):
        while True:
            try:
                line, _ = listener.accept()
            except OSError:
                return
            with line, self.lock:
                message = line.recv(258)
                try:
                    if data := answer(self.ends.get(number(message[:2])), message[2:]):
                        line.send(data)
                except ConnectionError:
                    pass  # The program has ended meanwhile.
                except Exception as error:
                    self.offences.append(repr(error))

    def answer_ibmedic(self, end, mad):
        self.count += 1
        if offence := offence_in(mad, end):
            self.offences.append(f"{offence}: {mad.hex()}")
        if offence or mad[1] != VENDOR_CLASS:
            return b""
        self.asked[end.kind].append(mad)
        spoiled = self.spoil(end, mad)
        return self.answer(end, mad) if spoiled is None else spoiled

    def answer(self, end, mad):
        if mad[1] != VENDOR_CLASS:
            return b""
        attribute, modifier = number(mad[16:18]), number(mad[20:24])
        if attribute == GENERAL_INFO:
            return reply(mad, registers.general_info())
        if attribute == DEVICE_MEMORY:
            return reply(mad, self.memory(end, mad, modifier), start=32)
        if attribute == REGISTER_BY_TLV:
            data = self.register(end, number(mad[36:38]), mad[52:])
            status = bytes([7 if data is None else 0])
            tlv = mad[32:34] + status + mad[35:38] + bytes([mad[38] | 0x80]) + mad[39:52]
            return reply(mad, tlv + (data or b""), start=32)
        data = self.register(end, modifier, mad[36:])
        if data is None:
            return reply(mad, status=BAD_PARAMETER)
        return reply(mad, block(data, number(mad[32:34])))

    @staticmethod
    def register(end, register, request):
        """mstlink needs three more to go on: the chip's process, the link's speed, the module."""
        if register == registers.SLTP:
            return end.pack("sltp_reg_ext", version=4)
        if register == registers.PTYS:
            speed = 1 << registers.SPEEDS.index(end.speed)
            return end.pack("ptys_reg_ext", ib_proto_oper=speed, ib_link_width_oper=4)
        if register == registers.PMAOS:
            return end.pack("pmaos_reg_ext", oper_status=1)
        if register == registers.PPHCR and request[1] == 1:
            # It asks port 1 whether the switch has histograms at all.
            return end.register(register, request) or request
        return end.register(register, request)

    def memory(self, end, mad, modifier):
        start = modifier >> 24 << 16 | modifier & 0xFFFF
        if start in SEMAPHORES:
            was_taken, self.is_semaphore_taken = self.is_semaphore_taken, mad[3] == GET
            return int(was_taken).to_bytes(4, "big")
        addresses = range(start, start + 4 * (modifier >> 16 & 0xFF), 4)
        return b"".join(MEMORY[end.kind].get(each, 0).to_bytes(4, "big") for each in addresses)

    def options(self, client="ibmedic", **more):
        preload = f"{self.shim} {self.fabric.shim}"
        return self.fabric.on("node2", LD_PRELOAD=preload, RESPONDER=self.names[client], **more)

    def mstlink(self, *arguments):
        """Debian 12's crashes on a LID, and Debian 13's needs its own C library."""
        libraries = MSTFLINT / "usr/lib/x86_64-linux-gnu"
        loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
        done = subprocess.run(
            [*loader, MSTFLINT / "usr/bin/mstlink", *map(str, arguments), "--json"],
            capture_output=True,
            text=True,
            timeout=LIMIT,
            **self.options("mstlink", MSTFLINT=str(MSTFLINT)),
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["result"].get("output")

    def close(self):
        for listener in self.listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        assert self.offences == []
