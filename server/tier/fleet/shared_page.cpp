#include "tier/fleet/shared_page.hpp"

#include "tier/fleet/large_record.hpp"

namespace herdless::fleet {

Task<> visit_shared_variants(Node& node, const tier::Caller& caller, std::string key, size_t max_object,
                             std::function<void(const cache::Record&)> visit) {
  const std::string entries = concat(node.settings().prefix, '{', key, '}');
  Command list = Command::plain({"HKEYS", entries});
  const Reply fields = co_await node.call(caller.loop, std::move(list));
  for (const Reply& field : fields.items) {
    if (!field.text.starts_with("id:")) continue;
    const std::string variant = field.text.substr(2);
    Command read =
        Command::plain({"HMGET", entries, field.text, "at" + variant, "stamp" + variant, "record" + variant},
                       Shard::Lane::bulk);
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
