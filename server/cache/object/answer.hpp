#pragma once

#include "cache/purge/order.hpp"
#include "policy/sharing/audience.hpp"
#include "policy/sharing/shared_fetch.hpp"

namespace herdless::cache {

// A head that may be shared, and with whom. It does not own its texts.
struct Answer {
  std::string_view head;    // serialised once, without framing or Age
  std::string_view vary;    // as in policy::Variant
  std::string_view values;  // as in policy::Variant
  std::string_view tags;    // as http::tags_of() gives them
  uint64_t rules = 0;       // policy::Route::rules, when it was fetched
  int status = 200;
  bool is_public = false;
  bool from_credentials = false;  // the origin may refuse it to a stranger
  bool is_compressible = false;
  bool is_outline = false;       // of a large file: the body is an Outline, and the file is in slices
  bool stays_in_memory = false;  // it is not worth a place on disk

  policy::Variant variant() const { return {std::string(vary), std::string(values)}; }
  bool has_variant_of(const Answer& other) const { return vary == other.vary && values == other.values; }
  bool matches(const policy::Request& request) const {
    return rules == request.route->rules && policy::VariantMatcher(request)(vary, values);
  }
  bool may_go_to(const policy::Request& request) const {
    return is_public || (!request.is_personal() && !from_credentials);
  }
  bool is_plain() const { return policy::audience::is_plain(vary, values); }
  bool is_for_one_password() const { return policy::vary_lists(vary, policy::audience::password); }
  bool is_for_one_address() const { return policy::vary_lists(vary, policy::audience::address); }
  Traits traits(std::string_view key) const { return {key, tags, head}; }
  size_t text_size() const { return head.size() + vary.size() + values.size() + tags.size(); }

  // Copies the texts, one after the other, and returns an answer that points at the copies.
  Answer copy_to(char* out) const {
    Answer copy = *this;
    for (std::string_view* text : {&copy.head, &copy.vary, &copy.values, &copy.tags}) {
      *text = {out, text->copy(out, text->size())};
      out += text->size();
    }
    return copy;
  }
};

}  // namespace herdless::cache
