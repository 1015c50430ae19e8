#include "http/message/fields.hpp"

#include <algorithm>

namespace herdless::http {

Fields Fields::from_wire(std::string_view lines) {
  Fields fields;
  fields.text_.reserve(lines.size());
  while (!lines.empty()) {
    const Field field = take_field(lines);
    fields.add(field.name, field.value);
  }
  return fields;
}

const Fields::Span* Fields::scan_for(std::string_view name, Signature signature, const Span* from) const {
  const Span* const end = spans_.data() + spans_.size();
  for (;; ++from) {
    while (from != end && from->signature != signature) ++from;
    if (from == end) return nullptr;
    if (iequals(field_of(*from).name, name)) return from;
  }
}

size_t Fields::count(std::string_view name) const {
  size_t found = 0;
  for_each_value(name, [&](std::string_view) { ++found; });
  return found;
}

std::string Fields::joined(std::string_view name) const {
  std::string out;
  for_each_value(name, [&](std::string_view value) { append(out, out.empty() ? "" : ", ", value); });
  return out;
}

std::string_view Fields::whole(std::string_view name) const {
  thread_local std::string several;
  return count(name) > 1 ? several = joined(name) : value(name);
}

bool Fields::has_token(std::string_view name, std::string_view token) const {
  bool found = false;
  for_each_item(name, [&](std::string_view item) { found = found || iequals(item, token); });
  return found;
}

void Fields::add(std::string_view name, std::string_view value) {
  add_span(text_.size(), name, value, signature_of(name));
  append(text_, name, ": ", value, "\r\n");
}

void Fields::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Fields::remove(std::string_view name) {
  if (may_have(name)) remove_if([&](Field field) { return iequals(field.name, name); });
}

void Fields::clear() {
  text_.clear();
  spans_.clear();
  filter_ = {};
}

void remove_hop_by_hop(Fields& fields) {
  static constexpr auto always =
      name_list({"Connection", "Keep-Alive", "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding",
                 "Content-Length", "Upgrade", "HTTP2-Settings", "Proxy-Authenticate",
                 "Proxy-Authentication-Info", "Proxy-Authorization"});
  std::vector<std::string> named;
  fields.for_each_item("Connection", [&](std::string_view name) {
    const bool ordinary = iequals(name, "close") || iequals(name, "keep-alive");
    if (!ordinary && !iequals(name, "Host")) named.push_back(lowercase(name));
  });
  fields.remove_among_if(always.filter, [](Field field) { return is_one_of(field.name, always.names); });
  if (named.empty()) return;
  std::sort(named.begin(), named.end());
  fields.remove_if(
      [&](Field field) { return std::binary_search(named.begin(), named.end(), lowercase(field.name)); });
}

}  // namespace herdless::http
