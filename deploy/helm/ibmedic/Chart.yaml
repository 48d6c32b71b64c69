apiVersion: v2
name: ibmedic
description: InfiniBand exporter, diagnosis and driver repair
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.24.0-0"
