#include "cache/purge/pattern.hpp"

#include <re2/filtered_re2.h>

#include <numeric>

#include "http/message/head.hpp"
#include "http/text/text.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {
namespace {

constexpr int64_t most_expression_bytes = int64_t{512} * 1024;
constexpr size_t usual_compiled_bytes = size_t{16} * 1024;
constexpr size_t compiled_bytes_per_character = 24;
constexpr size_t most_literals = 64;

RE2::Options expression_options(bool has_case) {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_case_sensitive(has_case);
  options.set_max_mem(most_expression_bytes);
  return options;
}

bool is_found(const RE2& expression, std::string_view text) {
  return !expression.ok() || RE2::PartialMatch({text.data(), text.size()}, expression);
}

// Returns lines in lower case, one of which is in every text that the expression matches.
std::string needed_literals(std::string_view expression) {
  re2::FilteredRE2 filter(1);
  int id = 0;
  if (expression.size() < 3 ||
      filter.Add({expression.data(), expression.size()}, expression_options(true), &id) != RE2::NoError)
    return "";
  std::vector<std::string> literals;
  filter.Compile(&literals);
  if (literals.size() > most_literals) return "";
  std::vector<int> by_length(literals.size());
  std::iota(by_length.begin(), by_length.end(), 0);
  std::ranges::sort(by_length, {}, [&](int i) { return literals[static_cast<size_t>(i)].size(); });
  // A text may have all of `too_few` and still not match, so it needs one of the others.
  std::vector<int> too_few;
  std::vector<int> matches;
  std::string needed;
  for (const int i : by_length) {
    too_few.push_back(i);
    filter.AllPotentials(too_few, &matches);
    if (matches.empty()) continue;
    too_few.pop_back();
    append(needed, literals[static_cast<size_t>(i)], '\n');
  }
  // RE2 also lowers the case of letters outside ASCII, and we do not.
  return std::ranges::any_of(needed, [](unsigned char c) { return c == 0 || c > 127; }) ? "" : needed;
}

bool has_one_of(std::string_view literals, std::string_view text) {
  for (std::string_view rest = literals; !rest.empty();) {
    if (text.find(http::take_until(rest, '\n')) != std::string_view::npos) return true;
  }
  return literals.empty();
}

bool has_common_tag(std::string_view wanted, std::string_view tags) {
  while (!tags.empty()) {
    const std::string_view tag = http::take_until(tags, ' ');
    for (std::string_view rest = wanted; !rest.empty();) {
      if (http::iequals(http::take_until(rest, ' '), tag)) return true;
    }
  }
  return false;
}

Pattern::Conditions conditions_in(std::string_view text) {
  return {http::take_until(text, '\n'), http::take_until(text, '\n'), http::take_until(text, '\n'), text};
}

}  // namespace

struct Pattern::Compiled {
  explicit Compiled(const Conditions& conditions)
      : host(std::string(conditions.host), expression_options(false)),
        target(std::string(conditions.target), expression_options(true)),
        content_type(std::string(conditions.content_type), expression_options(true)) {}

  RE2 host;
  RE2 target;
  RE2 content_type;
};

std::string Pattern::Conditions::text() const {
  return concat(host, '\n', target, '\n', content_type, '\n', tags);
}

std::string Pattern::prepare(std::string_view text) {
  const Conditions conditions = conditions_in(text);
  return concat(needed_literals(conditions.host), '\0', needed_literals(conditions.target), '\0', text);
}

size_t Pattern::bytes() const {
  const bool has_target_literals = prepared_[prepared_.find('\0') + 1] != '\0';
  return compiled_bytes_per_character * prepared_.size() + (has_target_literals ? 0 : usual_compiled_bytes);
}

std::string Pattern::starting_with(std::string_view literal) {
  return "^" + RE2::QuoteMeta({literal.data(), literal.size()});
}

std::string Pattern::mistake_in(const Conditions& conditions) {
  const Compiled compiled(conditions);
  for (const RE2* each : {&compiled.host, &compiled.target, &compiled.content_type}) {
    if (!each->ok()) return each->error();
  }
  return "";
}

bool Pattern::may_cover(std::string_view prepared, std::string_view spellings) {
  const std::string_view in_host = http::take_until(prepared, '\0');
  return has_one_of(http::before(prepared, '\0'), spellings) && has_one_of(in_host, spellings);
}

bool Pattern::covers(const Traits& page, std::string_view spellings) const {
  if (!may_cover(prepared_, spellings)) return false;
  const size_t text_start = prepared_.find('\0', prepared_.find('\0') + 1) + 1;
  const Conditions conditions = conditions_in(std::string_view(prepared_).substr(text_start));
  if (!conditions.tags.empty() && !has_common_tag(conditions.tags, page.tags)) return false;
  if (!compiled_) compiled_ = std::make_shared<const Compiled>(conditions);
  const Compiled& own = *compiled_;
  const std::string_view authority = policy::authority_in(page.key);
  if (!is_found(own.host, authority) && !is_found(own.host, http::host_of(authority))) return false;
  if (!is_found(own.target, policy::target_in(page.key))) {
    const bool has_escapes = page.key.find('%') != std::string_view::npos;
    if (!has_escapes || !is_found(own.target, policy::target_in(policy::normal_form(page.key)))) return false;
  }
  if (conditions.content_type.empty()) return true;
  return !page.head.empty() &&
         is_found(own.content_type, http::ResponseHead::from_wire(page.head).fields.value("Content-Type"));
}

}  // namespace herdless::cache
