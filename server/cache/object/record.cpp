#include "cache/object/record.hpp"

#include <zlib.h>

#include <boost/endian/arithmetic.hpp>

#include "http/caching/negotiation.hpp"
#include "http/caching/tags.hpp"
#include "policy/routing/gateway.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {
namespace {

constexpr unsigned public_flag = 1;
constexpr unsigned credentials_flag = 2;
constexpr unsigned compressible_flag = 4;
// More than any lifetime, and little enough that sums of times cannot overflow.
constexpr int64_t longest_microseconds = int64_t{2'200'000'000} * 1'000'000;

// A record is this head, then six texts that each follow their size, and then a checksum of all that.
struct RecordHead {
  uint8_t version;
  uint8_t flags;
  boost::endian::little_uint16_t status;
  boost::endian::little_uint64_t rules;
  std::array<boost::endian::little_int64_t, 6> microseconds;
};
static_assert(sizeof(RecordHead) == 60);
using TextSize = boost::endian::little_uint64_t;
using RecordChecksum = boost::endian::little_uint32_t;

RecordChecksum checksum(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

template <typename Field>
std::string_view bytes_of_field(const Field& field) {
  return {reinterpret_cast<const char*>(&field), sizeof(field)};
}

// Returns false if too few bytes are left.
template <typename Field>
bool take_field(std::string_view& rest, Field& field) {
  const size_t size = rest.copy(reinterpret_cast<char*>(&field), sizeof(field));
  rest.remove_prefix(size);
  return size == sizeof(field);
}

// Release 0.1.0 called more answers public, kept more copies apart, and read tags from fewer fields.
void bring_up_to_date(Record& record) {
  Answer& answer = record.answer;
  const http::Fields fields = http::ResponseHead::from_wire(answer.head).fields;
  answer.is_public = answer.is_public && policy::is_still_public(fields);
  const std::string values = policy::without_repeated_location(answer.values, record.key);
  const std::string tags = http::tags_of(fields, answer.tags);
  if (values == answer.values && tags == answer.tags) return;
  answer.values = *(record.own_values = std::make_shared<const std::string>(values));
  answer.tags = *(record.own_tags = std::make_shared<const std::string>(tags));
}

std::string encode_with(http::Bytes body, std::string_view key, const Entry& entry, Time now) {
  const Answer answer = entry.answer();
  const policy::Freshness& times = entry.freshness;
  std::string out;
  out.reserve(key.size() + answer.text_size() + body.size + 200);
  const unsigned flags = (answer.is_public ? public_flag : 0) |
                         (answer.from_credentials ? credentials_flag : 0) |
                         (answer.is_compressible ? compressible_flag : 0);
  const RecordHead head{
      answer.is_outline ? outline_version : record_version,
      static_cast<uint8_t>(flags),
      static_cast<uint16_t>(answer.status),
      answer.rules,
      {(now - times.stored_at) / 1us, (times.expires_at - now) / 1us, times.initial_age / 1us,
       times.delta / 1us, times.stale_while_revalidate / 1us, times.stale_if_error / 1us}};
  out += bytes_of_field(head);
  for (const std::string_view text : {key, answer.vary, answer.values, answer.tags, answer.head})
    out.append(bytes_of_field(TextSize(text.size()))).append(text);
  out += bytes_of_field(TextSize(body.size));
  // A body in a file is read in pieces, so that no second copy of all of it is held.
  constexpr size_t piece = size_t{64} << 10U;
  for (size_t offset = 0; offset < body.size; offset += piece) out += body.part(offset, piece).text();
  out += bytes_of_field(checksum(out));
  return out;
}

}  // namespace

std::string encode_record(std::string_view key, const Entry& entry, Time now) {
  return encode_with(entry.body(), key, entry, now);
}

std::string encode_record_without_body(std::string_view key, const Entry& entry, Time now) {
  return encode_with({}, key, entry, now);
}

std::optional<Record> decode_record(std::string_view bytes, Time written_at) {
  const std::string_view content = bytes.substr(0, bytes.size() - sizeof(RecordChecksum));
  if (bytes.substr(content.size()) != bytes_of_field(checksum(content))) return std::nullopt;
  std::optional<Record> record = decode_checked_record(bytes, written_at);
  if (record) bring_up_to_date(*record);
  return record;
}

std::optional<Record> decode_checked_record(std::string_view bytes, Time written_at) {
  RecordHead head{};
  if (!take_field(bytes, head) || (head.version != record_version && head.version != outline_version))
    return std::nullopt;

  Record record;
  Answer& answer = record.answer;
  answer.is_outline = head.version == outline_version;
  answer.is_public = (head.flags & public_flag) != 0;
  answer.from_credentials = (head.flags & credentials_flag) != 0;
  answer.is_compressible = (head.flags & compressible_flag) != 0;
  answer.status = head.status;
  answer.rules = head.rules;
  const auto duration = [&](size_t index) -> Duration {
    return std::clamp<int64_t>(head.microseconds[index], -longest_microseconds, longest_microseconds) * 1us;
  };
  policy::Freshness& times = record.freshness;
  times.stored_at = written_at - duration(0);
  times.expires_at = written_at + duration(1);
  times.initial_age = duration(2);
  times.delta = duration(3);
  times.stale_while_revalidate = duration(4);
  times.stale_if_error = duration(5);
  for (std::string_view* text :
       {&record.key, &answer.vary, &answer.values, &answer.tags, &answer.head, &record.body}) {
    TextSize size = 0;
    if (!take_field(bytes, size) || size > bytes.size()) return std::nullopt;
    *text = bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  if (bytes.size() != sizeof(RecordChecksum)) return std::nullopt;
  return record;
}

EntryPtr Record::into_entry(Memory& memory, const policy::Route& route, uint64_t shared_id,
                            Body::Place place) const {
  Answer current = answer;
  std::string current_head;
  // Release 0.1.0 compressed fewer answers.
  if (route.compress && !answer.is_compressible && body.size() >= http::least_compressed_size) {
    http::ResponseHead head = http::ResponseHead::from_wire(answer.head);
    current.is_compressible = http::may_be_compressed(head);
    if (current.is_compressible) http::add_to_vary(head.fields, "Accept-Encoding");
    current.head = current_head = head.wire();
  }
  return Entry::make(current, Body::copy_of(memory, body, place), policy::capped(freshness, route),
                     shared_id);
}

}  // namespace herdless::cache
