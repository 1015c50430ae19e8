#include "observe/tracer.hpp"

#include "http/message/cookies.hpp"
#include "policy/request/key.hpp"
#include "policy/sharing/header_names.hpp"

namespace herdless::observe {
namespace {

constexpr size_t most_unread_bytes = size_t{1} << 20U;
constexpr size_t most_unfinished_bytes = size_t{2} << 20U;
constexpr std::string_view mask = "***";

// A pattern may match the whole URL, or start at its host or its path. It may leave out the query.
bool is_traced(std::string_view pattern, std::string_view url) {
  if (pattern.starts_with('/')) {
    url = policy::target_in(url);
  } else if (pattern.find("://") == std::string_view::npos) {
    url.remove_prefix(std::min(url.find("://") + 3, url.size()));
  }
  return http::glob_matches(pattern, url) || http::glob_matches(pattern, http::before(url, '?'));
}

std::string url_of(const policy::Request& request) {
  return concat(std::string_view(request.key).substr(0, request.key.size() - request.clean_target().size()),
                request.head->target);
}

}  // namespace

Tracer::Listener::Listener(Tracer& tracer, std::string pattern, std::function<void()> wake)
    : tracer_(tracer), pattern_(std::move(pattern)), wake_(std::move(wake)) {
  const std::lock_guard lock(tracer_.mutex_);
  tracer_.listeners_.push_back(this);
  ++tracer_.count_;
}

Tracer::Listener::~Listener() {
  const std::lock_guard lock(tracer_.mutex_);
  tracer_.listeners_.remove(this);
  --tracer_.count_;
}

std::string_view Tracer::Listener::take() {
  const std::lock_guard lock(tracer_.mutex_);
  if (lost_ > 0)
    append(text_, "(", std::exchange(lost_, 0), " more came too fast; narrow it with --url)\n\n");
  // Both buffers are given up, since one that was large would keep its capacity.
  std::exchange(text_, {}).swap(taken_);
  return taken_;
}

bool Tracer::is_asked_for(const policy::Request& request) const {
  const std::string url = url_of(request);
  const std::lock_guard lock(mutex_);
  bool is_wanted = false;
  for (Listener* each : listeners_) {
    // Half of each limit is left for the traces that have already begun.
    const bool has_room =
        2 * each->bytes() < most_unread_bytes / count_ && 2 * unfinished_bytes_ < most_unfinished_bytes;
    if (is_traced(each->pattern_, url)) has_room ? void(is_wanted = true) : void(++each->lost_);
  }
  return is_wanted;
}

void Tracer::publish(std::string_view url, std::string_view text) {
  const std::lock_guard lock(mutex_);
  for (Listener* each : listeners_) {
    if (!is_traced(each->pattern_, url)) continue;
    if (each->text_.empty()) each->wake_();
    const bool fits = each->bytes() + text.size() <= most_unread_bytes / count_;
    fits ? void(each->text_.append(text)) : void(++each->lost_);
  }
}

Trace::Trace(Tracer& tracer, const policy::Request& request, std::string_view title)
    : tracer_(tracer), url_(url_of(request)), route_(request.site, request.route) {
  add_line("* ", concat(title, ' ', masked_url(url_)));
}

Trace::~Trace() {
  tracer_.unfinished_bytes_ -= text_.size();
  tracer_.publish(url_, text_ + (is_cut_ ? "(cut short, since too many were traced at once)\n\n" : "\n"));
}

void Trace::note(std::string_view text) {
  const int64_t tenths = (Time::clock::now() - began_) / 100us;
  const std::string time = concat(tenths / 10, '.', tenths % 10, " ms  ");
  add_line(std::string(14 - std::min<size_t>(time.size(), 12), ' ') + time, text);
}

void Trace::note_request(const http::RequestHead& head) {
  add_line("> ", concat(head.method, ' ', masked_url(head.target), " HTTP/", head.version_text()));
  note_fields("> ", head.fields);
}

void Trace::note_answer(const http::ResponseHead& head) {
  add_line("< ", concat(head.status, ' ', head.reason));
  note_fields("< ", head.fields);
}

void Trace::note_fields(std::string_view side, const http::Fields& fields) {
  for (const http::Field field : fields) add_line(side, concat(field.name, ": ", masked(field)));
}

std::string Trace::masked(http::Field field) const {
  if (http::is_set_cookie(field)) {
    return concat(http::set_cookie_name(field), '=', mask,
                  field.value.substr(http::before(field.value, ';').size()));
  }
  if (http::iequals(field.name, "Cookie")) {
    std::string names;
    while (!field.value.empty()) {
      const std::string_view pair = http::trim(http::take_until(field.value, ';'));
      append(names, names.empty() ? "" : "; ", pair.substr(0, pair.find('=') + 1), mask);
    }
    return names;
  }
  // A header that a route sets for the origin is often a secret by which the origin recognises this proxy.
  const bool is_secret = policy::is_like_secret(field.name) ||
                         policy::lists_header(route_->credential_headers, field.name) ||
                         route_->request_rules.set.contains(http::lowercase(field.name));
  return is_secret ? std::string(mask) : masked_url(field.value);
}

std::string Trace::masked_url(std::string_view url) const {
  constexpr std::string_view separators = "?&#;";
  std::string out(url.substr(0, url.find_first_of(separators)));
  url.remove_prefix(out.size());
  while (!url.empty()) {
    const std::string_view parameter = url.substr(0, url.find_first_of(separators, 1));
    url.remove_prefix(parameter.size());
    const std::string_view name = http::before(parameter, '=');
    // Its value may be another URL, with parameters of its own.
    const bool is_nested = http::lowercase(parameter).find("%3d") != std::string::npos;
    const bool is_secret = policy::is_like_secret(is_nested ? parameter : name) ||
                           policy::matches_any(route_->bypass_parameters, name.substr(1));
    append(out, is_secret ? concat(name, '=', mask) : std::string(parameter));
  }
  return out;
}

// Escapes the text, so that a terminal never takes a client's bytes for commands.
void Trace::add_line(std::string_view start, std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  is_cut_ |= tracer_.unfinished_bytes_ >= most_unfinished_bytes;
  if (is_cut_) return;
  const size_t size_before = text_.size();
  text_.append(start);
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    byte >= ' ' && byte < 0x7f ? text_.push_back(c) : append(text_, "\\x", hex[byte >> 4U], hex[byte & 15U]);
  }
  text_.push_back('\n');
  tracer_.unfinished_bytes_ += text_.size() - size_before;
}

}  // namespace herdless::observe
