#pragma once

#include <memory>

#include "agent/options.h"

// Each returns the exit code.
namespace ibmedic {

using SharedConfig = std::shared_ptr<const Config>;

int run_serve(const Options& options, const SharedConfig& config);
int run_metrics(const Options& options, const SharedConfig& config);
int run_status(const Options& options, const SharedConfig& config);
int run_check(const Options& options, const SharedConfig& config);
int run_baseline(const Options& options, const SharedConfig& config);
int run_capture(const Options& options, const SharedConfig& config);
int run_ack(const Options& options, const SharedConfig& config);
int run_probe(const Options& options, const SharedConfig& config);
int run_report(const Options& options, const SharedConfig& config);
int run_config(const Options& options, const SharedConfig& config);
int run_heal(const Options& options, const SharedConfig& config);
int run_heal_history(const Options& options, const SharedConfig& config);
int run_heal_pause(const Options& options, const SharedConfig& config);
int run_heal_resume(const Options& options, const SharedConfig& config);
int run_heal_reset(const Options& options, const SharedConfig& config);
int run_service(const Options& options, const SharedConfig& config);
int run_service_install(const Options& options, const SharedConfig& config);
int run_service_uninstall(const Options& options, const SharedConfig& config);
// A shipped remedy's name, and its arguments.
int run_hook(const Strings& words);

// Says why on standard error, and returns `exit_code`.
int refuse(const Error& error, int exit_code = exit_failure);
// Prints the text, or refuses with the error.
int conclude(const Result<std::string>& text);

}  // namespace ibmedic
