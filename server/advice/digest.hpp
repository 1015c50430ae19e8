#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace herdless::advice {

// The digest has a key that is random for each process, so that a short value cannot be found by guessing.
uint32_t digest_of(std::string_view text);

// Whether digits, capitals and small letters alternate more often than they do in any name.
bool looks_like_a_token(std::string_view word);

// Returns the digest of the word at or before this offset, together with the word before that.
uint32_t pair_at(std::string_view text, size_t offset);

// One place where a body differs from the first that was seen of its page.
struct Change {
  // These two slots are reserved.
  static constexpr uint32_t head_slot = 0;
  static constexpr uint32_t overflow_slot = 1;  // for changes beyond the most that are kept apart

  uint32_t slot = 0;  // identifies the place, by a digest of the words before it
  uint32_t content = 0;
  uint32_t words = 0;
  bool has_number = false;
  bool has_random = false;
  bool has_secret = false;  // it has a random word that is named like a token, or is a link
};
// A body's changes are sorted by slot.
using Changes = std::vector<Change>;

// Returns an empty change if the slot has none.
Change change_at(const Changes& changes, uint32_t slot);
// Whether there are too many to keep apart.
bool overflows(const Changes& changes);

// Visits each slot in which the two differ.
template <typename Visit>
void for_each_difference(const Changes& one, const Changes& other, const Visit& visit) {
  for (const Change& change : one) {
    if (const Change theirs = change_at(other, change.slot); theirs.content != change.content)
      visit(change, theirs);
  }
  for (const Change& change : other) {
    if (const Change ours = change_at(one, change.slot); ours.content == 0 && change.content != 0)
      visit(ours, change);
  }
}

// The digests of one body's pairs of adjacent words. A nonce makes a short change in the same slot of every
// render, which tells it apart from a name that only some visitors get.
class Baseline {
 public:
  explicit Baseline(std::string_view text = {});

  Changes changes_in(std::string_view text) const;
  bool has_pair(uint32_t pair) const;
  size_t size() const { return pairs_.size(); }

 private:
  std::vector<uint32_t> pairs_;  // sorted
};

}  // namespace herdless::advice
