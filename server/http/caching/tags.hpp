#pragma once

#include <vector>
#include "http/message/fields.hpp"

namespace herdless::http {

// Returns the `known` tags, followed by those of every field in which apps send tags. Each appears once, and
// single spaces separate them.
std::string tags_of(const Fields& response, std::string_view known = {});

// Removes and returns the next tag of a list with spaces or commas. The result is empty at the end of the
// list.
std::string_view take_tag(std::string_view& list);

// The strings of Cache-Groups or Cache-Group-Invalidation (RFC 9875) as tags, where a space is `%20`.
std::vector<std::string> groups_in(const Fields& response, std::string_view name);

}  // namespace herdless::http
