#pragma once

#include "base/stored.h"
#include "collectors/reader.h"

namespace ibmedic {

// As Host::ask_kernel(), for a value that base/stored.h can write. It is turned into text only for
// a capture.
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

// The same, for a question that opens something of the RDMA stack. Absent during a repair.
template <class Question>
auto ask_rdma(Host& host, const Round& round, const std::string& topic, Question question) {
  return ask_kernel(host, topic, [&]() -> std::invoke_result_t<Question> {
    const auto claim = round.rdma->claim();
    if (!claim) return claim.error();
    return question();
  });
}

}  // namespace ibmedic
