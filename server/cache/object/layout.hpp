#pragma once

#include <memory>

#include "cache/object/body.hpp"
#include "http/markup/esi.hpp"
#include "policy/body/fragments.hpp"

namespace herdless::cache {

// An entry as a part of an assembled page: runs of plain text, with an include between each two. It never
// changes, except that it may gain deflated runs, once.
class Layout {
 public:
  // No setting allows more.
  static constexpr size_t most_includes = 10'000;
  static constexpr std::string_view not_gzip = "its Content-Encoding is not gzip, or is damaged";

  // Each run is deflated by itself, so that those of different entries can be joined into one gzip body.
  struct Deflated {
    struct Run {
      size_t end;  // in `blocks`
      uint32_t checksum;
      uint32_t checksum_shift;  // from crc32_combine_gen()
    };
    http::Bytes run(size_t index) const;

    BodyPtr blocks;
    std::vector<Run> runs;
  };

  // It may refer to `body`, unless `copies_body` is set. With a flaw it has no runs.
  Layout(Memory& memory, const http::ResponseHead& head, http::Bytes body, bool reads_esi, size_t most_bytes,
         bool copies_body = false);
  ~Layout() { delete deflated(); }

  // Why it cannot be part of a page.
  std::string_view flaw() const { return flaw_; }
  // An entry that needs no assembly can go to a visitor as it is.
  bool needs_assembly() const { return needs_assembly_; }
  size_t size() const { return text_.size; }
  const std::vector<http::EsiInclude>& includes() const { return includes_; }
  // The text before that include, or after the last.
  http::Bytes run(size_t index) const;

  const Deflated* deflated() const { return deflated_.load(std::memory_order_acquire); }
  // This returns true to one caller only, who then calls set_deflated().
  bool claim_deflating() const { return !is_claimed_.exchange(true); }
  void set_deflated(Deflated made) const;

  const policy::Terms terms;
  const bool may_be_compressed;

 private:
  std::string_view read(const http::Fields& head, bool reads_esi, size_t most_bytes, bool copies_body);

  http::Bytes text_;
  BodyPtr own_text_;  // null if the text is the entry's own body
  std::vector<http::EsiInclude> includes_;
  std::string_view flaw_;
  bool needs_assembly_ = false;
  Memory& memory_;
  mutable Charge charge_;
  mutable std::atomic<bool> is_claimed_{false};
  mutable std::atomic<const Deflated*> deflated_{nullptr};
};

}  // namespace herdless::cache
