#pragma once

#include <array>

#include "http/message/head.hpp"

// The content codings that we make ourselves, and what they do to a head.
namespace herdless::http {

// The best first.
constexpr auto codings = std::to_array<std::string_view>({"br", "gzip"});

// gzip that is made as the page comes. Its bytes are not those of the stored form.
constexpr std::string_view live_gzip = "live";
// All that has an entity tag of its own.
constexpr auto forms = std::to_array<std::string_view>({codings[0], codings[1], live_gzip});

// Below this, the saving is about what the longer head costs.
constexpr size_t least_compressed_size = 128;

bool forbids_transforming(const Fields& response);

// An unencoded body that may well compress, which the origin does not forbid us to change.
bool may_be_compressed(const ResponseHead& response);

// Of a type that is sure to compress well.
bool is_text(const Fields& response);
// Whether its type is compressed by itself, as JPEG, video and zip are.
bool is_packed(const Fields& response);

// The client's weight for each of `codings`, or 0 where it would rather have the body as it is.
using CodingWeights = std::array<int, codings.size()>;
CodingWeights coding_weights(const Fields& request);
inline bool wants_a_coding(const Fields& request) {
  return coding_weights(request) != CodingWeights{};
}

// It has an entity tag of its own, since its bytes differ (RFC 9110 section 8.8.3.3).
ResponseHead encoded_head(ResponseHead plain, std::string_view form);
// Whether a list of entity tags holds one that encoded_head() made.
bool names_form(std::string_view tags, std::string_view form);
// Turns such tags in If-Match, and in a write's If-None-Match, back into the origin's own.
void restore_origin_tags(RequestHead& request);

}  // namespace herdless::http
