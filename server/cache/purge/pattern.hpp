#pragma once

#include <memory>

#include "cache/purge/order.hpp"

namespace re2 {
class RE2;
}

namespace herdless::cache {

// A purge by regular expressions. Matching takes time in proportion to the text, whatever they are.
class Pattern {
 public:
  // A page must meet all that are not empty. None may hold a line break.
  struct Conditions {
    std::string_view host{};  // these three are searched for
    std::string_view target{};
    std::string_view content_type{};
    std::string_view tags{};  // any of these, separated by spaces

    std::string text() const;
  };

  explicit Pattern(std::string_view text);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern();

  static std::string starting_with(std::string_view literal);

  // Empty if every expression could be read. One that could not matches everything.
  std::string mistake() const;
  bool covers(const Traits& page) const;
  // An estimate, since an automaton grows as it is used.
  size_t bytes() const;

 private:
  using Expression = std::unique_ptr<const re2::RE2>;

  bool has_tag_of(std::string_view tags) const;

  Expression host_;
  Expression target_;
  Expression content_type_;
  std::string tags_;  // in lower case, with a space before and after each
};

}  // namespace herdless::cache
