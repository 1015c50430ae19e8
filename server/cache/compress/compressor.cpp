#include "cache/compress/compressor.hpp"

#include "cache/compress/encoder.hpp"

namespace herdless::cache {

Compressor::~Compressor() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Compressor::enqueue(const Entry& entry) {
  if (!entry.claim_forms()) return;
  queued_bytes_ += entry.footprint();
  {
    const std::lock_guard lock(mutex_);
    queue_.emplace_back(&entry);
  }
  changed_.notify_one();
}

void Compressor::run() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    const EntryPtr entry = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    const bool has_left_the_store = entry->use_count() == 1;
    try {
      if (!has_left_the_store) make_forms(*entry);
    } catch (const std::exception&) {
      // The system is out of memory, and the entry goes on being served as it is.
    }
    queued_bytes_ -= entry->footprint();
  }
}

void Compressor::make_forms(const Entry& entry) {
  Entry::EncodedBodies bodies;
  for (size_t i = 0; i < bodies.size(); ++i) {
    bodies[i] = encode(store_.memory(), entry.body(), http::codings[i]);
    if (!store_.make_room()) bodies[i].reset();
  }
  entry.set_forms(bodies);
  store_.make_room();
  ++compressed_;
}

}  // namespace herdless::cache
