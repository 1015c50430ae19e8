#include "tier/disk/index/frame.hpp"

#include <xxhash.h>

#include <boost/endian/arithmetic.hpp>

namespace herdless::disk {
namespace {

struct FrameHead {
  boost::endian::little_uint64_t checksum;
  boost::endian::little_int64_t stored_at;
  boost::endian::little_uint32_t record_size;
  boost::endian::little_uint32_t body_size;
  std::array<boost::endian::little_uint32_t, 2> form_sizes;
};
static_assert(sizeof(FrameHead) == 32 && http::codings.size() == 2);

constexpr uint32_t forms_not_made = UINT32_MAX;

FrameHead head_of_frame(std::string_view bytes) {
  FrameHead head{};
  bytes.copy(reinterpret_cast<char*>(&head), sizeof(head));
  return head;
}

uint64_t checksum_of_frame(std::string_view bytes, Position position) {
  return hash_of(bytes.substr(sizeof(FrameHead::checksum)), position);
}

}  // namespace

std::optional<Frame> Frame::read_start(std::string_view bytes, const Timeline& timeline) {
  const FrameHead head = head_of_frame(bytes);
  if (bytes.size() < sizeof(head) + head.record_size) return std::nullopt;
  auto record = cache::decode_checked_record(bytes.substr(sizeof(head), head.record_size),
                                             timeline.time_of(head.stored_at));
  if (!record) return std::nullopt;
  Frame frame{std::move(*record), sizeof(head) + head.record_size, head.body_size};
  frame.forms_are_made = head.form_sizes[0] != forms_not_made;
  if (frame.forms_are_made) frame.form_sizes = {head.form_sizes[0], head.form_sizes[1]};
  return frame;
}

std::optional<Frame> Frame::read_whole(std::string_view bytes, Position position, const Timeline& timeline) {
  const FrameHead head = head_of_frame(bytes);
  if (bytes.size() < sizeof(head) || head.checksum != checksum_of_frame(bytes, position)) return std::nullopt;
  std::optional<Frame> frame = read_start(bytes, timeline);
  if (!frame) return std::nullopt;
  bytes.remove_prefix(frame->body_offset);
  if (bytes.size() < frame->body_size + frame->form_sizes[0]) return std::nullopt;
  frame->record.body = bytes.substr(0, frame->body_size);
  bytes.remove_prefix(frame->body_size);
  frame->forms = {bytes.substr(0, frame->form_sizes[0]), bytes.substr(frame->form_sizes[0])};
  return frame;
}

std::string read_verified_start(const Segment& segment, Position position, size_t size) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset_withSeed(hash.get(), position);
  std::string start;
  std::string piece;
  for (size_t done = 0; done < size; done += piece.size()) {
    piece.resize(std::min(size - done, size_t{256} << 10U));
    if (piece.size() + done < sizeof(FrameHead) || !segment.read(offset_of(position) + done, piece))
      return {};
    if (done == 0) start = piece.substr(0, sizeof(FrameHead) + head_of_frame(piece).record_size);
    const size_t skipped = done == 0 ? sizeof(FrameHead::checksum) : 0;
    XXH3_64bits_update(hash.get(), piece.data() + skipped, piece.size() - skipped);
  }
  return head_of_frame(start).checksum == XXH3_64bits_digest(hash.get()) ? start : std::string();
}

cache::EntryPtr Frame::into_entry(cache::Memory& memory, const policy::Route& route,
                                  cache::Body::Place in) const {
  cache::EntryPtr entry = record.into_entry(memory, route, 0, in);
  if (!forms_are_made || !entry->lacks_forms() || !entry->claim_forms()) return entry;
  cache::Entry::EncodedBodies bodies;
  for (size_t i = 0; i < bodies.size(); ++i) {
    if (!forms[i].empty()) bodies[i] = cache::Body::copy_of(memory, forms[i], in);
  }
  entry->set_forms(bodies);
  return entry;
}

std::string encode_frame(std::string_view key, const cache::Entry& entry, const cache::Entry::Forms* forms,
                         const Timeline& timeline) {
  const std::string record = cache::encode_record_without_body(key, entry, entry.freshness.stored_at);
  FrameHead head{0,
                 timeline.own_time_of(entry.freshness.stored_at),
                 static_cast<uint32_t>(record.size()),
                 static_cast<uint32_t>(entry.body().size),
                 {forms_not_made, forms_not_made}};
  std::array<http::Bytes, 1 + http::codings.size()> bodies{entry.body()};
  for (size_t i = 0; forms != nullptr && i < forms->size(); ++i) {
    if (const cache::BodyPtr& form = (*forms)[i].body) bodies[1 + i] = form->bytes();
    head.form_sizes[i] = static_cast<uint32_t>(bodies[1 + i].size);
  }
  std::string bytes;
  bytes.reserve(sizeof(head) + record.size() + bodies[0].size + bodies[1].size + bodies[2].size);
  bytes.append(reinterpret_cast<const char*>(&head), sizeof(head)).append(record);
  for (const http::Bytes& body : bodies) body.append_to(bytes);
  return bytes;
}

void seal_frame(std::string& bytes, Position position) {
  const boost::endian::little_uint64_t checksum = checksum_of_frame(bytes, position);
  std::memcpy(bytes.data(), checksum.data(), sizeof(checksum));
}

}  // namespace herdless::disk
