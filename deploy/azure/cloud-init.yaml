#cloud-config
# Installs ibmedic once the InfiniBand extension has finished. Azure starts extensions only after
# cloud-init, so a systemd unit does the waiting. Set `url` and `sha256` below. On a system with
# dnf, install the .rpm in place of the .deb. On an image without the extension, remove `expect`
# and the `timeout` command.
write_files:
  - path: /etc/ibmedic/config.yaml
    content: |
      expect:
        extension: InfiniBandDriverLinux
      collectors:
        azure: {metadata: {enabled: true}}
  - path: /usr/local/sbin/install-ibmedic
    permissions: "0755"
    content: |
      #!/bin/sh -e
      url=https://packages.example/ibmedic.deb
      sha256=CHECKSUM
      timeout 1h sh -c 'until grep -qsiE "\"status\" *: *\"(success|error)" \
        /var/lib/waagent/Microsoft.HpcCompute.InfiniBandDriverLinux-*/status/*.status; do sleep 10; done' || true
      cd "$(mktemp -d)"
      curl -fsSL --retry 5 -o ibmedic.deb "$url"
      echo "$sha256  ibmedic.deb" | sha256sum --check
      apt-get -o DPkg::Lock::Timeout=600 install -y ./ibmedic.deb
  - path: /etc/systemd/system/install-ibmedic.service
    content: |
      [Unit]
      ConditionPathExists=!/usr/bin/ibmedic
      Wants=network-online.target
      After=network-online.target
      [Service]
      ExecStart=/usr/local/sbin/install-ibmedic
      [Install]
      WantedBy=multi-user.target
runcmd:
  - [systemctl, enable, --now, --no-block, install-ibmedic.service]
