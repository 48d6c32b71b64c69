#pragma once

#include "base/stored.h"
#include "collectors/reader.h"

namespace ibmedic {

// Works like Host::ask_kernel(), but the answer may be of any type that base/stored.h can write. It
// is converted to JSON only when a capture is recorded or replayed.
template <class Question>
auto ask_kernel(Host& host, const std::string& topic, Question question) {
  using Answer = std::invoke_result_t<Question>;
  if (!host.keeps_answers()) return host.is_live() ? question() : Answer();
  const auto to_text = [](const auto& value) { return Result(stored::write(value).dump()); };
  return host.ask_kernel(topic, [&] { return question().then(to_text); })
      .then(Json::parse)
      .then([&](const Json& json) -> Answer {
        std::decay_t<decltype(*question())> value;
        if (const Outcome read = stored::read(json, value); !read)
          return read.error().within(topic);
        return value;
      });
}

// Use this for a question that opens a umad or uverbs device, or RDMA netlink. An open one would
// keep the driver from unloading, so during a repair nothing is asked and the answer is absent.
template <class Question>
auto ask_rdma(Host& host, const Round& round, const std::string& topic, Question question) {
  return ask_kernel(host, topic, [&]() -> std::invoke_result_t<Question> {
    const auto claim = round.rdma->claim();
    if (!claim) return claim.error();
    return question();
  });
}

}  // namespace ibmedic
