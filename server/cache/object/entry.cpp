#include "cache/object/entry.hpp"

#include "cache/object/layout.hpp"

namespace herdless::cache {
namespace {

std::atomic<uint64_t> last_serial{0};

size_t size_within_entry(const Body& body) {
  return body.size() < Body::file_threshold ? body.size() : 0;
}

size_t heap_size_of(const Entry::Forms& forms) {
  size_t bytes = heap_size(sizeof(forms));
  for (const Entry::Form& form : forms) bytes += heap_size(form.head);
  return bytes;
}

}  // namespace

const Entry::Forms Entry::no_forms;

Entry::Entry(const Answer& answer, const BodyPtr& bytes, const policy::Freshness& times, uint64_t id_in_fleet)
    : status_(static_cast<uint16_t>(answer.status)),
      is_public_(answer.is_public),
      from_credentials_(answer.from_credentials),
      is_compressible_(answer.is_compressible && bytes->size() >= http::least_compressed_size),
      is_outline_(answer.is_outline),
      stays_in_memory_(answer.stays_in_memory),
      head_size_(static_cast<uint32_t>(answer.head.size())),
      vary_size_(static_cast<uint32_t>(answer.vary.size())),
      values_size_(static_cast<uint32_t>(answer.values.size())),
      tags_size_(static_cast<uint32_t>(answer.tags.size())),
      small_body_size_(static_cast<uint32_t>(size_within_entry(*bytes))),
      large_body_(small_body_size_ == bytes->size() ? nullptr : bytes),
      memory_(bytes->memory()),
      rules_(answer.rules),
      freshness(times),
      shared_id(id_in_fleet),
      serial(++last_serial) {
  answer.copy_to(tail());
  if (!large_body_) bytes->bytes().copy_to(tail() + answer.text_size());
  memory_.recount(0, own_bytes());
}

EntryPtr Entry::make(const Answer& answer, const BodyPtr& body, const policy::Freshness& freshness,
                     uint64_t shared_id) {
  return new (Tail{answer.text_size() + size_within_entry(*body)}) Entry(answer, body, freshness, shared_id);
}

Entry::~Entry() {
  delete layout();
  const std::unique_ptr<const Forms> owned(forms() == &no_forms ? nullptr : forms());
  memory_.recount(own_bytes() + (owned ? heap_size_of(*owned) : 0), 0);
}

BodyPtr Entry::shared_body() const {
  return large_body_ ? large_body_ : Body::copy_of(memory_, body().text());
}

EntryPtr Entry::renewed(const Answer& answer, const policy::Freshness& times, uint64_t id_in_fleet) const {
  EntryPtr entry = make(answer, shared_body(), times, id_in_fleet);
  entry->pace_ = pace_;
  if (const Forms* made = forms(); made != nullptr && entry->lacks_forms() && entry->claim_forms()) {
    EncodedBodies bodies;
    for (size_t i = 0; i < bodies.size(); ++i) bodies[i] = (*made)[i].body;
    entry->set_forms(bodies);
  }
  return entry;
}

void Entry::set_forms(const EncodedBodies& bodies) const {
  if (bodies == EncodedBodies{}) return forms_.store(&no_forms, std::memory_order_release);
  auto made = std::make_unique<Forms>();
  const http::ResponseHead plain = http::ResponseHead::from_wire(answer().head);
  for (size_t i = 0; i < bodies.size(); ++i) {
    if (bodies[i]) (*made)[i] = {http::encoded_head(plain, http::codings[i]).wire(), bodies[i]};
  }
  memory_.recount(0, heap_size_of(*made));
  forms_.store(made.release(), std::memory_order_release);
}

const Layout& Entry::keep_layout(std::unique_ptr<const Layout> made) const {
  const Layout* earlier = nullptr;
  return layout_.compare_exchange_strong(earlier, made.get()) ? *made.release() : *earlier;
}

}  // namespace herdless::cache
