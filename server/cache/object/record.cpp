#include "cache/object/record.hpp"

#include <zlib.h>

#include "http/caching/negotiation.hpp"
#include "http/caching/tags.hpp"
#include "policy/routing/gateway.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {
namespace {

constexpr uint64_t public_flag = 1;
constexpr uint64_t credentials_flag = 2;
constexpr uint64_t compressible_flag = 4;
constexpr size_t checksum_size = 4;
// More than any lifetime, and little enough that sums of times cannot overflow.
constexpr int64_t longest_microseconds = int64_t{2'200'000'000} * 1'000'000;

uint64_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void put_number(std::string& out, uint64_t value, size_t size) {
  for (size_t i = 0; i < size; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

class RecordScanner {
 public:
  explicit RecordScanner(std::string_view bytes) : rest_(bytes) {}

  uint64_t number(size_t size) {
    const std::string_view bytes = take(size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size(); ++i) value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
    return value;
  }

  Duration duration() {
    const auto microseconds = static_cast<int64_t>(number(8));
    return std::chrono::microseconds(std::clamp(microseconds, -longest_microseconds, longest_microseconds));
  }

  std::string_view text() { return take(number(8)); }
  bool ended_exactly() const { return !short_ && rest_.empty(); }

 private:
  std::string_view take(uint64_t size) {
    short_ |= size > rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  bool short_ = false;
};

void replace_text(std::string_view& text, std::string other, std::shared_ptr<const std::string>& writer) {
  if (other == text) return;
  writer = std::make_shared<const std::string>(std::move(other));
  text = *writer;
}

// Release 0.1.0 called more answers public, kept more copies apart, and read tags from fewer fields.
void bring_up_to_date(Record& record) {
  Answer& answer = record.answer;
  const http::Fields fields = http::ResponseHead::from_wire(answer.head).fields;
  answer.is_public = answer.is_public && policy::is_still_public(fields);
  replace_text(answer.values, policy::without_repeated_location(answer.values, record.key),
               record.own_values);
  replace_text(answer.tags, http::tags_of(fields, answer.tags), record.own_tags);
}

std::string encode_with(std::string_view body, std::string_view key, const Entry& entry, Time now) {
  const Answer answer = entry.answer();
  const policy::Freshness& times = entry.freshness;
  std::string out;
  out.reserve(key.size() + answer.text_size() + body.size() + 200);
  put_number(out, answer.is_outline ? outline_version : record_version, 1);
  put_number(out,
             (answer.is_public ? public_flag : 0) | (answer.from_credentials ? credentials_flag : 0) |
                 (answer.is_compressible ? compressible_flag : 0),
             1);
  put_number(out, static_cast<uint64_t>(answer.status), 2);
  put_number(out, answer.rules, 8);
  for (const Duration duration : {now - times.stored_at, times.expires_at - now, times.initial_age,
                                  times.delta, times.stale_while_revalidate, times.stale_if_error}) {
    put_number(out, static_cast<uint64_t>(duration / 1us), 8);
  }
  for (const std::string_view text : std::initializer_list<std::string_view>{
           key, answer.vary, answer.values, answer.tags, answer.head, body}) {
    put_number(out, text.size(), 8);
    out.append(text);
  }
  put_number(out, checksum(out), checksum_size);
  return out;
}

}  // namespace

std::string encode_record(std::string_view key, const Entry& entry, Time now) {
  return encode_with(entry.body().text(), key, entry, now);
}

std::string encode_record_without_body(std::string_view key, const Entry& entry, Time now) {
  return encode_with({}, key, entry, now);
}

std::optional<Record> decode_record(std::string_view bytes, Time written_at) {
  const std::string_view content = bytes.substr(0, bytes.size() - std::min(bytes.size(), checksum_size));
  if (RecordScanner(bytes.substr(content.size())).number(checksum_size) != checksum(content))
    return std::nullopt;
  std::optional<Record> record = decode_checked_record(bytes, written_at);
  if (record) bring_up_to_date(*record);
  return record;
}

std::optional<Record> decode_checked_record(std::string_view bytes, Time written_at) {
  if (bytes.size() <= checksum_size) return std::nullopt;
  const std::string_view content = bytes.substr(0, bytes.size() - checksum_size);
  RecordScanner scanner(content);
  const uint64_t version = scanner.number(1);
  if (version != record_version && version != outline_version) return std::nullopt;

  Record record;
  const uint64_t flags = scanner.number(1);
  record.answer.is_outline = version == outline_version;
  record.answer.is_public = (flags & public_flag) != 0;
  record.answer.from_credentials = (flags & credentials_flag) != 0;
  record.answer.is_compressible = (flags & compressible_flag) != 0;
  record.answer.status = static_cast<int>(scanner.number(2));
  record.answer.rules = scanner.number(8);
  policy::Freshness& times = record.freshness;
  times.stored_at = written_at - scanner.duration();
  times.expires_at = written_at + scanner.duration();
  for (Duration* duration :
       {&times.initial_age, &times.delta, &times.stale_while_revalidate, &times.stale_if_error}) {
    *duration = scanner.duration();
  }
  Answer& answer = record.answer;
  for (std::string_view* text :
       {&record.key, &answer.vary, &answer.values, &answer.tags, &answer.head, &record.body})
    *text = scanner.text();
  if (!scanner.ended_exactly()) return std::nullopt;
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
