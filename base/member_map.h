#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

namespace ibmedic {

// The members of a JSON object, in the order in which they were added. nlohmann-json's own
// ordered_map compares a key with every other, which makes reading or building a large object
// quadratic. The index here is a tree, so no choice of keys can slow it down.
template <class Key, class Value, class... Unused>
class MemberMap : private std::list<std::pair<const Key, Value>> {
  using List = std::list<std::pair<const Key, Value>>;

 public:
  // The library asks for the names of a standard map.
  // NOLINTBEGIN(readability-identifier-naming)
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = std::equal_to<>;
  // NOLINTEND(readability-identifier-naming)
  using List::begin, List::end, List::cbegin, List::cend, List::empty, List::size, List::max_size;
  using typename List::const_iterator, typename List::iterator, typename List::size_type,
      typename List::value_type;

  MemberMap() = default;
  template <class Iterator>
  MemberMap(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace(first->first, first->second);
  }
  MemberMap(const MemberMap& other) : MemberMap(other.begin(), other.end()) {}
  MemberMap(MemberMap&&) noexcept = default;
  MemberMap& operator=(const MemberMap&) = delete;
  MemberMap& operator=(MemberMap&&) = delete;
  ~MemberMap() = default;

  iterator find(std::string_view key) {
    if (index_) {
      const auto found = index_->find(key);
      return found == index_->end() ? end() : found->second;
    }
    auto member = begin();
    while (member != end() && member->first != key) ++member;
    return member;
  }

  std::pair<iterator, bool> emplace(Key key, Value value) {
    if (const auto known = find(key); known != end()) return {known, false};
    const auto added = List::emplace(end(), std::move(key), std::move(value));
    if (index_) {
      index_->emplace(added->first, added);
    } else if (size() > most_without_index) {
      index_ = std::make_unique<Index>();
      for (auto member = begin(); member != end(); ++member) index_->emplace(member->first, member);
    }
    return {added, true};
  }

  Value& operator[](const Key& key) { return emplace(key, Value()).first->second; }

  iterator erase(iterator member) {
    if (index_) index_->erase(member->first);
    return List::erase(member);
  }

  void clear() {
    index_.reset();
    List::clear();
  }

 private:
  // Nearly all objects are small, and for them an index would cost more than it saves.
  static constexpr std::size_t most_without_index = 32;
  using Index = std::map<std::string_view, iterator>;
  std::unique_ptr<Index> index_;
};

}  // namespace ibmedic
