#include "cache/compress/compressor.hpp"

#include "cache/compress/encoder.hpp"

namespace herdless::cache {

void Compressor::ask_for_forms(const Entry& entry) {
  if (!entry.lacks_forms() || is_full(entry.body().size) || !entry.claim_forms()) return;
  // Looking costs less than waking a thread does.
  if (!looks_random(entry.body())) return enqueue(entry, &Compressor::make_forms);
  entry.set_forms({});
  ++compressed_;
}

void Compressor::ask_for_deflated(const Entry& entry) {
  constexpr size_t largest_at_once = size_t{64} << 10U;
  const Layout& layout = *entry.layout();
  const bool is_small = layout.size() <= largest_at_once;
  if ((!is_small && is_full(entry.body().size)) || !layout.claim_deflating()) return;
  is_small ? make_deflated(entry) : enqueue(entry, &Compressor::make_deflated);
}

void Compressor::enqueue(const Entry& entry, void (Compressor::*job)(const Entry&)) {
  Lane& lane = lanes_[lane_for(entry.body().size)];
  lane.queued_bytes += entry.footprint();
  lane.thread.add([this, &lane, job, queued = EntryPtr(&entry)] {
    const bool has_left_the_store = queued->use_count() == 1;
    try {
      if (!has_left_the_store) (this->*job)(*queued);
    } catch (const std::exception&) {
      // The system is out of memory, and the entry goes on being served as it is.
    }
    lane.queued_bytes -= queued->footprint();
  });
}

void Compressor::make_forms(const Entry& entry) {
  Entry::EncodedBodies bodies;
  for (size_t i = 0; i < bodies.size(); ++i) {
    bodies[i] = encode(store_.memory(), entry.body(), http::codings[i]);
    if (!store_.evict()) bodies[i].reset();
  }
  entry.set_forms(bodies);
  store_.evict();
  ++compressed_;
}

void Compressor::make_deflated(const Entry& entry) {
  const Layout& layout = *entry.layout();
  if (auto made = deflate_runs(entry.memory(), layout)) layout.set_deflated(std::move(*made));
  store_.note_growth();
}

}  // namespace herdless::cache
