#include "http/markup/esi.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "http/text/text.hpp"

namespace herdless::http {
namespace {

constexpr std::string_view xml_spaces = " \t\r\n";

std::string without_entities(std::string_view value) {
  static constexpr auto entities = std::to_array<std::pair<std::string_view, char>>(
      {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}});
  std::string plain;
  while (!value.empty()) {
    const auto* entity =
        std::ranges::find_if(entities, [&](const auto& known) { return value.starts_with(known.first); });
    plain += entity != entities.end() ? entity->second : value.front();
    value.remove_prefix(entity != entities.end() ? entity->first.size() : 1);
  }
  return plain;
}

// The text that closes a construct. A failed search is never repeated, which keeps parsing linear.
struct EndMark {
  std::string_view text;
  bool is_missing = false;
};

class EsiParser {
 public:
  explicit EsiParser(std::string_view page) : page_(page) { document_.text.reserve(page.size()); }

  EsiDocument parse(size_t most_includes) && {
    while (document_.includes.size() <= most_includes) {
      const size_t next = page_.find('<', at_);
      leave_hidden_block_before(next);
      if (next == std::string_view::npos) break;
      at_ = next;
      if (!read_construct()) at_ = std::max(at_, next + 1);
    }
    drop(page_.size(), page_.size());
    return std::move(document_);
  }

  size_t settled_size() && {
    constexpr size_t longest_opening = std::string_view("<![CDATA[").size();
    for (size_t cut = 0;;) {
      const size_t next = page_.find('<', at_);
      leave_hidden_block_before(next);
      if (next == std::string_view::npos) return page_.size();
      if (!hidden_until_) cut = next;
      at_ = next;
      if (read_construct()) continue;
      if (page_.size() - at_ < longest_opening || comment_end_.is_missing || cdata_end_.is_missing ||
          remove_end_.is_missing || double_quote_.is_missing || single_quote_.is_missing)
        return cut;
      at_ = std::max(at_, next + 1);
    }
  }

 private:
  struct Tag {
    EsiInclude attributes;
    bool is_empty = false;  // it ends in `/>`
  };

  bool take(std::string_view expected) {
    const bool is_there = page_.substr(at_).starts_with(expected);
    if (is_there) at_ += expected.size();
    return is_there;
  }

  std::string_view take_word(std::string_view ends = " \t\r\n=<>/\"'") {
    const size_t start = std::exchange(at_, std::min(page_.find_first_of(ends, at_), page_.size()));
    return page_.substr(start, at_ - start);
  }

  void skip_spaces() { at_ = std::min(page_.find_first_not_of(xml_spaces, at_), page_.size()); }

  bool skip_past(EndMark& mark) {
    const size_t found = mark.is_missing ? std::string_view::npos : page_.find(mark.text, at_);
    mark.is_missing = found == std::string_view::npos;
    if (!mark.is_missing) at_ = found + mark.text.size();
    return !mark.is_missing;
  }

  // Copies the text up to `from` to the result, and skips from there to `to`.
  void drop(size_t from, size_t to) {
    if (from > kept_from_) document_.text += page_.substr(kept_from_, from - kept_from_);
    kept_from_ = std::max(kept_from_, to);
  }

  void leave_hidden_block_before(size_t position) {
    if (!hidden_until_ || *hidden_until_ > position) return;
    drop(*hidden_until_ - comment_end_.text.size(), *hidden_until_);
    hidden_until_.reset();
  }

  bool read_construct() {
    const size_t start = at_;
    if (take("<![CDATA[")) return skip_past(cdata_end_);
    if (take("<!--")) return !hidden_until_ && read_comment(start);
    const bool opens = take("<esi:");
    if (!opens && !take("</esi:")) return false;
    const std::string_view name = take_word();
    const bool includes = opens && name == "include";
    const bool removes = opens && name == "remove";
    std::optional<Tag> tag = read_tag();
    if (!tag || (removes && !tag->is_empty && !skip_past(remove_end_))) return false;
    drop(start, at_);
    if (includes) document_.includes.emplace_back(std::move(tag->attributes)).at = document_.text.size();
    return true;
  }

  bool read_comment(size_t start) {
    const size_t content = at_ + 3;
    const bool hides_esi = take("esi") && at_ < page_.size() && !is_alpha(page_[at_]);
    if (!skip_past(comment_end_)) return false;
    if (!hides_esi) return true;
    hidden_until_ = at_;
    drop(start, at_ = content);
    return true;
  }

  // Reads the rest of a tag, after its name.
  std::optional<Tag> read_tag() {
    for (Tag tag;;) {
      const size_t after_last = at_;
      skip_spaces();
      tag.is_empty = take("/>");
      if (tag.is_empty || take(">")) return tag;
      if (at_ == after_last || !read_attribute(tag.attributes)) return std::nullopt;
    }
  }

  bool read_attribute(EsiInclude& into) {
    const std::string_view name = take_word();
    skip_spaces();
    if (name.empty() || !take("=")) return false;
    skip_spaces();
    const size_t start = at_;
    std::string_view value;
    if (const bool is_double = take("\""); is_double || take("'")) {
      if (!skip_past(is_double ? double_quote_ : single_quote_)) return false;
      value = page_.substr(start + 1, at_ - start - 2);
    } else {
      value = take_word(" \t\r\n<>");
      if (value.ends_with('/') && page_.substr(at_).starts_with('>')) value.remove_suffix(1), --at_;
    }
    if (name == "src") into.src = without_entities(value);
    if (name == "alt") into.alt = without_entities(value);
    if (name == "onerror") into.may_fail = value == "continue";
    return true;
  }

  std::string_view page_;
  size_t at_ = 0;
  size_t kept_from_ = 0;                // earlier text has been copied or skipped
  std::optional<size_t> hidden_until_;  // the end of the `<!--esi ... -->` that is being read
  EndMark comment_end_{"-->"};
  EndMark cdata_end_{"]]>"};
  EndMark remove_end_{"</esi:remove>"};
  EndMark double_quote_{"\""};
  EndMark single_quote_{"'"};
  EsiDocument document_;
};

}  // namespace

EsiDocument parse_esi(std::string_view page, size_t most_includes) {
  return EsiParser(page).parse(most_includes);
}

size_t settled_esi_size(std::string_view beginning) {
  return EsiParser(beginning).settled_size();
}

}  // namespace herdless::http
