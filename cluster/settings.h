#pragma once

#include <array>
#include <string>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

enum class Scheduler { none, kubernetes, slurm };

constexpr std::array<Scheduler, 3> every(Scheduler /*kind*/) {
  return {Scheduler::none, Scheduler::kubernetes, Scheduler::slurm};
}

constexpr std::string_view name_of(Scheduler scheduler) {
  return scheduler == Scheduler::none    ? "none"
         : scheduler == Scheduler::slurm ? "slurm"
                                         : "kubernetes";
}

struct KubernetesSettings {
  std::string api_server;  // if empty, the address is taken from the pod's environment
  std::string credentials = "/var/run/secrets/kubernetes.io/serviceaccount";
  bool condition = true;
  bool events = true;
  Strings ignore_namespaces{"kube-system"};
  Strings ignore_pods;
  Strings ignore_pod_labels;
};

struct SlurmSettings {
  std::string scontrol = "/usr/bin/scontrol";
  std::string config;
};

struct ClusterSettings {
  Scheduler scheduler = Scheduler::none;
  std::string node_name;

  bool keep_jobs_off = false;
  Duration hold = 1min;
  int max_excluded = 20;
  int relapses = 3;

  int max_repairs = 1;
  int max_failures = 3;
  int repair_budget = 20;
  Duration drain_timeout = 12h;
  Duration reboot_timeout = 4h;

  KubernetesSettings kubernetes;
  SlurmSettings slurm;

  // The members below have no config key, and are derived from the rest of the config.
  std::string expectation;  // names the expected driver, in letters, digits and ".-_"
  std::string state_directory;
};

}  // namespace ibmedic
