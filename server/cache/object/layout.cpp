#include "cache/object/layout.hpp"

#include "cache/compress/gunzip.hpp"
#include "http/caching/coding.hpp"
#include "http/caching/negotiation.hpp"

namespace herdless::cache {

http::Bytes Layout::Deflated::run(size_t index) const {
  const size_t start = index == 0 ? 0 : runs[index - 1].end;
  return blocks->bytes(start, runs[index].end - start);
}

Layout::Layout(Memory& memory, const http::ResponseHead& head, http::Bytes body, bool reads_esi,
               size_t most_bytes, bool copies_body)
    : terms(policy::Terms::of(head.fields)),
      may_be_compressed(!http::forbids_transforming(head.fields)),
      text_(body),
      memory_(memory),
      charge_(memory) {
  flaw_ = read(head.fields, reads_esi, most_bytes, copies_body);
  if (!flaw_.empty()) needs_assembly_ = reads_esi;
  if (needs_assembly_ && head.status == 206) flaw_ = "the origin sent only a range of it";
  size_t bytes = heap_size(sizeof(Layout)) + heap_size(terms.vary) + heap_size(includes_);
  for (const http::EsiInclude& include : includes_) bytes += heap_size(include.src) + heap_size(include.alt);
  charge_.set(bytes);
}

std::string_view Layout::read(const http::Fields& head, bool reads_esi, size_t most_bytes, bool copies_body) {
  constexpr std::string_view too_large = "it is larger than limits.max_esi_bytes";
  if (text_.size > most_bytes) return too_large;
  const bool is_encoded = http::is_encoded(head) && text_.size > 0;
  if (!is_encoded && !reads_esi && !copies_body) return {};
  std::optional<std::string> copy;
  if (is_encoded || text_.in_file()) copy = text_.text();
  if (is_encoded) copy = gunzip(*copy, most_bytes);
  if (is_encoded && !copy) return not_gzip;
  std::string_view text = copy ? *copy : std::string_view(text_.data, text_.size);
  if (text.size() > most_bytes) return too_large;
  if (reads_esi) {
    http::EsiDocument document = http::parse_esi(text, most_includes);
    if (document.includes.size() > most_includes) return "it has more includes than limits.max_esi_includes";
    needs_assembly_ = document.text.size() != text.size();
    includes_ = std::move(document.includes);
    text = copy.emplace(std::move(document.text));
  }
  if (is_encoded || needs_assembly_ || copies_body) {
    // Short runs are copied out, which from a file would take a system call each.
    own_text_ = Body::copy_of(memory_, text, Body::Place::heap);
    text_ = own_text_->bytes();
  }
  return {};
}

http::Bytes Layout::run(size_t index) const {
  const size_t start = index == 0 ? 0 : includes_[index - 1].at;
  return text_.part(start, (index < includes_.size() ? includes_[index].at : text_.size) - start);
}

void Layout::set_deflated(Deflated made) const {
  charge_.set(charge_.bytes() + heap_size(sizeof(Deflated)) + heap_size(made.runs));
  deflated_.store(new Deflated(std::move(made)), std::memory_order_release);
}

}  // namespace herdless::cache
