#pragma once

#include "config/setting.hpp"

namespace herdless::config {

// Of the settings of a route that affect sharing. It is stored with each page, so a file that has not changed
// must keep it for good: a setting that came after release 0.1.0 counts only while it differs from its
// default.
uint64_t digest_of(const Type& route);

}  // namespace herdless::config
