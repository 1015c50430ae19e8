#include "tier/fleet/shared_page.hpp"

#include "net/reserve.hpp"

namespace herdless::fleet {
namespace {

constexpr size_t part_size = size_t{256} << 10U;
constexpr std::string_view stub_start = "parts ";

}  // namespace

Task<std::string> write_parts(Node& node, net::Loop& loop, std::string key, std::string_view record,
                              Duration life) {
  const std::string milliseconds = concat(life / 1ms);
  size_t count = 0;
  for (; count * part_size < record.size(); ++count) {
    // Only the first part may create the list. Otherwise an evicted list would return with no expiry.
    const std::string_view part = record.substr(count * part_size, part_size);
    Command push = Command::plain({count == 0 ? "RPUSH" : "RPUSHX", key, part}, Lane::bulk);
    const Reply reply = co_await node.call(loop, std::move(push));
    if (count == 0) node.post(Command::plain({"PEXPIRE", key, milliseconds}));
    if (reply.failed || reply.text != concat(count + 1)) co_return "";
  }
  co_return concat(stub_start, count);
}

Task<std::string> read_parts(Node& node, net::Loop& loop, std::string key, std::string stub,
                             size_t most_bytes, cache::Reservation& held) {
  if (!stub.starts_with(stub_start)) co_return stub;
  const uint64_t count = http::parse_decimal(std::string_view(stub).substr(stub_start.size())).value_or(0);
  std::string record;
  if (count > most_bytes / part_size + 4) co_return record;
  const bool has_room = co_await net::reserve(loop, held, count * part_size,
                                              net::now() + longest_wait_for_memory, cache::Need::whole);
  if (!has_room) co_return record;
  record.reserve(count * part_size);
  for (uint64_t index = 0; index < count && record.size() == index * part_size; ++index) {
    Command read = Command::plain({"LINDEX", key, concat(index)}, Lane::bulk);
    const Reply reply = co_await node.call(loop, std::move(read));
    if (!reply.failed) record += reply.text;
  }
  co_return record;
}

Task<> visit_shared_variants(Node& node, const tier::Caller& caller, std::string key, size_t max_object,
                             std::function<void(const cache::Record&)> visit) {
  const std::string entries = key_of_entries(node, key);
  Command list = Command::plain({"HKEYS", entries});
  const Reply fields = co_await node.call(caller.loop, std::move(list));
  for (const Reply& field : fields.items) {
    if (!field.text.starts_with("id:")) continue;
    const std::string variant = field.text.substr(2);
    Command read = Command::plain(
        {"HMGET", entries, field.text, "at" + variant, "stamp" + variant, "record" + variant}, Lane::bulk);
    const Reply reply = co_await node.call(caller.loop, std::move(read));
    cache::Reservation held = node.reservation(cache::Purpose::tier_read);
    Task<std::string> reading = read_parts(node, caller.loop, key_of_parts(entries, reply[0]),
                                           std::string(reply[3]), max_object, held);
    const std::string bytes = co_await reading;
    // The age is only displayed, so it does not matter if Redis's clock differs from ours.
    const Duration age =
        std::chrono::system_clock::now().time_since_epoch() - std::chrono::milliseconds(reply.number(1));
    const auto record = cache::decode_record(bytes, caller.now() - std::max(age, Duration()));
    if (record &&
        node.purged_since(PurgeRelay::Position::from_stamp(reply[2]), *record) != cache::Overtaken::hard)
      visit(*record);
  }
}

}  // namespace herdless::fleet
