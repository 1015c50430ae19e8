#include "tier/fleet/redis/locator.hpp"

#include "tier/fleet/redis/slots.hpp"

namespace herdless::fleet {
namespace {

// A node that does not know its own address leaves it out.
origin::Endpoint endpoint_in(const Reply& node, const origin::Endpoint& asked) {
  return endpoint_at(node[0].empty() ? asked.host : node[0], static_cast<uint16_t>(node.number(1)));
}

}  // namespace

Locator::Locator(const LinkContext& context) : context_(context) {
  if (server_.kind == Server::Kind::single) return;
  for (const origin::Endpoint& seed : server_.seeds) sources_.emplace_back(seed, context.resolver);
}

Task<std::vector<Locator::Range>> Locator::locate(bool skips_last) {
  std::vector<Range> ranges;
  if (sources_.empty()) ranges.push_back({0, slot_count - 1, server_.seeds.front()});
  const std::string question = is_sentinel_
                                   ? encode_command({"SENTINEL", "get-master-addr-by-name", server_.master})
                                   : encode_command({"CLUSTER", "SLOTS"});
  for (size_t left = sources_.size(); left > 0 && ranges.empty(); --left) {
    if (std::exchange(skips_last, true)) {
      if (sources_.front().link) std::exchange(sources_.front().link, nullptr)->fail("it is not needed");
      sources_.splice(sources_.end(), sources_, sources_.begin());
    }
    Source& source = sources_.front();
    if (!source.link || !source.link->is_open()) {
      source.link = std::make_shared<Link>(context_);
      co_await source.link->open(source, is_sentinel_);
    }
    const Reply reply = co_await source.link->call(question);
    ranges = ranges_in(reply, source);
  }
  co_return ranges;
}

std::vector<Locator::Range> Locator::ranges_in(const Reply& reply, const Source& source) {
  const origin::Endpoint& asked = source.endpoint;
  std::vector<Range> ranges;
  if (is_sentinel_ && reply.items.size() == 2)
    ranges.push_back({0, slot_count - 1, endpoint_in(reply, asked)});
  for (const Reply& range : reply.items) {
    if (range.items.size() < 3) continue;
    ranges.push_back({static_cast<size_t>(range.number(0)), std::min<size_t>(range.number(1), slot_count - 1),
                      endpoint_in(range.items[2], asked)});
  }
  if (!is_sentinel_ && !ranges.empty()) learn_of_nodes(reply, source);
  const std::string unknown =
      is_sentinel_ ? "it knows no master named " + server_.master : "no slot is assigned";
  failure_ = ranges.empty() ? concat(asked.url, ": ", reply.failed ? reply.text : unknown) : "";
  return ranges;
}

void Locator::learn_of_nodes(const Reply& slots, const Source& asked) {
  std::vector<origin::Endpoint> nodes = server_.seeds;
  for (const Reply& range : slots.items) {
    for (size_t i = 2; i < range.items.size(); ++i)
      nodes.push_back(endpoint_in(range.items[i], asked.endpoint));
  }
  sources_.remove_if(
      [&](const Source& each) { return &each != &asked && std::ranges::count(nodes, each.endpoint) == 0; });
  for (const origin::Endpoint& node : nodes) {
    if (std::ranges::none_of(sources_, [&](const Source& each) { return each.endpoint == node; }))
      sources_.emplace_back(node, context_.resolver);
  }
}

}  // namespace herdless::fleet
