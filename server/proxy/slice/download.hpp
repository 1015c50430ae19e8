#pragma once

#include "proxy/fetch/fetch.hpp"

namespace herdless::proxy {

// One version of a large file.
struct SlicedFile {
  cache::Outline outline;
  http::Fields fields;          // of its stored head
  cache::FlightPtr subrequest;  // only for its request, which is a stranger's
  bool is_for_a_seek = false;
};

// Both run as tasks of their own, which store each slice and stream it to those who wait.

// Goes on from the head of a flight's answer, for as long as anyone reads on from the start.
void slice_answer(Worker& worker, std::shared_ptr<const Site> site, cache::FlightPtr flight,
                  const cache::Outline& outline, std::unique_ptr<Fetch> fetch);
// Asks the origin for the slices of a download that Downloads::join() has started.
void fetch_slices(Worker& worker, std::shared_ptr<const Site> site, SlicedFile file,
                  Downloads::DownloadPtr download, uint64_t first, uint64_t end);

// In memory or on disk.
bool has_slice(Storage& storage, const std::string& key);

}  // namespace herdless::proxy
