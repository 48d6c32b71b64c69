#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "host/host.h"

namespace ibmedic {

class Fields;

// What a host answered, by question. Absence is not kept: it is the answer to every other one.
struct Recording {
  struct Answer {
    std::string text;   // or the error's message
    std::string cause;  // of the error; "pending" for a call that had not returned
  };
  Instant taken_at;
  std::map<std::string, Answer> answers;
};
void describe(Fields& fields, Recording& recording);

class RecordingHost : public Host {
 public:
  explicit RecordingHost(std::shared_ptr<Host> host);

  Recording recording();

  Instant now() override { return taken_at_; }
  Result<std::string> extract(const std::string& path, const Extractor& extractor) override;
  Result<Strings> list(const std::string& path) override;
  Result<std::string> read_link(const std::string& path) override;
  Result<FileStatus> status(const std::string& path) override;
  Result<std::string> ask(const std::string& topic, const Question& question) override;
  bool is_live() const override { return host_->is_live(); }
  bool keeps_answers() const override { return true; }
  Outcome load_mad_library() override { return host_->load_mad_library(); }
  Result<std::unique_ptr<MadPort>> open_mad_port(const std::string& device,
                                                 unsigned port) override {
    return host_->open_mad_port(device, port);
  }

 private:
  Result<std::string> record(const std::string& key, const Question& question);

  std::shared_ptr<Host> host_;
  const Instant taken_at_;
  std::mutex mutex_;
  std::map<std::string, Recording::Answer> answers_;
};

// Answers from memory alone, at the time of the recording. Nothing in a recording is a path to
// this machine's files. A call that had not returned does not return here either.
std::shared_ptr<Host> open_recorded_host(std::shared_ptr<const Recording> recording);

}  // namespace ibmedic
