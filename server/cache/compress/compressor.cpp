#include "cache/compress/compressor.hpp"

#include "cache/compress/encoder.hpp"

namespace herdless::cache {

void Compressor::enqueue(const Entry& entry) {
  if (!entry.claim_forms()) return;
  queued_bytes_ += entry.footprint();
  thread_.add([this, queued = EntryPtr(&entry)] {
    const bool has_left_the_store = queued->use_count() == 1;
    try {
      if (!has_left_the_store) make_forms(*queued);
    } catch (const std::exception&) {
      // The system is out of memory, and the entry goes on being served as it is.
    }
    queued_bytes_ -= queued->footprint();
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

}  // namespace herdless::cache
