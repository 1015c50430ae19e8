#include "tier/fleet/redis/locator.hpp"

#include "http/text/text.hpp"
#include "tier/fleet/redis/slots.hpp"

namespace herdless::fleet {
namespace {

// A node that does not know its own address leaves it out.
origin::Endpoint endpoint_in(const Reply& node, const origin::Endpoint& asked) {
  return endpoint_at(node[0].empty() ? asked.host : node[0], static_cast<uint16_t>(node.number(1)));
}

}  // namespace

Locator::Locator(const Dialler& dialler) : dialler_(dialler) {
  if (server_.kind == Server::Kind::single) return;
  for (const origin::Endpoint& seed : server_.seeds) sources_.emplace_back(seed, dialler.resolver);
}

Task<> Locator::locate(bool skips_last) {
  ranges_.clear();
  if (sources_.empty()) ranges_.push_back({0, slot_count - 1, server_.seeds.front()});
  for (size_t left = sources_.size(); left > 0 && ranges_.empty(); --left) {
    if (std::exchange(skips_last, true)) {
      if (sources_.front().link) std::exchange(sources_.front().link, nullptr)->fail("it is not needed");
      sources_.splice(sources_.end(), sources_, sources_.begin());
    }
    co_await ask(sources_.front());
  }
}

Task<> Locator::ask(Source& source) {
  const bool is_sentinel = server_.kind == Server::Kind::sentinel;
  if (!source.link || !source.link->is_open()) {
    source.link = dialler_.new_link();
    co_await source.link->open(source.address, is_sentinel);
  }
  const std::string command = encode_command(
      is_sentinel ? Words{"SENTINEL", "get-master-addr-by-name", server_.master} : Words{"CLUSTER", "SLOTS"});
  const Reply reply = co_await source.link->call(command);
  ranges_ = ranges_in(reply, source);
}

std::vector<Locator::Range> Locator::ranges_in(const Reply& reply, const Source& source) {
  const bool is_sentinel = server_.kind == Server::Kind::sentinel;
  const origin::Endpoint& asked = source.address.endpoint;
  std::vector<Range> ranges;
  if (is_sentinel && reply.items.size() == 2)
    ranges.push_back({0, slot_count - 1, endpoint_in(reply, asked)});
  for (const Reply& range : reply.items) {
    if (range.items.size() < 3) continue;
    ranges.push_back({static_cast<size_t>(range.number(0)), std::min<size_t>(range.number(1), slot_count - 1),
                      endpoint_in(range.items[2], asked)});
  }
  if (!is_sentinel && !ranges.empty()) learn_of_nodes(reply, source);
  const std::string unknown =
      is_sentinel ? "it knows no master named " + server_.master : "no slot is assigned";
  failure_ = ranges.empty() ? concat(asked.url, ": ", reply.failed ? reply.text : unknown) : "";
  return ranges;
}

void Locator::learn_of_nodes(const Reply& slots, const Source& asked) {
  std::vector<origin::Endpoint> nodes = server_.seeds;
  for (const Reply& range : slots.items) {
    for (size_t i = 2; i < range.items.size(); ++i)
      nodes.push_back(endpoint_in(range.items[i], asked.address.endpoint));
  }
  sources_.remove_if([&](const Source& each) {
    return &each != &asked && std::ranges::count(nodes, each.address.endpoint) == 0;
  });
  for (const origin::Endpoint& node : nodes) {
    if (std::ranges::none_of(sources_, [&](const Source& each) { return each.address.endpoint == node; }))
      sources_.emplace_back(node, dialler_.resolver);
  }
}

}  // namespace herdless::fleet
