#pragma once

#include <array>

#include "http/message/head.hpp"

// The content codings that we make ourselves, and what they do to a head.
namespace herdless::http {

// The preferred coding comes first.
constexpr auto codings = std::to_array<std::string_view>({"br", "gzip"});

// Names the gzip that is made while a page streams. Its bytes differ from those of the stored gzip.
constexpr std::string_view live_gzip = "live";
// Each of these forms has its own entity tag.
constexpr auto forms = std::to_array<std::string_view>({codings[0], codings[1], live_gzip});

// For a smaller body, the extra header fields cost about as much as compression saves.
constexpr size_t least_compressed_size = 128;

bool forbids_transforming(const Fields& response);

// Whether the body is uncompressed and likely to compress, and the origin allows us to change it.
bool may_be_compressed(const ResponseHead& response);

// Whether the media type is text, which always compresses well.
bool is_text(const Fields& response);
// Whether the media type is already compressed, as JPEG, video and zip are.
bool is_packed(const Fields& response);

// The client's weight for each of `codings`, or 0 where it prefers the uncompressed body.
using CodingWeights = std::array<int, codings.size()>;
CodingWeights coding_weights(const Fields& request);
inline bool wants_a_coding(const Fields& request) {
  return coding_weights(request) != CodingWeights{};
}

// Returns the head of a compressed form. It gets its own entity tag, since its bytes differ (RFC 9110
// section 8.8.3.3).
ResponseHead encoded_head(ResponseHead plain, std::string_view form);
// Whether a list of entity tags holds one that encoded_head() made.
bool names_form(std::string_view tags, std::string_view form);
// Turns such tags in If-Match, and in a write's If-None-Match, back into the origin's own.
void restore_origin_tags(RequestHead& request);

}  // namespace herdless::http
