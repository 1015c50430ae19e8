#pragma once

#include <memory>

#include "cache/purge/order.hpp"

namespace herdless::cache {

// A purge by regular expressions. Matching takes time in proportion to the text, whatever the expressions
// are. A compiled expression is large, so it is compiled only for a page that has the literal text it needs.
// Not thread-safe.
class Pattern {
 public:
  // A page must meet every condition that is not empty. None may contain a line break.
  struct Conditions {
    std::string_view host{};  // The first three are expressions, and may match anywhere.
    std::string_view target{};
    std::string_view content_type{};
    std::string_view tags{};  // The page needs one of these, which are separated by spaces.

    std::string text() const;
  };

  // Returns the purge's text, preceded by substrings that a matching key must contain. They rule out most
  // pages without a regular expression. The archive keeps only this form.
  static std::string prepare(std::string_view text);
  explicit Pattern(std::string_view prepared) : prepared_(prepared) {}
  const std::string& prepared() const { return prepared_; }

  static std::string starting_with(std::string_view literal);
  // Says why an expression cannot be read, or is empty. An unreadable expression matches everything.
  static std::string mistake_in(const Conditions& conditions);

  // The quick part of covers(). `spellings` has the page's key and its normal form, in lower case.
  static bool may_cover(std::string_view prepared, std::string_view spellings);
  bool covers(const Traits& page, std::string_view spellings) const;
  // This is an estimate, since an automaton grows as it is used.
  size_t bytes() const;

 private:
  struct Compiled;

  // This has a list of substrings for the host, a list for the target, and then the purge's text. A list has
  // one substring on each line and ends with a zero byte. A matching key contains at least one from each list
  // that is not empty.
  std::string prepared_;
  mutable std::shared_ptr<const Compiled> compiled_;
};

}  // namespace herdless::cache
