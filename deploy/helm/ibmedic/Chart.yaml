apiVersion: v2
name: ibmedic
description: InfiniBand exporter, diagnosis and driver repair
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.24.0-0"
