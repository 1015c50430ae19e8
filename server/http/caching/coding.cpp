#include "http/caching/coding.hpp"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>

#include "http/caching/negotiation.hpp"

namespace herdless::http {
namespace {

// The suffix is not a bare `-gzip`, because Apache adds that to its own entity tags.
std::string tag_suffix(std::string_view form) {
  return concat("-herdless-", form);
}

void restore_tags(Fields& request, std::string_view name) {
  if (!request.has(name)) return;
  const std::string sent = request.joined(name);
  std::string tags = sent;
  for (const std::string_view form : forms) boost::erase_all(tags, tag_suffix(form));
  if (tags != sent) request.set(name, tags);
}

}  // namespace

bool forbids_transforming(const Fields& response) {
  return response.has_token("Cache-Control", "no-transform") ||
         response.has_token("CDN-Cache-Control", "no-transform");
}

bool may_be_compressed(const ResponseHead& response) {
  const Fields& fields = response.fields;
  return status_has_body(response.status) && !is_encoded(fields) && !forbids_transforming(fields) &&
         (!is_packed(fields) || fields.has_token("Vary", "Accept-Encoding"));
}

// An origin might compress any type that is not listed here, so we do too.
bool is_packed(const Fields& response) {
  static const auto patterns = words_in(
      {"image/jp*g image/png image/apng image/gif image/webp image/avif image/hei* image/jxl video/*",
       "audio/mp4 audio/mpeg audio/aac audio/ogg audio/opus audio/webm audio/flac *woff *woff2",
       "*zip *-compressed application/zstd application/x-xz application/x-bzip2 application/vnd.rar",
       "application/java-archive application/vnd.openxmlformats-*"});
  thread_local std::string type;
  type.clear();
  append_lowercase(type, media_type(response));
  return std::ranges::any_of(patterns, [](std::string_view pattern) { return glob_matches(pattern, type); });
}

bool is_text(const Fields& response) {
  const std::string type = lowercase(media_type(response));
  return type.starts_with("text/") || type.ends_with("json") || type.ends_with("xml") ||
         type.ends_with("javascript");
}

CodingWeights coding_weights(const Fields& request) {
  const auto [br, gzip, identity] = encoding_weights(request);
  if (request.has_token("Cache-Control", "no-transform")) return {};
  return {br >= identity ? br : 0, gzip >= identity ? gzip : 0};
}

ResponseHead encoded_head(ResponseHead plain, std::string_view form) {
  static constexpr auto of_uncompressed_body = std::to_array<std::string_view>(
      {"Content-Encoding", "Content-MD5", "Digest", "Content-Digest", "Repr-Digest", "Accept-Ranges"});
  Fields& fields = plain.fields;
  fields.remove_if([](Field field) { return is_one_of(field.name, of_uncompressed_body); });
  fields.add("Content-Encoding", form == live_gzip ? "gzip" : form);
  thread_local std::string tag;
  if (tag = fields.value("ETag"); !tag.empty())
    fields.set("ETag", tag.insert(tag.size() - (tag.ends_with('"') ? 1 : 0), tag_suffix(form)));
  return plain;
}

bool names_form(std::string_view tags, std::string_view form) {
  return tags.find(tag_suffix(form)) != std::string_view::npos;
}

void restore_origin_tags(RequestHead& request) {
  restore_tags(request.fields, "If-Match");
  // A GET or HEAD keeps our tag. Otherwise its 304 would name a tag that the client does not have.
  if (!request.is_get() && !request.is_head()) restore_tags(request.fields, "If-None-Match");
}

}  // namespace herdless::http
