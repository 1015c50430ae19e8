#include "cache/purge/pattern.hpp"

#include <re2/re2.h>

#include "http/message/head.hpp"
#include "http/text/text.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {
namespace {

constexpr int64_t most_expression_bytes = int64_t{512} * 1024;
constexpr size_t usual_expression_bytes = size_t{16} * 1024;
constexpr size_t bytes_per_instruction = 32;

std::unique_ptr<const RE2> compiled(std::string_view expression, bool has_case = true) {
  if (expression.empty()) return nullptr;
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_case_sensitive(has_case);
  options.set_max_mem(most_expression_bytes);
  return std::make_unique<const RE2>(std::string(expression), options);
}

bool is_found(const RE2* expression, std::string_view text) {
  return expression == nullptr || !expression->ok() ||
         RE2::PartialMatch({text.data(), text.size()}, *expression);
}

}  // namespace

std::string Pattern::Conditions::text() const {
  return concat(host, '\n', target, '\n', content_type, '\n', tags);
}

Pattern::Pattern(std::string_view text)
    : host_(compiled(http::take_until(text, '\n'), false)),
      target_(compiled(http::take_until(text, '\n'))),
      content_type_(compiled(http::take_until(text, '\n'))),
      tags_(text.empty() ? "" : concat(' ', http::lowercase(text), ' ')) {}

Pattern::~Pattern() = default;

std::string Pattern::starting_with(std::string_view literal) {
  return "^" + RE2::QuoteMeta({literal.data(), literal.size()});
}

std::string Pattern::mistake() const {
  for (const RE2* each : {host_.get(), target_.get(), content_type_.get()}) {
    if (each != nullptr && !each->ok()) return each->error();
  }
  return "";
}

bool Pattern::covers(const Traits& page) const {
  const std::string_view authority = policy::authority_in(page.key);
  if (!is_found(host_.get(), authority) && !is_found(host_.get(), http::host_of(authority))) return false;
  if (!has_tag_of(page.tags)) return false;
  if (!is_found(target_.get(), policy::target_in(page.key))) {
    const bool has_spellings = page.key.find('%') != std::string_view::npos;
    if (!has_spellings || !is_found(target_.get(), policy::target_in(policy::normal_form(page.key))))
      return false;
  }
  if (!content_type_) return true;
  return !page.head.empty() &&
         is_found(content_type_.get(), http::ResponseHead::from_wire(page.head).fields.value("Content-Type"));
}

bool Pattern::has_tag_of(std::string_view tags) const {
  while (!tags_.empty() && !tags.empty()) {
    if (tags_.find(concat(' ', http::lowercase(http::take_until(tags, ' ')), ' ')) != std::string::npos)
      return true;
  }
  return tags_.empty();
}

size_t Pattern::bytes() const {
  size_t sum = tags_.size();
  for (const RE2* each : {host_.get(), target_.get(), content_type_.get()}) {
    if (each != nullptr && each->ok())
      sum += usual_expression_bytes + bytes_per_instruction * static_cast<size_t>(each->ProgramSize());
  }
  return sum;
}

}  // namespace herdless::cache
