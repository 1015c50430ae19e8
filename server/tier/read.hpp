#pragma once

#include "cache/store/backing.hpp"
#include "net/body_source.hpp"
#include "tier/tier.hpp"

namespace herdless::tier {

// A request for a page that memory lacks.
struct Read {
  net::Loop& loop;
  const policy::Request& request;
  bool needs_entry;       // the page may be assembled with ESI, so it has to be in memory
  bool sends_from_files;  // the connection can use sendfile
  bool can_compress;      // the compressor has time for another page
};

// What a tier found for a Read.
struct Copy {
  cache::BackingCopy stored;
};

}  // namespace herdless::tier
