#include "tier/fleet/redis/router.hpp"

#include "observe/log.hpp"

namespace herdless::fleet {
namespace {

constexpr Duration locate_interval = 1s;
constexpr Duration locate_interval_in_trouble = 200ms;
// A slot's keys are moved in a few batches, and a script waits until they are all on one side.
constexpr Duration patience_with_migration = 1s;
constexpr Duration doubt_after_refusal = 5s;

}  // namespace

Task<> Router::run() {
  for (bool running = true; running;) {
    const std::vector<Locator::Range> ranges = co_await locator_.locate(!trouble_.empty());
    if (!ranges.empty()) take_ranges(ranges);
    review();
    co_await attention_.wait(net::now() + (trouble_.empty() ? locate_interval : locate_interval_in_trouble));
    // While slots move, every other reply may ask for this.
    running = co_await net::sleep_for(context_.loop, 20ms);
  }
}

Shard& Router::shard_at(const origin::Endpoint& endpoint) {
  std::shared_ptr<Shard>& shard = shards_[endpoint.url];
  if (shard) return *shard;
  shard = std::make_shared<Shard>(context_, endpoint, [this] { review(); });
  shard->probe_key = context_.settings.prefix + "{0}:probe";
  context_.loop.post([this, shard] { context_.loop.spawn(Shard::keep_connected(shard)); });
  return *shard;
}

void Router::take_ranges(const std::vector<Locator::Range>& ranges) {
  std::vector<Shard*> owners(slot_count);
  for (const Locator::Range& range : ranges) {
    Shard* master = &shard_at(range.master);
    for (size_t slot = range.first; slot <= range.last; ++slot) owners[slot] = master;
  }
  owners_ = std::move(owners);
  std::erase_if(shards_, [&](const auto& named) {
    Shard& shard = *named.second;
    // A master that is still importing its first slot is dropped too, and the next ASK names it again.
    if (std::ranges::find(owners_, &shard) == owners_.end()) return shard.retire(), true;
    // A prefix with braces of its own puts every key in one slot.
    for (size_t tag = 0; owners_[slot_of(shard.probe_key)] != &shard && tag < 10 * slot_count; ++tag) {
      shard.probe_key = concat(context_.settings.prefix, '{', tag, "}:probe");
      if (slot_of(shard.probe_key) != slot_of(concat(tag))) break;
    }
    return false;
  });
}

void Router::review() {
  bool has_changed = false;
  std::string trouble = shards_.empty() ? locator_.failure() : "";
  bool is_settled = true;
  for (size_t slot = 0; slot < slot_count;) {
    Shard* const shard = owners_[slot];
    const bool is_usable = shard != nullptr && (shard->is_usable() || !shard->has_been_tried());
    is_settled &= shard == nullptr || shard->has_been_tried();
    for (; slot < slot_count && owners_[slot] == shard; ++slot) {
      if (this->is_usable(slot) != is_usable) usable_[slot] = is_usable, has_changed = true;
    }
    if (is_usable || !trouble.empty()) continue;
    if (shard == nullptr) {
      trouble = "some slots have no master";
    } else {
      trouble = concat(shard->address().endpoint.url, ": ", shard->trouble().substr(0, 200));
      if (shard->trouble().starts_with("OOM")) refused_at_ = net::now();
    }
  }
  if (trouble_.empty() && !trouble.empty()) attention_.notifier()();
  trouble_ = trouble;
  if (is_settled) {
    healthy_from_ = trouble.empty() ? refused_at_ + doubt_after_refusal : net::never;
    if (!trouble.empty() || is_healthy()) report(trouble);
    has_changed |= !std::exchange(has_been_tried_, true);
  }
  std::vector<std::pair<const Shard*, bool>> states;
  for (const auto& [name, shard] : shards_) states.emplace_back(shard.get(), shard->is_connected());
  if (std::exchange(states_, states) != states || has_changed) changed_();
}

void Router::report(const std::string& trouble) {
  // When several sentinels are down, each gives a different message, so the log is limited by time.
  if (logged_ == trouble ||
      (logged_ && !logged_->empty() && !trouble.empty() && net::now() < logged_at_ + 10s))
    return;
  logged_ = trouble;
  logged_at_ = net::now();
  if (trouble.empty()) return observe::log_info("fleet: joined through " + context_.settings.server->url);
  observe::log_error(concat("fleet: ", trouble, "; this node goes on alone",
                            shards_.size() > 1 ? " for its keys" : "", ", and keeps trying"));
}

std::shared_ptr<Shard> Router::connected_shard(size_t preferred_slot) const {
  std::shared_ptr<Shard> found;
  for (const auto& [name, shard] : shards_) {
    if (shard->is_connected() && (!found || shard.get() == owners_[preferred_slot])) found = shard;
  }
  return found;
}

Task<Reply> Router::call(Command command) {
  const Time deadline = net::now() + patience_with_migration;
  const bool is_cluster = context_.settings.server->kind == Server::Kind::cluster;
  std::shared_ptr<Shard> importer;
  Reply reply{true, "its slot has no master", {}};
  for (int tries = 0; owners_[command.slot] != nullptr && net::now() < deadline; ++tries) {
    const std::shared_ptr<Shard> shard = importer ? importer : owners_[command.slot]->shared_from_this();
    // A master that has just been named has no connection yet.
    const Time connected_by = net::now() + context_.settings.timeout;
    for (bool running = true; running && !shard->has_been_tried() && net::now() < connected_by;)
      running = co_await net::sleep_for(context_.loop, 1ms);
    reply = co_await shard->call(command.text, command.lane, importer != nullptr);
    const std::string_view code = reply.failed ? http::before(reply.text, ' ') : "";
    if (code == "NOSCRIPT") {
      const std::string load = encode_command({"SCRIPT", "LOAD", command.script->text});
      reply = co_await shard->call(load, command.lane, false);
      if (reply.failed) break;
      continue;
    }
    if (!is_cluster || (code != "MOVED" && code != "ASK" && code != "TRYAGAIN")) break;
    importer.reset();
    if (code != "TRYAGAIN") importer = shard_named_in(reply.text, *shard).shared_from_this();
    if (code == "MOVED") {
      owners_[command.slot] = std::exchange(importer, nullptr).get();
      attention_.notifier()();
    }
    const Duration pause = code == "TRYAGAIN" || tries > 2 ? 10ms : 0ms;
    const bool running = co_await net::sleep_for(context_.loop, pause);
    if (!running) break;
  }
  co_return reply;
}

Shard& Router::shard_named_in(std::string_view redirection, Shard& source) {
  const std::string_view where = redirection.substr(redirection.rfind(' ') + 1);
  const std::string_view host = where.substr(0, where.rfind(':'));
  const uint64_t port = http::parse_decimal(where.substr(where.rfind(':') + 1)).value_or(0);
  return shard_at(
      endpoint_at(host.empty() ? source.address().endpoint.host : host, static_cast<uint16_t>(port)));
}

}  // namespace herdless::fleet
