# ibmedic needs no config. `ibmedic config` shows every key, and `ibmedic baseline` writes an
# `expect:` for this node. Flags go into /etc/default/ibmedic, as IBMEDIC_FLAGS="...".

#expect:
#  ports: 8
#  rate_gbps: 400
#  driver: {flavor: vendor, version: 24.10-1.1.4.0}

#cluster:
#  scheduler: slurm
#  keep_jobs_off: true

#healing:
#  mode: dry-run
#  remedies:
#    - name: rebuild-dkms-next
#    - name: reload-driver
