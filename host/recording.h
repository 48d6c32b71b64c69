#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "host/host.h"

namespace ibmedic {

class Fields;

// A host's answers, by question. Absent files are not stored, since any question that the recording
// lacks is answered with absent.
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
  Host& off_the_record() override { return *host_; }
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

// Returns a host that answers from the recording alone, and whose clock stands at the time of the
// recording. It never opens a file of this machine. A call that had not returned when the recording
// was made does not return here either.
std::shared_ptr<Host> open_recorded_host(std::shared_ptr<const Recording> recording);

}  // namespace ibmedic
