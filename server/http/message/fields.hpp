#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/message/name_filter.hpp"
#include "http/text/text.hpp"

namespace herdless::http {

struct Field {
  std::string_view name;
  std::string_view value;
};

// Removes and returns the first of the lines that Fields::wire() gave.
inline Field take_field(std::string_view& lines) {
  std::string_view line = before(take_until(lines, '\n'), '\r');
  const std::string_view name = take_until(line, ':');
  return {name, trim(line)};
}

// Header fields in order, kept as `Name: value` lines so that writing them is one copy.
// Any change invalidates the views handed out, so arguments must not point into the same Fields.
class Fields {
  struct Span {
    uint32_t offset;
    uint32_t name_size;
    uint32_t value_size;
    Signature signature;
    uint32_t line_size() const { return name_size + value_size + 4; }
  };

 public:
  class Iterator {
   public:
    Iterator(const char* text, const Span* span) : text_(text), span_(span) {}
    Field operator*() const {
      const char* line = text_ + span_->offset;
      return {{line, span_->name_size}, {line + span_->name_size + 2, span_->value_size}};
    }
    Signature signature() const { return span_->signature; }
    void operator++() { ++span_; }
    bool operator==(const Iterator&) const = default;

   private:
    const char* text_;
    const Span* span_;
  };

  // Reads back what wire() gave. It does not validate, so never give it bytes from the network.
  static Fields from_wire(std::string_view lines);

  Iterator begin() const { return {text_.data(), spans_.data()}; }
  Iterator end() const { return {text_.data(), spans_.data() + spans_.size()}; }
  size_t size() const { return spans_.size(); }
  std::string_view wire() const { return text_; }

  void reserve(size_t count, size_t bytes) { spans_.reserve(count), text_.reserve(bytes); }
  [[gnu::always_inline]] bool may_have(std::string_view name) const { return filter_.may_have(name); }
  [[gnu::always_inline]] std::optional<std::string_view> first(std::string_view name) const {
    const Span* span = find(name, spans_.data());
    return span != nullptr ? std::optional(field_of(*span).value) : std::nullopt;
  }
  [[gnu::always_inline]] std::string_view value(std::string_view name) const {
    return first(name).value_or(std::string_view());
  }
  [[gnu::always_inline]] bool has(std::string_view name) const { return first(name).has_value(); }
  size_t count(std::string_view name) const;
  std::string joined(std::string_view name) const;
  // Like joined(), but it allocates only for a field of several lines. The result is valid until this
  // thread's next call.
  std::string_view whole(std::string_view name) const;
  bool has_token(std::string_view name, std::string_view token) const;

  // Visits the value of each of a field's lines.
  template <typename Visit>
  [[gnu::always_inline]] void for_each_value(std::string_view name, const Visit& visit) const {
    for (const Span* span = find(name, spans_.data()); span != nullptr; span = find(name, span + 1))
      visit(field_of(*span).value);
  }

  // Visits the non-empty members of a list-valued field, across all of its lines.
  template <typename Visit>
  [[gnu::always_inline]] void for_each_item(std::string_view name, const Visit& visit) const {
    for_each_value(name, [&](std::string_view value) {
      while (!value.empty()) {
        if (const std::string_view item = take_item(value); !item.empty()) visit(item);
      }
    });
  }

  // Visits every field whose name is in the filter, and perhaps some others.
  template <typename Visit>
  void for_each_among(const NameFilter& names, const Visit& visit) const {
    if (!filter_.overlaps(names)) return;
    for (const Span& span : spans_) {
      if (names.has(span.signature)) visit(field_of(span));
    }
  }

  // Replaces all fields with the lines at the start of `text`, in one copy. `next` returns each line's field
  // in turn and sets the signature of its name. It must have checked that the line is formatted as wire()
  // would format it.
  template <typename Next>
  void adopt_lines(std::string_view text, const Next& next) {
    clear();
    spans_.reserve(usual_count);
    uint32_t size = 0;
    Signature signature = 0;
    while (const std::optional<Field> field = next(signature))
      size += add_span(size, field->name, field->value, signature).line_size();
    text_ = text.substr(0, size);
  }

  void add(std::string_view name, std::string_view value);
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);
  void clear();

  template <typename Predicate>
  void remove_if(const Predicate& unwanted) {
    remove_among_if(filter_, unwanted);
  }

  // Calls `unwanted` for every field whose name is in the filter, and perhaps for some others.
  template <typename Predicate>
  void remove_among_if(const NameFilter& names, const Predicate& unwanted) {
    if (!filter_.overlaps(names)) return;
    size_t removed = 0;
    uint32_t gap = 0;
    for (Span& span : spans_) {
      if (names.has(span.signature) && unwanted(field_of(span))) {
        ++removed;
        gap += span.line_size();
      } else if (removed > 0) {
        std::memmove(&text_[span.offset - gap], &text_[span.offset], span.line_size());
        span.offset -= gap;
        *(&span - removed) = span;
      }
    }
    spans_.resize(spans_.size() - removed);
    text_.resize(text_.size() - gap);
  }

 private:
  static constexpr size_t usual_count = 16;

  Field field_of(const Span& span) const { return *Iterator(text_.data(), &span); }

  // Most names that callers look up are absent and are constants, so this usually compiles to a test of one
  // bit.
  [[gnu::always_inline]] const Span* find(std::string_view name, const Span* from) const {
    const Signature signature = signature_of(name);
    return filter_.has(signature) ? scan_for(name, signature, from) : nullptr;
  }
  const Span* scan_for(std::string_view name, Signature signature, const Span* from) const;

  [[gnu::always_inline]] Span add_span(size_t offset, std::string_view name, std::string_view value,
                                       Signature signature) {
    const Span span{static_cast<uint32_t>(offset), static_cast<uint32_t>(name.size()),
                    static_cast<uint32_t>(value.size()), signature};
    spans_.push_back(span);
    filter_.add(span.signature);
    return span;
  }

  std::string text_;
  std::vector<Span> spans_;
  NameFilter filter_;  // of every name that was added
};

template <typename Names>
bool is_one_of(std::string_view name, const Names& names) {
  return std::ranges::any_of(names, [&](std::string_view listed) { return iequals(name, listed); });
}

template <typename Names>
bool is_one_of(std::string_view name, const NameList<Names>& list) {
  return list.filter.may_have(name) && is_one_of(name, list.names);
}

// Removes the fields that belong to one connection (RFC 9110 section 7.6.1), framing included.
void remove_hop_by_hop(Fields& fields);

}  // namespace herdless::http
