#pragma once

#include "cli/probe/exchange.h"
#include "cli/probe/hosts/messages.h"

// One host's part in `probe --hosts`. There is no coordinator, so any host may be missing:
//
// 1. It calls every other host, until all have answered or the wait is over.
// 2. It leads the tests with its partners, and follows in those that others lead. A host is in one
//    test at a time, and a caller that finds it in one comes back.
// 3. It gives its results to every host, and stays until it has theirs.
namespace ibmedic::probing {

struct Timeouts {
  Duration arrival = 2min;  // for the other hosts to start
  Duration answer = 10s;    // for one connection or message
  Duration tests = 5min;    // for one host to lead all of its tests
  Duration recall = 2s;     // between two calls to a host that is awaited
};

struct Participant {
  Strings names;  // of every host
  std::size_t own = 0;
  HostReport offer;  // its ports, or its refusal
  Timeouts timeouts;
  // An error with Cause::invalid is one that waiting will not end.
  std::function<Result<SharedStream>(std::size_t host)> call;
  // Runs this end of one test. It is never called twice at once.
  std::function<Result<Measurement>(std::size_t port, Role, const SharedStream&)> test;
};

// A host that refuses only tells the others so, and learns nothing of their tests.
// It fails if no thread can be started to answer the others.
Result<HostReports> run_rendezvous(const Participant& participant, StreamListener& listener);

}  // namespace ibmedic::probing
