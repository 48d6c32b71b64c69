# A node as ibmedic 0.1.0 found it. Take out what may differ.
expect:
  ports: 12
  rate_gbps: 100
  pkeys: [0xffff]
  driver:
    flavor: vendor
    version: "24.10-1.1.4.0"
  firmware:
    MT_0000000838: "28.41.1000"
    MT_0000001121: "28.43.2026"
  modules: [ib_uverbs, ib_umad, ib_ipoib]
  ipoib:
    interfaces: 8
    mode: datagram
    mtu: 2044
    address: true
