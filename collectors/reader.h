#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectors/files.h"
#include "collectors/lanes.h"
#include "collectors/settings.h"
#include "host/rdma/access.h"
#include "model/snapshot.h"

namespace ibmedic {

struct Round {
  Instant now;
  std::shared_ptr<const CollectorSettings> settings;
  bool fresh = false;  // if set, everything is read anew and no cached value is used
  std::shared_ptr<const RdmaAccess> rdma;
};

// Paces the reading of something that seldom changes.
class Refresh {
 public:
  // Returns whether it is time to read. If so, it takes for granted that the caller reads now.
  bool due(const Round& round, Duration period, bool changed = false) {
    if (last_ && !changed && !round.fresh && round.now.steady - *last_ < period) return false;
    last_ = round.now.steady;
    return true;
  }

 private:
  std::optional<Duration> last_;
};

// A unit of reading that can hang without holding up any other. It is either a collector or one of
// a collector's parts, such as a device, and it is kept from one collection to the next.
class Reader {
 public:
  using Parts = std::vector<std::shared_ptr<Reader>>;

  Reader(std::shared_ptr<Host> host, std::string subject)
      : files_(std::move(host)), subject_(std::move(subject)) {}
  virtual ~Reader() = default;

  // Runs on a worker thread, never twice at once. Returns the readers to run next.
  virtual Parts read(const Round& round) = 0;

  // Puts the result into the snapshot once read() has returned. Returns false if the reading failed
  // as a whole.
  virtual bool store(Snapshot& snapshot) = 0;
  // The same for a glance at a round that goes on, so store() must find all as it was.
  virtual bool store_copy(Snapshot& snapshot) { return store(snapshot); }
  // Runs in place of store() if read() has not returned by the deadline. read() is then still
  // running on its thread, so this must touch no member that read() uses.
  virtual void store_stuck(Snapshot& snapshot, const Error& error, Duration stuck_for) = 0;
  // Runs after the readers that read() returned have stored their results.
  virtual void complete(Snapshot& /*snapshot*/) {}

  Files& files() { return files_; }
  const std::string& subject() const { return subject_; }
  const Lane& lane() const { return lane_; }

 protected:
  // Call it only from the constructor or from read().
  void set_lane(Lane lane) { lane_ = std::move(lane); }

 private:
  Files files_;
  std::string subject_;
  Lane lane_;
};

// The base of a collector that fills one member of the snapshot from files that seldom change.
template <class T>
class SlowReader : public Reader {
 public:
  SlowReader(std::shared_ptr<Host> host, std::string subject, Reading<T> Snapshot::*member)
      : Reader(std::move(host), std::move(subject)), member_(member) {}

  Parts read(const Round& round) override {
    if (refresh_.due(round, round.settings->slow_period, has_changed(round))) value_ = load(round);
    return {};
  }
  bool store(Snapshot& snapshot) override {
    snapshot.*member_ = value_;
    return !value_.failed() && (!value_ || is_whole(*value_));
  }
  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.*member_ = error;
  }

 private:
  virtual Reading<T> load(const Round& round) = 0;
  // This runs in every round, so it must be cheap. Returning true makes load() run before it is
  // due.
  virtual bool has_changed(const Round& /*round*/) { return false; }
  virtual bool is_whole(const T& /*value*/) const { return true; }

  Reading<T> Snapshot::*member_;
  Reading<T> value_;
  Refresh refresh_;
};

// Keeps one reader for each entry of a directory, as entries come and go.
template <class Part>
class PartsByName {
 public:
  explicit PartsByName(std::shared_ptr<Host> host) : host_(std::move(host)) {}

  std::vector<std::shared_ptr<Part>> follow(const Strings& names) {
    std::map<std::string, std::shared_ptr<Part>> kept;
    std::vector<std::shared_ptr<Part>> listed;
    listed.reserve(names.size());
    for (const std::string& name : names) {
      auto known = parts_.extract(name);
      const auto entry = known ? kept.insert(std::move(known)).position
                               : kept.emplace(name, std::make_shared<Part>(host_, name)).first;
      listed.push_back(entry->second);
    }
    // The reader of a vanished entry is kept while a thread is stuck in it. Otherwise the entry
    // would get a new reader when it returns, and a second thread could get stuck.
    for (auto& [name, part] : parts_) {
      if (part.use_count() > 1) kept.emplace(name, std::move(part));
    }
    parts_ = std::move(kept);
    return listed;
  }

 private:
  std::shared_ptr<Host> host_;
  std::map<std::string, std::shared_ptr<Part>> parts_;
};

}  // namespace ibmedic
