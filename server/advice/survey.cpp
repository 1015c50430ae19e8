#include "advice/survey.hpp"

#include <brotli/decode.h>

#include "cache/compress/gunzip.hpp"
#include "http/caching/coding.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/key.hpp"
#include "policy/routing/route.hpp"
#include "policy/sharing/cookie_names.hpp"

namespace herdless::advice {
namespace {

constexpr size_t requests_of_a_page = 128;
constexpr size_t bare_renders_of_a_page = 12;
constexpr size_t other_renders_of_a_page = 36;
constexpr size_t longest_path = 300;
constexpr size_t longest_text = observe::RenderSample::longest_body;
constexpr size_t most_names = 500;
constexpr Duration longest_period = 2h;

constexpr auto caching_fields = std::to_array<std::string_view>(
    {"Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "X-Accel-Expires", "Expires", "Date",
     "Last-Modified", "Pragma", "Age", "Vary", "Content-Type"});

// These fields describe how one answer was made or delivered, so comparisons ignore them too.
constexpr auto incidental_fields = std::to_array<std::string_view>({"Set-Cookie",        "ETag",
                                                                    "Content-Length",    "Content-Encoding",
                                                                    "Transfer-Encoding", "Connection",
                                                                    "Keep-Alive",        "Accept-Ranges",
                                                                    "X-Request-Id",      "X-Correlation-Id",
                                                                    "X-Runtime",         "X-Response-Time",
                                                                    "Server-Timing",     "Traceparent",
                                                                    "X-Amzn-*",          "X-Debug-*",
                                                                    "X-Cache*",          "Cache-Status",
                                                                    "X-Varnish",         "X-Nextjs-Cache"});

struct Sign {
  std::string_view preset;
  std::string_view text;
  bool is_in_head;
};
constexpr auto signs_of_apps = std::to_array<Sign>({
    {"wordpress", "https://api.w.org/", true},
    {"wordpress", "content=\"WordPress", false},
    {"mediawiki", "content=\"MediaWiki", false},
    {"django", ": csrftoken=", true},
    {"django", "name=\"csrfmiddlewaretoken\"", false},
    {"drupal", "X-Drupal-", true},
    {"drupal", "content=\"Drupal ", false},
    {"magento", "type=\"text/x-magento-init\"", false},
    {"shopware", "sw-invalidation-states", true},
    {"shopware", "window.salesChannelId", false},
    {"laravel", "laravel_session=", true},
    {"nextjs", ": Next.js", true},
    {"nextjs", "src=\"/_next/static/", false},
    {"rails", "content=\"authenticity_token\"", false},
    {"rails", "name=\"authenticity_token\"", false},
    {"symfony", "src=\"/_fragment?", false},
    {"symfony", "data-controller=\"symfony--", false},
});

// Returns nothing for a coding that we cannot decode, or for a compressed body that was cut off.
std::optional<std::string> text_of(const observe::RenderSample& sample) {
  const std::string coding = http::lowercase(sample.answer.fields.value("Content-Encoding"));
  if (coding.empty() || coding == "identity" || sample.body.empty()) return sample.body;
  if (coding == "gzip") return cache::gunzip(sample.body, longest_text);
  if (coding != "br") return std::nullopt;
  std::string text(longest_text, '\0');
  size_t size = text.size();
  if (BrotliDecoderDecompress(sample.body.size(), reinterpret_cast<const uint8_t*>(sample.body.data()), &size,
                              reinterpret_cast<uint8_t*>(text.data())) != BROTLI_DECODER_RESULT_SUCCESS)
    return std::nullopt;
  return text.substr(0, size);
}

http::ResponseHead caching_part_of(const http::ResponseHead& answer) {
  http::ResponseHead head = http::ResponseHead::with_status(answer.status);
  for (const http::Field field : answer.fields) {
    if (policy::lists_header(caching_fields, field.name))
      head.fields.add(field.name, field.value.substr(0, 256));
    if (http::is_set_cookie(field))
      head.fields.add("Set-Cookie", concat(http::set_cookie_name(field).substr(0, 64), '='));
  }
  return head;
}

std::string compared_part_of(const http::ResponseHead& answer) {
  std::string text;
  for (const http::Field field : answer.fields) {
    if (!policy::lists_header(caching_fields, field.name) &&
        !policy::lists_header(incidental_fields, field.name))
      append(text, field.name, ' ', field.value, '\n');
  }
  return text;
}

std::string without_secrets(std::string_view path) {
  constexpr size_t shortest_secret = 16;
  std::string shown;
  while (!path.empty()) {
    const std::string_view segment = http::before(path, '/');
    const bool is_secret = segment.size() >= shortest_secret && looks_like_a_token(segment) &&
                           segment.find_first_of(".%") == std::string_view::npos &&
                           std::ranges::any_of(segment, http::is_digit);
    append(shown, is_secret ? "*" : segment, path.substr(segment.size(), 1));
    path.remove_prefix(std::min(segment.size() + 1, path.size()));
  }
  return shown;
}

bool has_form_for_post(std::string_view html) {
  constexpr std::string_view attribute = "method=";
  for (size_t at = html.find(attribute); at != std::string_view::npos; at = html.find(attribute, at + 1)) {
    std::string_view value = html.substr(at + attribute.size());
    if (value.starts_with('"') || value.starts_with('\'')) value.remove_prefix(1);
    if (http::istarts_with(value, "post")) return true;
  }
  return false;
}

std::string site_of(const PageSamples& page) {
  return concat(page.url.scheme, "://", page.url.authority);
}

size_t bytes_of(const Traits& traits) {
  return sizeof(Traits) + traits.capacity() * (sizeof(Trait) + 16);
}

// Ignores the address and the user agent, which differ for every visitor.
bool are_alike(const Traits& one, const Traits& other) {
  return std::ranges::equal(one, other, [](const Trait& ours, const Trait& theirs) {
    const bool is_own = ours.feature.name == Feature::address || ours.feature.name == "user-agent";
    return ours.feature == theirs.feature && (is_own || ours.value == theirs.value);
  });
}

void retire(PageSamples& page, const std::deque<Render>::iterator& render) {
  const auto next = std::find_if(render + 1, page.renders.end(),
                                 [&](const Render& each) { return are_alike(render->traits, each.traits); });
  if (is_bare(render->traits) && next != page.renders.end())
    page.history.add_pair(render->changes, next->changes, next->at - render->at);
  page.renders.erase(render);
}

}  // namespace

void Survey::add(const observe::SampleQueue::Batch& batch, size_t most_bytes) {
  for (const observe::RequestSample& request : batch.requests) add(request);
  for (const observe::RenderSample& render : batch.renders) add(render);
  if (bytes_ > most_bytes) make_room(most_bytes);
  if (period() < longest_period) return;
  since_ += period() / 2;
  requests_ /= 2;
  for (auto& [url, page] : pages_)
    page.requests /= 2, page.answers /= 2, page.failures /= 2, page.history.fade();
}

void Survey::add(const observe::RequestSample& request) {
  if (requests_ == 0) since_ = request.at;
  latest_ = std::max(latest_, request.at);
  requests_ += request.weight;
  purge_senders_.add(request.head, request.weight);
  PageSamples* page = request.head.is_get() || request.head.is_head() ? page_of(request) : nullptr;
  if (page == nullptr) return;
  page->requests += request.weight;
  std::vector<Traits>& kept = page->some_requests;
  if (kept.size() < requests_of_a_page) {
    kept.push_back(traits_of(request.head));
    page->request_times.push_back(request.at);
  } else if (random_.unit() < double{requests_of_a_page} * request.weight / page->requests) {
    const size_t place = random_.bits() % kept.size();
    kept[place] = traits_of(request.head);
    page->request_times[place] = request.at;
  }
  recount(*page);
}

void Survey::add(const observe::RenderSample& sample) {
  const http::RequestHead& request = sample.request.head;
  const http::ResponseHead& answer = sample.answer;
  for (const http::Field field : answer.fields) {
    const std::string name(http::is_set_cookie(field) ? http::set_cookie_name(field).substr(0, 64) : "");
    if (!name.empty() && (is_script_cookie_.size() < most_names || is_script_cookie_.contains(name)))
      is_script_cookie_[name] |=
          request.is_get() && http::lowercase(field.value).find("httponly") == std::string::npos;
  }
  if (!request.is_get() || answer.fields.has("Set-Cookie"))
    sessions_.add(request, traits_of(request), answer);
  PageSamples* page = request.is_get() ? page_of(sample.request) : nullptr;
  if (page == nullptr) return;
  const bool has_failed = answer.status == 429 || answer.status >= 500;
  page->answers += 1;
  page->failures += has_failed ? 1 : 0;
  std::optional<std::string> text = has_failed || answer.status == 304 ? std::nullopt : text_of(sample);
  if (!text) return recount(*page);

  if (answer.status == 200 && sites_.size() < most_names) sites_.insert(site_of(*page));
  std::set<std::string_view> apps;
  for (const Sign& sign : signs_of_apps) {
    if ((sign.is_in_head ? answer.fields.wire() : std::string_view(*text)).find(sign.text) !=
        std::string_view::npos)
      apps.insert(sign.preset);
  }
  for (const std::string_view app : apps) ++signs_[std::string(app)];
  // Scripts and styles have no nonces, and many words.
  const std::string_view type = http::media_type(answer.fields);
  const bool has_words =
      (type.empty() || http::is_text(answer.fields)) && type != "text/css" && !type.ends_with("javascript");
  const bool is_cut = has_words && text->size() >= longest_text;
  std::string whole = has_words ? std::move(*text) : concat("contents-of-the-file-", digest_of(*text));
  whole.insert(0, compared_part_of(answer));
  Traits traits = traits_of(request, sample.client, whole);
  Render render{sample.request.at, std::move(traits), {},    caching_part_of(answer),
                sample.time,       sample.company,    is_cut};
  render.has_form = type == "text/html" && has_form_for_post(whole);
  add(*page, render, whole);
  if (const std::string_view query = http::query_of(request.target);
      !query.empty() && overflows(page->renders.back().changes))
    add(*page_of(sample.request, query), std::move(render), whole);
}

void Survey::add(PageSamples& page, Render render, std::string_view text) {
  render.changes = page.baseline.changes_in(text);
  const bool is_plain =
      is_bare(render.traits) && (page.is_of_one_query || !has_kind(render.traits, Feature::Kind::parameter));
  // The page gets a new baseline if it was rewritten, or was first seen by a signed-in visitor. Otherwise its
  // nonces would be lost among the other differences.
  if (page.renders.empty() || (is_plain && overflows(render.changes))) {
    if (page.has_plain_baseline)
      page.history.add_rewrite(std::move(page.baseline), text, render.at - page.renders.front().at);
    page.baseline = Baseline(text);
    render.changes.clear();
    // Of the other renders, we now know only that they differed from the baseline. After a rewrite we do not
    // know even that.
    std::erase_if(page.renders,
                  [&](const Render& each) { return page.has_plain_baseline || is_bare(each.traits); });
    page.has_plain_baseline = is_plain;
    for (Render& each : page.renders)
      each.changes = {each.changes.front(),
                      {Change::overflow_slot, static_cast<uint32_t>(random_.bits()), 1000}};
  }
  render.changes.insert(render.changes.begin(),
                        {Change::head_slot, static_cast<uint32_t>(render.answer.status), 1000});

  const bool is_its_kind_bare = is_bare(render.traits);
  const auto is_of_its_kind = [&](const Render& each) { return is_bare(each.traits) == is_its_kind_bare; };
  if (std::cmp_greater_equal(std::ranges::count_if(page.renders, is_of_its_kind),
                             is_its_kind_bare ? bare_renders_of_a_page : other_renders_of_a_page))
    retire(page, std::ranges::find_if(page.renders, is_of_its_kind));
  page.renders.push_back(std::move(render));
  recount(page);
}

PageSamples* Survey::page_of(const observe::RequestSample& request, std::string_view query) {
  const std::string_view path = http::path_of(request.head.target);
  std::string name;
  policy::append_site(name, request.scheme, request.head.fields.value("Host"));
  if (name.size() + path.size() > longest_path) return nullptr;
  http::Url url{request.scheme, name.substr(request.scheme.size() + 3), std::string(path)};
  append(name, path, query.empty() ? "" : concat('?', digest_of(query)));
  const auto [found, is_new] = pages_.try_emplace(std::move(name));
  if (is_new) {
    found->second.url = std::move(url);
    found->second.shown_path = without_secrets(path);
    found->second.is_of_one_query = !query.empty();
  }
  return &found->second;
}

void Survey::recount(PageSamples& page) {
  size_t bytes = sizeof(page) + 1000 + 2 * page.url.target.size() + page.baseline.size() * sizeof(uint32_t) +
                 page.history.bytes() + page.request_times.capacity() * sizeof(Time);
  for (const Traits& traits : page.some_requests) bytes += bytes_of(traits);
  for (const Render& render : page.renders)
    bytes += sizeof(render) + bytes_of(render.traits) + render.changes.capacity() * sizeof(Change) +
             3 * render.answer.fields.wire().size();
  bytes_ += bytes - std::exchange(page.bytes, bytes);
}

void Survey::make_room(size_t most_bytes) {
  std::vector<std::pair<double, decltype(pages_)::iterator>> order;
  for (auto page = pages_.begin(); page != pages_.end(); ++page)
    order.emplace_back(
        std::max(page->second.requests, static_cast<double>(page->second.renders.size())) + random_.unit(),
        page);
  std::ranges::sort(order, {}, &decltype(order)::value_type::first);
  for (auto each = order.begin(); each != order.end() && bytes_ > most_bytes / 8 * 7; ++each) {
    bytes_ -= each->second->second.bytes;
    pages_.erase(each->second);
  }
}

std::set<std::string> Survey::sites() const {
  std::map<std::string, double> requests;
  for (const auto& [name, page] : pages_) requests[site_of(page)] += page.requests;
  std::set<std::string> all = sites_;
  for (const auto& [site, count] : requests) {
    if (count >= requests_ / 10) all.insert(site);
  }
  return all;
}

bool Survey::may_be_a_login(const std::string& cookie) const {
  const auto found = is_script_cookie_.find(cookie);
  return (found != is_script_cookie_.end() && !found->second) || policy::is_like_session(cookie);
}

}  // namespace herdless::advice
