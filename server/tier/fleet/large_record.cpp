#include "tier/fleet/large_record.hpp"

#include "net/reserve.hpp"

namespace herdless::fleet {
namespace {

constexpr size_t part_size = size_t{256} << 10U;
constexpr std::string_view stub_start = "parts ";

}  // namespace

std::string key_of_parts(std::string_view entries, std::string_view id) {
  return concat(entries, " parts ", id);
}

Task<std::string> write_parts(Node& node, net::Loop& loop, std::string key, std::string_view record,
                              Duration life) {
  const std::string milliseconds = concat(life / 1ms);
  size_t count = 0;
  for (; count * part_size < record.size(); ++count) {
    // Only the first part may create the list. Otherwise an evicted list would return with no expiry.
    const std::string_view part = record.substr(count * part_size, part_size);
    Command push = Command::plain({count == 0 ? "RPUSH" : "RPUSHX", key, part}, Shard::Lane::bulk);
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
    Command read = Command::plain({"LINDEX", key, concat(index)}, Shard::Lane::bulk);
    const Reply reply = co_await node.call(loop, std::move(read));
    if (!reply.failed) record += reply.text;
  }
  co_return record;
}

}  // namespace herdless::fleet
