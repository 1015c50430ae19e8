#pragma once

#include <array>
#include <memory>
#include <vector>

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

  explicit Pattern(std::string_view text);

  static std::string starting_with(std::string_view literal);
  // Says why an expression cannot be read, or is empty. An unreadable expression matches everything.
  static std::string mistake_in(const Conditions& conditions);

  // `spellings` has the page's key and its normal form, in lower case.
  bool covers(const Traits& page, std::string_view spellings) const;
  void free_compiled() const { compiled_.reset(); }
  // Both are estimates, since an automaton grows as it is used.
  size_t bytes() const { return sizeof(Pattern) + 3 * text_.size(); }
  size_t compiled_bytes() const { return compiled_bytes_; }

 private:
  struct Compiled;

  std::string text_;
  // For the host and for the target: lines, one of which is in every key that matches. Empty if unknown.
  std::array<std::string, 2> literals_;
  size_t compiled_bytes_ = 0;
  mutable std::shared_ptr<const Compiled> compiled_;
};

}  // namespace herdless::cache
