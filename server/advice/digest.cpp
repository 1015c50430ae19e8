#include "advice/digest.hpp"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <random>

#include <array>
#include "http/text/text.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_changes = 48;
constexpr std::string_view digits = "0123456789";

// These characters are chosen so that a token, a time or a URL is one word.
bool is_of_a_word(char c) {
  return http::is_alpha(c) || http::is_digit(c) || c < 0 ||
         std::string_view("+/=_.:%-@\\").find(c) != std::string_view::npos;
}

// Recognises a time of day, or a Unix time in seconds, milliseconds, microseconds or nanoseconds.
bool looks_like_a_time(std::string_view word) {
  const size_t first = word.find_first_of(digits);
  if (first == std::string_view::npos) return false;
  const std::string_view rest = word.substr(first);
  const std::string_view number = rest.substr(0, rest.find_first_not_of(digits));
  if (std::ranges::count_if(word, http::is_digit) + 7 < std::ssize(word)) return false;
  return rest.find(':') < rest.find_last_of(digits) || (number.size() == 14 && number.starts_with("20")) ||
         (number.size() >= 10 && number.size() % 3 == 1 && number >= "17" && number < "21");
}

bool looks_like_a_number(std::string_view word) {
  const auto count = std::ranges::count_if(word, http::is_digit);
  return count > 0 && count + 4 >= std::ssize(word);
}

bool introduces_a_secret(std::string_view word) {
  const std::string lower = http::lowercase(word.substr(0, 64));
  return std::ranges::any_of(
      std::to_array<std::string_view>({"token", "csrf", "xsrf", "secret", "session", "passw", "key"}),
      [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

// All times count as one word. The last pair is of the last word and the end.
template <typename Visit>
void for_each_pair(std::string_view text, const Visit& visit) {
  uint32_t before = 0;
  for (const char *at = text.data(), *const end = at + text.size();;) {
    const char* const start = std::find_if(at, end, is_of_a_word);
    at = std::find_if_not(start, end, is_of_a_word);
    const std::string_view word(start, static_cast<size_t>(at - start));
    const uint32_t own = digest_of(looks_like_a_time(word) ? "00:00" : word);
    visit(std::rotl(before, 7) * 0x9e3779b1U + own, word);
    if (word.empty()) return;
    before = own;
  }
}

}  // namespace

bool looks_like_a_token(std::string_view word) {
  const auto kind_of = [](char c) {
    return http::is_digit(c) ? 1 : c >= 'A' && c <= 'Z' ? 2 : http::is_alpha(c) ? 3 : 0;
  };
  size_t turns = 0;
  for (size_t i = 1; i < word.size(); ++i)
    turns += kind_of(word[i - 1]) != kind_of(word[i]) && kind_of(word[i - 1]) * kind_of(word[i]) != 0 ? 1 : 0;
  return word.size() >= 6 && turns >= 2 && 6 * turns >= std::min<size_t>(word.size(), 40);
}

uint32_t digest_of(std::string_view text) {
  static const uint64_t key = uint64_t{std::random_device()()} << 32U | std::random_device()();
  return static_cast<uint32_t>(XXH3_64bits_withSeed(text.data(), text.size(), key));
}

uint32_t pair_at(std::string_view text, size_t offset) {
  while (offset < text.size() && is_of_a_word(text[offset])) ++offset;
  size_t start = offset;
  for (int words = 0; words < 2; ++words) {
    while (start > 0 && !is_of_a_word(text[start - 1])) --start;
    while (start > 0 && is_of_a_word(text[start - 1])) --start;
  }
  uint32_t last = 0;
  for_each_pair(text.substr(start, offset - start), [&](uint32_t pair, std::string_view word) {
    if (!word.empty()) last = pair;
  });
  return last;
}

Change change_at(const Changes& changes, uint32_t slot) {
  const auto found = std::ranges::lower_bound(changes, slot, {}, &Change::slot);
  return found != changes.end() && found->slot == slot ? *found : Change{slot};
}

bool overflows(const Changes& changes) {
  return std::ranges::count(changes, Change::overflow_slot, &Change::slot) > 0;
}

Baseline::Baseline(std::string_view text) {
  for_each_pair(text, [&](uint32_t pair, std::string_view) { pairs_.push_back(pair); });
  std::ranges::sort(pairs_);
  pairs_.erase(std::unique(pairs_.begin(), pairs_.end()), pairs_.end());
  pairs_.shrink_to_fit();
}

bool Baseline::has_pair(uint32_t pair) const {
  return std::ranges::binary_search(pairs_, pair);
}

Changes Baseline::changes_in(std::string_view text) const {
  std::map<uint32_t, Change> changes;
  Change* open = nullptr;
  uint32_t last_known = 0;
  std::array<std::string_view, 4> recent;  // the latest last
  for_each_pair(text, [&](uint32_t pair, std::string_view word) {
    const std::string_view word_before = recent.back();
    const bool follows_a_secret_name =
        open != nullptr && std::any_of(recent.begin(), recent.end() - 1, introduces_a_secret);
    std::shift_left(recent.begin(), recent.end(), 1);
    recent.back() = word;
    if (has_pair(pair)) {
      open = nullptr;
      last_known = pair;
      return;
    }
    if (open == nullptr) {
      const uint32_t own = std::max(last_known, Change::overflow_slot + 1);
      const uint32_t slot =
          changes.size() < most_changes || changes.contains(own) ? own : Change::overflow_slot;
      open = &changes.try_emplace(slot, Change{slot}).first->second;
    } else {
      // A change's last pair ends in a word that is not part of it.
      ++open->words;
      const bool is_random = looks_like_a_token(word_before);
      open->has_number |= looks_like_a_number(word_before);
      open->has_random |= is_random;
      open->has_secret |= is_random && (follows_a_secret_name || word_before.starts_with('/') ||
                                        word_before.find("://") != std::string_view::npos);
    }
    open->content = open->content * 31 + pair;
  });
  Changes ordered;
  for (const auto& [slot, change] : changes) ordered.push_back(change);
  return ordered;
}

}  // namespace herdless::advice
