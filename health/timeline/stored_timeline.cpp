#include "health/timeline/stored_timeline.h"

#include <fmt/core.h>

#include <set>

#include "base/stored.h"

namespace ibmedic {
namespace {

// Events of one kind on one subject are kept singly up to this many at once, and then at this pace.
constexpr int events_before_storm = 30;
constexpr Duration calm_pace = 5min;
constexpr Duration longest_fold = 1h;

constexpr std::size_t recent_bytes = 64 * 1024;
// No subject is trimmed below this for the sake of others.
constexpr std::size_t least_share = 32 * 1024;
constexpr std::size_t losses_kept = 8;

// Errs on the large side: the keys and numbers of an event take less, and only a quote or a
// backslash takes two bytes.
std::size_t stored_size(const Event& event) {
  const auto size_of = [](const std::string& text) {
    const auto escaped = std::count_if(text.begin(), text.end(),
                                       [](char letter) { return letter == '"' || letter == '\\'; });
    return text.size() + static_cast<std::size_t>(escaped);
  };
  std::size_t size = 330;
  for (const std::string* text :
       {&event.subject, &event.message, &event.card, &event.peer, &event.check, &event.severity})
    size += size_of(*text);
  for (const std::string& name : event.workloads) size += size_of(name) + 8;
  return size;
}

// The fold takes the latest event's words and place, so that the last event of a port still tells
// its state.
void fold_into(Event& latest, const Event& fold) {
  constexpr std::uint64_t largest_count = std::uint64_t{1} << 52;
  latest.id = fold.id;
  latest.count = std::min(std::min(fold.count, largest_count) + latest.count, largest_count);
  const Duration length = fold.time - fold.after.value_or(fold.time) + latest.steady - fold.steady;
  latest.after = latest.time - std::max(length, 0ms);
  latest.add_workloads(fold.workloads);
  const std::string remark =
      fmt::format(" This is the last of {} like it, which are folded into one.", latest.count);
  latest.message = printable(latest.message, Event::message_limit - remark.size()) + remark;
}

// Returns the object that begins at the first brace of the text, if it ends.
std::string_view first_object(std::string_view text) {
  const std::size_t start = text.find('{');
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = start; at < text.size(); ++at) {
    if (text[at] == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (text[at] == '\\') ++at;
    } else if (text[at] == '{') {
      ++depth;
    } else if (text[at] == '}' && --depth == 0) {
      return text.substr(start, at + 1 - start);
    }
  }
  return {};
}

template <class T>
std::optional<T> read_first_object(std::string_view text) {
  const auto json = Json::parse(first_object(text));
  T value;
  return json && stored::read(*json, value) ? std::optional(std::move(value)) : std::nullopt;
}

std::string_view from_key(std::string_view text, std::string_view key) {
  return text.substr(std::min(text.find(key), text.size()));
}

}  // namespace

void StoredTimeline::add(Event event) {
  std::erase_if(paces, [&](const auto& entry) {
    return entry.second.boot < event.boot || entry.second.calm_at < event.steady;
  });
  EventPace& pace = paces[fmt::format("{} {} {}", event.subject, name_of(event.kind), event.check)];
  pace.boot = event.boot;
  // It stays close above the limit, so that folding ends soon after the storm.
  pace.calm_at = std::min(std::max(pace.calm_at, event.steady) + calm_pace,
                          event.steady + (events_before_storm + 2) * calm_pace);
  const bool is_storm = pace.calm_at - event.steady > events_before_storm * calm_pace;
  const auto fold = std::find_if(events.begin(), events.end(), [&](const Event& other) {
    return other.id == pace.fold && other.kind == event.kind && other.subject == event.subject;
  });
  if (is_storm && fold != events.end() && event.steady - pace.fold_began < longest_fold &&
      fold->workloads.size() < Event::workload_limit) {
    fold_into(event, *fold);
    events.erase(fold);
  } else {
    event.id = ++last_id;
    pace.fold = is_storm ? event.id : 0;
    pace.fold_began = event.steady;
  }
  const auto place =
      std::upper_bound(events.begin(), events.end(), event, std::mem_fn(&Event::is_before));
  events.insert(place, std::move(event));
}

void StoredTimeline::add_loss(TimelineLoss loss) {
  if (losses.size() >= losses_kept) losses.erase(losses.begin());
  losses.push_back(std::move(loss));
}

Events StoredTimeline::overflow() const {
  std::size_t size = 0;
  auto first_kept = events.end();
  for (auto each = events.end(); each != events.begin();) {
    size += stored_size(*--each);
    if (size <= recent_bytes / 4) first_kept = each;
  }
  return size > recent_bytes ? Events(events.begin(), first_kept) : Events();
}

Events merge_events(const Events& older, const Events& recent) {
  std::set<std::uint64_t> recent_ids;
  for (const Event& event : recent) recent_ids.insert(event.id);
  Events all;
  all.reserve(older.size() + recent.size());
  std::copy_if(older.begin(), older.end(), std::back_inserter(all),
               [&](const Event& event) { return !recent_ids.contains(event.id); });
  all.insert(all.end(), recent.begin(), recent.end());
  std::stable_sort(all.begin(), all.end(), std::mem_fn(&Event::is_before));
  return all;
}

void trim_events(Events& events, std::size_t bytes) {
  std::map<std::string, std::size_t> sizes;
  for (const Event& event : events) sizes[event.subject] += stored_size(event);
  const auto total_with = [&](std::size_t share) {
    std::size_t total = 0;
    for (const auto& [subject, size] : sizes) total += std::min(size, share);
    return total;
  };
  std::size_t share = bytes / 3;
  while (share > least_share && total_with(share) > bytes) share -= share / 64;

  sizes.clear();
  std::size_t total = 0;
  Events kept;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s reverse_view.
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    const std::size_t size = stored_size(*event);
    if ((sizes[event->subject] += size) <= share && (total += size) <= bytes)
      kept.push_back(std::move(*event));
  }
  std::reverse(kept.begin(), kept.end());
  events = std::move(kept);
}

StoredTimeline salvage_timeline(std::string_view text) {
  StoredTimeline timeline{
      .machine = read_first_object<Machine>(from_key(text, "\"machine\":")).value_or(Machine()),
      .look = read_first_object<Look>(from_key(text, "\"look\":"))};
  // Each event begins with its id. Each is read by itself, up to where the next one begins.
  constexpr std::string_view key = "\"id\":";
  std::set<std::uint64_t> ids{0};
  for (std::size_t at = text.find(key); at != std::string_view::npos;) {
    const std::size_t next = text.find(key, at + 1);
    auto event = read_first_object<Event>("{" + std::string(text.substr(at, next - at)));
    if (event && ids.insert(event->id).second) timeline.events.push_back(std::move(*event));
    at = next;
  }
  timeline.last_id = *ids.rbegin();
  timeline.events = merge_events({}, timeline.events);
  return timeline;
}

Strings Timeline::notes_since(WallTime since) const {
  Strings all;
  for (const TimelineLoss& loss : losses) {
    if (loss.time >= since) all.push_back(printable(loss.text, 2 * Event::message_limit));
  }
  for (const std::string& note : notes) all.push_back(printable(note, 2 * Event::message_limit));
  return all;
}

void describe(Fields& fields, Timeline& timeline) {
  fields("events", timeline.events);
  fields("losses", timeline.losses);
  fields("notes", timeline.notes);
}

void describe(Fields& fields, TimelineLoss& loss) {
  fields("time_ms", loss.time);
  fields("text", loss.text);
}

void describe(Fields& fields, EventPace& pace) {
  fields("boot", pace.boot);
  fields("calm_at", pace.calm_at);
  fields("fold", pace.fold);
  fields("fold_began", pace.fold_began);
}

void describe(Fields& fields, StoredTimeline& timeline) {
  fields("machine", timeline.machine);
  fields.required("last_id", timeline.last_id);
  fields.required("events", timeline.events);
  fields("look", timeline.look);
  fields("paces", timeline.paces);
  fields("losses", timeline.losses);
  fields("unlogged", timeline.unlogged);
}

}  // namespace ibmedic
