# A node as ibmedic 0.1.0 found it. Take out what may differ.
expect:
  ports: 20
  rate_gbps: 200
  pkeys: [0xffff]
  driver:
    flavor: vendor
    version: "24.10-1.1.4.0"
  firmware:
    MT_0000001167: "40.45.1020"
  modules: [ib_uverbs, ib_umad, ib_ipoib]
  ipoib:
    interfaces: 4
    mode: datagram
    mtu: 2044
    address: true
