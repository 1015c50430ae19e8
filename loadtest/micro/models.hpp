#pragma once

#include <deque>
#include <set>
#include <vector>

// Exact simulations of other ways to evict.
namespace herdless::micro {

struct Page {
  size_t size;
  double seconds;
};

struct Trace {
  std::vector<Page> pages;
  std::vector<size_t> visits;
  size_t capacity = 0;  // bytes, for bodies alone
};

struct Cost {
  double seconds = 0;
  double hits = 0;
  double visits = 0;

  void add(bool hit, const Page& page) {
    ++visits;
    hit ? ++hits : seconds += page.seconds;
  }
  double percent_hits() const { return 100 * hits / visits; }
  double percent_below(const Cost& other) const { return 100 * (1 - seconds / other.seconds); }
};

// An exact cache that evicts the lowest priority. `priority` takes the page, its count of visits, the
// priority of the last victim, and the time.
template <typename Priority>
void run_model(const Trace& trace, Cost& cost, const Priority& priority) {
  std::set<std::pair<double, size_t>> held;
  std::vector<double> priorities(trace.pages.size());
  std::vector<double> counts(trace.pages.size());
  size_t used = 0;
  double floor = 0;
  for (const size_t number : trace.visits) {
    const Page& page = trace.pages[number];
    const bool hit = held.erase({priorities[number], number}) > 0;
    cost.add(hit, page);
    counts[number] = hit ? counts[number] + 1 : 1;
    for (used += hit ? 0 : page.size; used > trace.capacity; held.erase(held.begin())) {
      floor = held.begin()->first;
      used -= trace.pages[held.begin()->second].size;
    }
    priorities[number] = priority(page, counts[number], floor, cost.visits);
    held.emplace(priorities[number], number);
  }
}

inline void run_lru(const Trace& trace, Cost& cost) {
  run_model(trace, cost, [](const Page&, double, double, double time) { return time; });
}

// S3-FIFO (Yang and others, SOSP 2023), for pages of one size.
class S3Fifo {
 public:
  S3Fifo(size_t pages, size_t room) : notes_(pages), room_(room) {}

  // True for a hit.
  bool visit(size_t page) {
    Note& note = notes_[page];
    if (note.is_held) return note.hits = std::min(note.hits + 1, 3), true;
    const bool is_ghost = dropped_ < note.ghost_until;
    while (small_.size() + main_.size() >= room_) small_.size() > room_ / 10 ? sift_small() : sift_main();
    (is_ghost ? main_ : small_).push_back(page);
    note = {.is_held = true};
    return false;
  }

 private:
  struct Note {
    bool is_held = false;
    int hits = 0;
    size_t ghost_until = 0;  // so many have been dropped from the small queue
  };

  void sift_small() {
    const size_t page = small_.front();
    small_.pop_front();
    const bool stays = notes_[page].hits > 1;
    if (stays) main_.push_back(page);
    notes_[page] = {.is_held = stays, .ghost_until = stays ? 0 : ++dropped_ + room_ - room_ / 10};
  }

  void sift_main() {
    const size_t page = main_.front();
    main_.pop_front();
    notes_[page].is_held = notes_[page].hits-- > 0;
    if (notes_[page].is_held) main_.push_back(page);
  }

  std::vector<Note> notes_;
  size_t room_;
  std::deque<size_t> small_;
  std::deque<size_t> main_;
  size_t dropped_ = 0;
};

}  // namespace herdless::micro
