#include "collectors/driver/boot_loader.h"

#include <fmt/core.h>

#include "collectors/driver/module_file.h"
#include "collectors/node/system.h"

namespace ibmedic {
namespace {

constexpr std::size_t menu_limit = 4 * mebibyte;
constexpr std::string_view image_prefix = "vmlinuz-";

// The words of a line as a shell would part them, without their quotes.
// wordexp() would also expand variables and patterns, and Windows lacks it.
Strings shell_words(std::string_view line) {
  Strings words;
  char open_quote = 0;
  bool in_word = false;
  for (const char letter : line) {
    if (open_quote == 0 && !in_word && letter == '#') break;
    if (open_quote == 0 && (letter == ' ' || letter == '\t' || letter == '\r')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (open_quote == 0 && (letter == '"' || letter == '\'')) {
      open_quote = letter;
    } else if (letter == open_quote) {
      open_quote = 0;
    } else {
      words.back() += letter == '\t' ? ' ' : letter;
    }
  }
  return words;
}

Reading<std::string> kernel_of_image(std::string_view path) {
  const std::string_view file = base_name(path);
  if (!file.starts_with(image_prefix)) return {};
  return parse_kernel_release(file.substr(image_prefix.size()));
}

// Keeps only the settings with these names, as "name=value". The others are dropped, since they can
// hold a kernel command line with secrets in it.
Host::Extractor settings_named(const Strings& names) {
  return [names](OpenFile& file) -> Result<std::string> {
    std::string kept;
    const Outcome outcome = file.for_each_line(mebibyte, [&](std::string_view line) {
      line = trim(line);
      const std::string_view name = line.substr(0, line.find_first_of("= \t"));
      if (name.size() == line.size() || !contains(names, name)) return;
      const std::string_view value = line.substr(name.size() + 1);
      const bool is_shell = name.starts_with("GRUB_");
      // Of two settings with one name the last counts. find_fact() takes the first, so the order is
      // reversed.
      kept.insert(0, fmt::format("{}={}\n", name,
                                 is_shell ? join(shell_words(value), " ") : std::string(value)));
    });
    if (!outcome) return outcome.error();
    return kept;
  };
}

class Grub {
 public:
  explicit Grub(Files& files) : files_(files) {
    for (const std::string directory : {"/boot/grub", "/boot/grub2"}) {
      if (menu_.absent()) menu_ = read(directory + "/grub.cfg", extract_grub_menu);
      if (environment_.absent())
        environment_ = read(directory + "/grubenv", settings_named({"next_entry", "saved_entry"}));
    }
  }

  // Empty when nothing says which entry is next.
  std::string entry() {
    if (std::string once = setting("next_entry"); !once.empty()) return once;
    std::string chosen;
    for (const std::string_view line : split(menu_.or_empty(), '\n')) {
      if (line.starts_with("default\t")) chosen = line.substr(line.find('\t') + 1);
    }
    if (chosen.empty()) {
      const auto defaults = read("/etc/default/grub", settings_named({"GRUB_DEFAULT"}));
      chosen = find_fact(defaults.or_empty(), "GRUB_DEFAULT").or_empty();
    }
    if (chosen.empty() || chosen == "saved" || has_text(chosen, "saved_entry"))
      chosen = setting("saved_entry");
    return chosen.empty() && menu_ ? "0" : chosen;
  }

  Reading<std::string> kernel_of(const std::string& entry) {
    if (!entry.empty() && !has_text(entry, "/")) {
      const std::string facts =
          read("/boot/loader/entries/" + entry + ".conf", settings_named({"linux", "version"}))
              .or_empty();
      if (auto kernel = find_fact(facts, "linux").then(kernel_of_image)) return kernel;
      if (auto kernel = find_fact(facts, "version").then(parse_kernel_release)) return kernel;
    }
    return kernel_in_menu(menu_.or_empty(), entry);
  }

 private:
  // Often only root can read GRUB's files. A denied read is not reported, since the next kernel can
  // still be guessed.
  Reading<std::string> read(const std::string& path, const Host::Extractor& extractor) {
    auto text = files_.host().extract(path, extractor);
    return !text && text.error().cause == Cause::denied ? text : files_.noted(std::move(text));
  }
  std::string setting(std::string_view name) const {
    return find_fact(environment_.or_empty(), name).or_empty();
  }

  Files& files_;
  Reading<std::string> menu_;
  Reading<std::string> environment_;
};

}  // namespace

Result<std::string> extract_grub_menu(OpenFile& file) {
  std::string defaults;
  Strings items;
  // One for each brace that is open: true if it belongs to a menu entry or a submenu.
  std::vector<bool> open_blocks;
  const Outcome outcome = file.for_each_line(menu_limit, [&](std::string_view line) {
    const Strings words = shell_words(line);
    if (words.empty()) return;
    const bool is_item = words.size() > 2 && (words[0] == "menuentry" || words[0] == "submenu");
    if (is_item) {
      auto id = std::find(words.begin(), words.end(), "$menuentry_id_option");
      if (id == words.end()) id = std::find(words.begin(), words.end(), "--id");
      items.push_back(fmt::format("{}\t{}\t{}\t",
                                  std::count(open_blocks.begin(), open_blocks.end(), true),
                                  words[1], words.end() - id > 1 ? id[1] : ""));
    } else if (words.size() > 1 && words[0] == "set" && words[1].starts_with("default=")) {
      if (!has_text(words[1], "next_entry")) defaults = "default\t" + words[1].substr(8) + "\n";
    } else if (words.size() > 1 && words[0].starts_with("linux") && !items.empty() &&
               items.back().ends_with('\t')) {
      items.back() += kernel_of_image(words[1]).or_empty();
    }
    if (words.back() == "{") open_blocks.push_back(is_item);
    if (words[0] == "}" && !open_blocks.empty()) open_blocks.pop_back();
  });
  if (!outcome) return outcome.error();
  return defaults + join(items, "\n");
}

Reading<std::string> kernel_in_menu(std::string_view menu, std::string_view entry) {
  const auto steps = split(entry, '>');
  std::size_t depth = 0;
  std::uint64_t position = 0;
  for (const std::string_view line : split(menu, '\n')) {
    const auto fields = split(line, '\t');
    if (fields.size() != 4) continue;
    const std::uint64_t own_depth = parse_decimal(fields[0]).value_or(0);
    if (own_depth < depth) break;
    if (own_depth > depth) continue;
    const std::string_view step = steps[depth];
    if (!parse_decimal(step).is(position++) && step != fields[1] && step != fields[2]) continue;
    if (++depth == steps.size())
      return fields[3].empty() ? Error{} : parse_kernel_release(fields[3]);
    position = 0;
  }
  return {};
}

Reading<NextKernel> read_next_kernel(Files& files, const Strings& installed) {
  const auto boot = files.list("/boot");
  if (!boot) return boot.error();
  Grub grub(files);
  const std::string entry = grub.entry();
  if (const auto kernel = grub.kernel_of(entry)) return NextKernel{*kernel};

  // The menu gave no answer. An entry's name usually contains its kernel's release, and failing
  // that the highest kernel is the guess, since GRUB lists it first.
  std::string named;
  std::string highest;
  for (const std::string& kernel : installed) {
    if (has_text(entry, kernel) && kernel.size() > named.size()) named = kernel;
    if (contains(*boot, std::string(image_prefix) + kernel) && natural_less(highest, kernel))
      highest = kernel;
  }
  if (!named.empty()) return NextKernel{named};
  if (highest.empty()) return {};
  return NextKernel{highest, true};
}

}  // namespace ibmedic
