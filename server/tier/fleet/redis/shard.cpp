#include "tier/fleet/redis/shard.hpp"

#include "http/message/fields.hpp"

namespace herdless::fleet {
namespace {

constexpr Duration probe_interval = 1s;
constexpr Duration reconnect_pause = 250ms;
constexpr const char* not_a_master = "it is a replica, and fleet.url must lead to a master";

}  // namespace

Task<> Shard::keep_connected(std::shared_ptr<Shard> self) {
  for (net::Wake wake = net::Wake::ready; wake != net::Wake::cancelled && !self->is_retired_;) {
    if (!self->is_connected()) co_await self->connect();
    Reply reply;
    if (self->quick_->is_open()) {
      const std::string probe = encode_command({"SET", self->probe_key, "", "PX", "2000"});
      reply = co_await self->quick_->call(probe);
      self->note_reply(reply);
    }
    self->has_been_tried_ = true;
    self->is_master_ = self->quick_->is_open();
    const bool is_redirected = reply.text.starts_with("MOVED") || reply.text.starts_with("ASK");
    if (!self->is_master_) {
      self->set_trouble(self->quick_->failure());
    } else if (self->is_misnamed_) {
      self->set_trouble("it is a node of a cluster, so fleet.url must start with redis+cluster://");
    } else {
      self->set_trouble(reply.failed && !is_redirected ? reply.text : "");
    }
    wake = co_await self->attention_.wait(net::now() + (self->is_master_ ? probe_interval : reconnect_pause));
  }
  // Commands that are under way still get their answers, which say where to go.
  co_await net::sleep_for(self->context_.loop, probe_interval);
  self->is_retired_ = true;
  for (const auto& link : {self->quick_, self->bulk_}) {
    if (link) link->fail("herdless no longer uses this server");
  }
}

Task<> Shard::connect() {
  is_master_ = is_misnamed_ = false;
  if (bulk_) bulk_->fail("the server was lost");
  quick_ = std::make_shared<Link>(context_, [this](const Reply& failure) {
    // A link that never worked is tried again only after the pause.
    if (!std::exchange(is_master_, false)) return;
    set_trouble(failure.text);
    attention_.notifier()();
  });
  co_await quick_->open(address_);
  // A user may lack this command. The probe then finds a replica, unless that takes writes.
  const std::string question = encode_command({"ROLE"});
  const Reply role = co_await quick_->call(question);
  if (!role.failed && role[0] != "master")
    quick_->fail(role[0] == "sentinel" ? "it is a sentinel, so fleet.url must start with redis+sentinel://"
                                       : not_a_master);
}

Task<Reply> Shard::call(std::string command, Lane lane, bool is_asking) {
  if (!is_connected()) co_return Reply{true, trouble_, {}};
  if (lane == Lane::bulk && (!bulk_ || !bulk_->failure().empty())) {
    const auto opening = bulk_ = std::make_shared<Link>(context_);
    co_await opening->open(address_);
  }
  const std::shared_ptr<Link> link = lane == Lane::bulk ? bulk_ : quick_;
  for (bool running = true; running && !link->is_open() && link->failure().empty();)
    running = co_await net::sleep_for(context_.loop, 1ms);
  if (is_asking) link->send(encode_command({"ASKING"}), [](const Reply&) {});
  Reply reply = co_await link->call(std::move(command));
  note_reply(reply);
  co_return reply;
}

// These errors concern the whole server, so misses stop asking it until the next probe succeeds.
void Shard::note_reply(const Reply& reply) {
  static constexpr auto of_the_server = std::to_array<std::string_view>(
      {"OOM", "CLUSTERDOWN", "MISCONF", "LOADING", "BUSY", "NOREPLICAS", "MASTERDOWN", "NOPERM", "NOAUTH"});
  if (!reply.failed) return;
  const std::string_view code = http::before(reply.text, ' ');
  is_misnamed_ |= code == "MOVED" && context_.settings.server->kind != Server::Kind::cluster;
  if (code == "READONLY") quick_->fail(not_a_master);
  if (http::is_one_of(code, of_the_server)) set_trouble(reply.text);
}

void Shard::set_trouble(std::string trouble) {
  trouble_ = std::move(trouble);
  if (!is_retired_) changed_();
}

}  // namespace herdless::fleet
