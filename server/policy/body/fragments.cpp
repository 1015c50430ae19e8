#include "policy/body/fragments.hpp"

#include <algorithm>
#include <utility>

#include "http/caching/date.hpp"
#include "policy/routing/gateway.hpp"

namespace herdless::policy {
namespace {

// These fields of a page would be untrue of the assembled whole.
constexpr auto of_the_page_alone = http::name_list(
    {"Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "X-Accel-Expires", "Expires", "Pragma", "Age",
     "Date", "Vary", "ETag", "Last-Modified", "Accept-Ranges", "Content-Range", "Content-Encoding",
     "Content-MD5", "Digest", "Content-Digest", "Repr-Digest"});

// Apps that do not know of the proxy write the wrong scheme, and its port with it.
bool names_own_site(std::string_view named, std::string_view own) {
  const std::string_view port = http::port_of(named);
  return http::iequals(http::host_of(named), http::host_of(own)) &&
         (port.empty() || port == "80" || port == "443" || port == http::port_of(own));
}

}  // namespace

bool reads_esi(const Route& route, const http::HeadView& answer) {
  const int status = answer.status();
  if (route.esi == Esi::off || !http::status_has_body(status) || http::is_redirect(status)) return false;
  bool is_html = false;
  http::ResponseHead asking;
  answer.for_each_field([&](http::Field field) {
    if (http::iequals(field.name, "Content-Type")) is_html = http::istarts_with(field.value, "text/html");
    if (http::iequals(field.name, "Surrogate-Control")) asking.fields.add(field.name, field.value);
  });
  if (is_html && route.esi == Esi::always) return true;
  return http::asks_for_esi(asking.fields) && (is_html || !http::is_endless_stream(answer.copy()));
}

std::optional<std::string> fragment_target(std::string_view src, std::string_view base, const Request& page) {
  std::string reference = http::escape_as_a_browser_would(http::trim(http::before(src, '#')));
  if (reference.empty()) return std::nullopt;
  const bool is_resolved = reference.starts_with('/') && !reference.starts_with("//") &&
                           http::path_of(reference).find("/.") == std::string_view::npos;
  if (is_resolved) return reference;
  const std::string_view host = page.head->fields.value("Host");
  auto url = http::resolve({std::string(page.scheme), std::string(host), std::string(base)}, reference);
  if (!url || !names_own_site(url->authority, host)) return std::nullopt;
  return std::move(url->target);
}

http::Fields fragment_fields(const Request& page) {
  static constexpr auto about_the_page = http::name_list(
      {"If-*", "Range", "Request-Range", "Content-*", "Expect", "Accept-Encoding", "X-Forwarded-Uri"});
  http::Fields fields = http::Fields::from_wire(page.fields_as_sent);
  fields.remove_among_if(about_the_page.filter | override_headers.filter, [](http::Field field) {
    return lists_header(about_the_page, field.name) || lists_header(override_headers, field.name);
  });
  fields.add("Accept-Encoding", "identity");
  if (const auto id = page.head->fields.first("X-Request-Id")) fields.set("X-Request-Id", *id);
  return fields;
}

Terms Terms::of(const http::Fields& part) {
  http::Fields for_everyone;
  for_everyone.add("Cache-Control", part.joined("Cache-Control"));
  return {http::parse_cache_control(for_everyone), part.joined("Vary")};
}

void JointTerms::add(const Terms& part, Duration age, std::optional<Duration> browser_ttl) {
  const http::CacheControl& control = part.control;
  const std::chrono::seconds for_browsers = control.max_age.value_or(0s);
  left_for_browsers_ = std::min(left_for_browsers_, browser_ttl.value_or(for_browsers - age));
  left_for_caches_ =
      std::min(left_for_caches_, browser_ttl.value_or(control.s_maxage.value_or(for_browsers) - age));
  is_public_ &= control.is_public || control.s_maxage.has_value();
  is_private_ |= control.is_private;
  no_store_ |= control.no_store;
  no_cache_ |= control.no_cache;
  for (std::string_view names = part.vary; !names.empty();) {
    const std::string_view name = http::take_item(names);
    if (!name.empty() && !http::is_one_of(name, vary_)) vary_.push_back(name);
  }
}

void JointTerms::append_cache_control(std::string& out, Duration age) const {
  if (is_personal_ || no_store_) return append(out, "private, no-store");
  // Whoever gets the page takes its Age off again.
  const auto lifetime = [&](Duration left) { return left > 0s && !has_gap_ ? (left + age) / 1s : 0; };
  // `s-maxage` says `public` too, so without that the shorter lifetime is everyone's.
  const bool is_public = is_public_ && !is_private_;
  const auto for_caches = lifetime(left_for_caches_);
  const auto for_browsers = std::min(lifetime(left_for_browsers_), is_public ? INT64_MAX : for_caches);
  append(out, is_private_ ? "private, " : "", is_public ? "public, " : "", no_cache_ ? "no-cache, " : "",
         "max-age=", for_browsers);
  if (is_public && for_caches != for_browsers) append(out, ", s-maxage=", for_caches);
}

std::string JointTerms::head_for(const http::HeadView& page, Duration age, http::Date today) const {
  thread_local std::pair<http::Date, std::string> date;
  if (date.first != today) date = {today, http::format_date(today)};
  std::string head;
  head.reserve(512);
  append(head, "HTTP/1.1 ", page.status(), ' ', http::reason_phrase(page.status()), "\r\nDate: ", date.second,
         "\r\n");
  page.for_each_field([&](http::Field field) {
    if (!http::is_one_of(field.name, of_the_page_alone)) append(head, field.name, ": ", field.value, "\r\n");
  });
  append(head, "Cache-Control: ");
  append_cache_control(head, age);
  std::string_view separator = "\r\nVary: ";
  for (const std::string_view name : vary_) append(head, std::exchange(separator, ", "), name);
  if (varies_on_encoding && !http::is_one_of("Accept-Encoding", vary_))
    append(head, separator, "Accept-Encoding");
  append(head, "\r\n");
  return head;
}

}  // namespace herdless::policy
