# For /etc/grafana/provisioning/dashboards/.
apiVersion: 1
providers:
  - name: ibmedic
    folder: InfiniBand
    type: file
    options:
      path: /usr/share/ibmedic/dashboards
