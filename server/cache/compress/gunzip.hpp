#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace herdless::cache {

constexpr std::string_view gzip_magic = "\x1f\x8b";

// Stops a little past `most` bytes. Nothing if it is damaged or cut short.
std::optional<std::string> gunzip(std::string packed, size_t most);

}  // namespace herdless::cache
