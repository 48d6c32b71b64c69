#include "cli/probe/hosts/messages.h"

#include "base/stored.h"

namespace ibmedic::probing {

void describe(Fields& fields, Trouble& trouble) {
  fields("text", trouble.text);
  fields("is_fault", trouble.is_fault);
}

void describe(Fields& fields, OfferedPort& port) {
  fields.required("name", port.name);
  fields("slot", port.slot);
  fields("trouble", port.trouble);
}

void describe(Fields& fields, PortPair& pair) {
  fields.required("leader", pair.leader);
  fields.required("follower", pair.follower);
}

void describe(Fields& fields, PairTest& test) {
  fields.required("partner", test.partner);
  fields.required("ports", test.ports);
  fields("trouble", test.trouble);
  fields("gbps_out", test.gbps_out);
  fields("gbps_back", test.gbps_back);
  fields("latency_microseconds", test.latency_microseconds);
}

void describe(Fields& fields, HostReport& report) {
  fields("refusal", report.refusal);
  fields("ports", report.ports);
  fields("is_final", report.is_final);
  fields("tests", report.tests);
}

void describe(Fields& fields, HostMessage& message) {
  fields.required("word", message.kind);
  fields.required("from", message.from);
  fields("to", message.to);
  fields("roster_hash", message.roster_hash);
  fields("reason", message.reason);
  fields("report", message.report);
  fields("pairs", message.pairs);
}

namespace {

// A message is a line with this and its size, and then its JSON in lines that a stream can carry.
constexpr std::string_view message_opening = "ibmedic probe --hosts ";
constexpr int message_version = 1;
constexpr std::size_t message_line_limit = 2048;
constexpr std::size_t message_limit = 256 * 1024;
constexpr std::size_t trouble_limit = 300;

Error not_a_probe() { return invalid("it is no `ibmedic probe --hosts` of this version"); }

Result<HostMessage> vetted(HostMessage message) {
  HostReport& report = message.report;
  if (report.ports.size() > port_count_limit || message.pairs.size() > port_count_limit ||
      report.tests.size() > report.ports.size() * partners_tried)
    return not_a_probe();
  for (std::string* text : {&message.from, &message.to, &message.reason, &report.refusal})
    *text = printable(*text, 2 * trouble_limit);
  for (OfferedPort& port : report.ports) {
    port = {printable(port.name),
            printable(port.slot),
            {printable(port.trouble.text, trouble_limit), port.trouble.is_fault}};
  }
  for (PairTest& test : report.tests) {
    test.trouble.text = printable(test.trouble.text, trouble_limit);
    if (test.ports.leader >= report.ports.size() || (!test.trouble && !test.has_figures()))
      return not_a_probe();
  }
  return message;
}

}  // namespace

Trouble Trouble::of(const Error& error) {
  return {printable(error.message.empty() ? name_of(error.cause) : error.message, trouble_limit),
          error.cause == Cause::failed};
}

bool PairTest::has_figures() const {
  const auto is_figure = [](double figure) { return figure > 1e-9 && figure < 1e9; };
  return is_figure(gbps_out) && is_figure(gbps_back) && is_figure(latency_microseconds);
}

std::string_view name_of(MessageKind kind) {
  switch (kind) {
    case MessageKind::news: return "news";
    case MessageKind::test: return "test";
    case MessageKind::later: return "later";
    case MessageKind::no: return "no";
  }
  return {};
}

Outcome send_message(LineStream& stream, const HostMessage& message) {
  Json json = stored::write(message);
  json.set("version", message_version);
  const std::string body = json.dump();
  std::string lines = std::string(message_opening) + std::to_string(body.size());
  for (std::size_t at = 0; at < body.size(); at += message_line_limit)
    lines += "\n" + body.substr(at, message_line_limit);
  return stream.send(lines);
}

Result<HostMessage> receive_message(LineStream& stream, Duration patience,
                                    const std::atomic<bool>& is_over) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto next_line = [&]() -> Result<std::string> {
    for (;;) {
      auto line = stream.receive(100ms);
      if (line) return line;
      if (line.error().cause == Cause::invalid) return not_a_probe();
      if (line.error().cause != Cause::timed_out) return failure("it has closed the connection");
      if (is_over || std::chrono::steady_clock::now() >= deadline)
        return Error{Cause::timed_out, "it is silent"};
    }
  };
  const auto opening = next_line();
  if (!opening) return opening.error();
  if (!opening->starts_with(message_opening)) return not_a_probe();
  const std::uint64_t size = parse_decimal(opening->substr(message_opening.size())).value_or(0);
  if (size > message_limit) return not_a_probe();
  std::string body;
  while (body.size() < size) {
    const auto line = next_line();
    if (!line) return line.error();
    // Only full lines are taken, so that a flood of empty ones cannot go on for ever.
    if (line->size() != std::min<std::size_t>(message_line_limit, size - body.size()))
      return not_a_probe();
    body += *line;
  }
  auto message = from_document<HostMessage>(body, message_version);
  return message ? vetted(std::move(*message)) : not_a_probe();
}

}  // namespace ibmedic::probing
