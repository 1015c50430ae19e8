#pragma once

#include "http/caching/cache_control.hpp"
#include "http/message/head_view.hpp"
#include "policy/request/request.hpp"

// The decisions about a page that is put together from fragments.
namespace herdless::policy {

// Whether this answer's ESI markup is to be carried out.
bool reads_esi(const Route& route, const http::HeadView& answer);

// Resolves an include's URL against `base`. It returns nothing if that URL is on another site.
std::optional<std::string> fragment_target(std::string_view src, std::string_view base, const Request& page);

// Returns the visitor's fields, without those that are about the page itself.
http::Fields fragment_fields(const Request& page);

// What one part's head allows browsers and other caches.
struct Terms {
  static Terms of(const http::Fields& part);

  http::CacheControl control;
  std::string vary;
};

// The terms of the whole, which are the strictest of its parts'.
class JointTerms {
 public:
  // The part's terms must outlive this object.
  void add(const Terms& part, Duration age, std::optional<Duration> browser_ttl);
  void add_personal_part() { is_personal_ = true; }
  // What is missing or stale now may be there next time.
  void add_gap() { has_gap_ = true; }
  bool is_personal() const { return is_personal_; }
  bool may_be_kept() const { return !is_personal_ && !has_gap_; }

  // The result has the form of http::ResponseHead::wire(). `age` is the page's own.
  std::string head_for(const http::HeadView& page, Duration age, http::Date today) const;
  bool varies_on_encoding = false;

 private:
  void append_cache_control(std::string& out, Duration age) const;

  Duration left_for_browsers_ = Duration::max();
  Duration left_for_caches_ = Duration::max();
  std::vector<std::string_view> vary_;
  bool is_personal_ = false;
  bool has_gap_ = false;
  bool is_public_ = true;
  bool is_private_ = false;
  bool no_store_ = false;
  bool no_cache_ = false;
};

}  // namespace herdless::policy
