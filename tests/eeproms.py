"""Modules' own EEPROMs, laid out as tests/adapter/fabric/ethernet.c serves them.

What ibmedic makes of them is compared with what the real ethtool does.
"""

import struct

# The bytes that a QSFP clears when they are read.
LATCHED = range(3, 22)
# Alarms and warnings, each high and low, of temperature, voltage, power and bias.
HEAT = [75 * 256, -5 * 256, 70 * 256, 0]
VOLTAGE = [36300, 29700, 34650, 31350]
RECEIVE = [34673, 467, 17378, 933]
TRANSMIT = [31622, 724, 15848, 1445]
BIAS = [7500, 1000, 7000, 1500]


class Image(bytearray):
    def put(self, page, offset, *values):
        """Numbers are words of 16 bits."""
        data = b"".join(
            struct.pack(">H", each & 0xFFFF) if isinstance(each, int) else each for each in values
        )
        self[page * 128 + offset : page * 128 + offset + len(data)] = data


def name(text):
    return text.encode().ljust(16)


def sfp():
    image = Image(512)
    image.put(0, 0, b"\x03\x04\x07")
    image.put(0, 20, name("FS"))
    image.put(0, 40, name("SFP28-25GSR-85"))
    image.put(0, 68, name("F2030512345"))
    image.put(0, 92, b"\x68\xf0\x08")
    image.put(2, 0, *HEAT, *VOLTAGE, *BIAS, *TRANSMIT, *RECEIVE)
    image.put(2, 96, 41 * 256 + 128, 32950, 3400, 7100, 6300)
    return image


def qsfp(receive=(8100, 8200, 8300, 8400)):
    image = Image(128 * 5)
    image.put(0, 0, b"\x11\x07\x00")
    image.put(0, 22, 47 * 256 + 64, 0, 32800)
    image.put(0, 34, *receive, 3300, 3350, 3400, 3450, 9100, 9200, 9300, 9400)
    image.put(0, 128, b"\x11\x00\x23")
    image.put(0, 146, b"\x0f\x00", name("Mellanox"))
    image.put(0, 168, name("MFA1A00-C015"))
    image.put(0, 196, name("MT1915FT01234"))
    image.put(0, 220, b"\x3c")
    image.put(3, 128, *HEAT)
    image.put(3, 144, *VOLTAGE)
    image.put(3, 176, *RECEIVE, *BIAS, *TRANSMIT)
    return image


def cmis():
    image = Image(128 * 19)
    image.put(0, 0, b"\x18\x40\x00\x06")
    image.put(0, 14, 58 * 256 + 192, 33010)
    image.put(0, 85, b"\x02\x11\x1c\x84\x01\xff")
    image.put(0, 128, b"\x18", name("NVIDIA"))
    image.put(0, 148, name("MMS1V00-WM"), b"A1", name("MT2204FT05678"))
    image.put(0, 203, b"\x0c")
    image.put(0, 212, b"\x06")
    image.put(1, 159, b"\x03\x07")
    image.put(2, 128, *HEAT, *VOLTAGE)
    image.put(2, 176, *TRANSMIT, *BIAS, *RECEIVE)
    for offset, first in [(154, 12000), (170, 4000), (186, 11000)]:
        image.put(0x11, offset, *range(first, first + 400, 100))
    return image
