#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace herdless::advice {

// With a key of this process's own, so that a short value cannot be found again by trying.
uint32_t digest_of(std::string_view text);

// Its digits, capitals and small letters take turns as no name's do.
bool looks_like_a_token(std::string_view word);

// One place where a body differs from the first that was seen of its page.
struct Change {
  // Slots of their own.
  static constexpr uint32_t of_head = 0;
  static constexpr uint32_t of_the_rest = 1;  // past the most that are kept apart

  uint32_t slot = 0;  // from the words before it
  uint32_t content = 0;
  uint32_t words = 0;
  bool has_number = false;
  bool has_random = false;
  bool has_secret = false;  // something random that is called a token or the like, or is a link
};
// In order of slot.
using Changes = std::vector<Change>;

// An empty one if there is none.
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

// The pairs of words of one body, as digests. A nonce makes a short change in the same slot of each render,
// and so can be told from a name that only some visitors get.
class Baseline {
 public:
  explicit Baseline(std::string_view text = {});

  Changes changes_in(std::string_view text) const;
  size_t size() const { return pairs_.size(); }

 private:
  std::vector<uint32_t> pairs_;  // in order
};

}  // namespace herdless::advice
