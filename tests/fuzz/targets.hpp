#pragma once

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace herdless::fuzz {

// Each takes any bytes, and aborts if a promise is broken.
void message(std::string_view input);     // heads, framing and chunks, from either side
void fields(std::string_view input);      // every parser of a field value or a URL, and the policy on top
void config(std::string_view input);      // the YAML loader, durations, sizes and addresses
void esi(std::string_view input);         // ESI markup, and the URLs that it names
void connection(std::string_view input);  // a client's bytes and an origin's, through the whole proxy
void http2(std::string_view input);       // the same, with a client's frames

struct Target {
  std::string_view name;  // and of its folder in corpus/
  void (*run)(std::string_view);
};
inline constexpr Target targets[]{{"message", message}, {"fields", fields},         {"config", config},
                                  {"esi", esi},         {"connection", connection}, {"http2", http2}};

inline void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << '\n';
  std::abort();
}

// Where an input has two parts, this line separates them.
inline std::string_view take_first_part(std::string_view& input) {
  constexpr std::string_view separator = "=====\n";
  const std::string_view first = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(first.size() + separator.size(), input.size()));
  return first;
}

}  // namespace herdless::fuzz
