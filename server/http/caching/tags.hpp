#pragma once

#include <vector>
#include "http/message/fields.hpp"

namespace herdless::http {

// The tags in all the fields that apps put them in, after those that are `known`: each once, and separated by
// single spaces.
std::string tags_of(const Fields& response, std::string_view known = {});

// Removes and returns the next tag of a list with spaces or commas. Empty at the end.
std::string_view take_tag(std::string_view& list);

// The strings of Cache-Groups or Cache-Group-Invalidation (RFC 9875) as tags, where a space is `%20`.
std::vector<std::string> groups_in(const Fields& response, std::string_view name);

}  // namespace herdless::http
