# ibmedic needs no config. `ibmedic config` shows every key, and `ibmedic baseline` writes an
# `expect:` for this node. Write paths in single quotes, where a backslash is only a backslash.

#expect:
#  ports: 1
#  driver: {flavor: vendor, version: "24.10"}
#  opensm_service: OpenSM

#healing:
#  mode: dry-run
#  remedies:
#    - name: start-opensm
#    - name: install-winof
#      args: ['C:\ProgramData\ibmedic\MLNX_WinOF2-24_10_50010_All_x64.exe']
