#pragma once

#include "http/fields.hpp"

namespace herdless::http {

// The tags of Surrogate-Key and Cache-Tag, separated by single spaces. Either field may separate them by
// spaces or by commas.
inline std::string tags_of(const Fields& response) {
  std::string tags;
  for (const std::string_view name : {"Surrogate-Key", "Cache-Tag"}) {
    const std::string text = response.joined(name);
    for (size_t start = 0, end = 0; (start = text.find_first_not_of(" \t,", end)) != std::string::npos;) {
      end = text.find_first_of(" \t,", start);
      append(tags, tags.empty() ? "" : " ", std::string_view(text).substr(start, end - start));
    }
  }
  return tags;
}

}  // namespace herdless::http
